"""Subgroups' effects as forest plots."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from policylab.base.memo import cached
from policylab.methods.benefit.groupings import BASELINE_RISK
from policylab.methods.who_benefits import Effects
from policylab.study.arms import REFERENCE, Arms
from policylab.views.blocks import Block, Folded, Forest, Text
from policylab.views.charts import theme
from policylab.views.charts.intervals import DRAWN
from policylab.views.contrasts import at_contrast, contrast_rows
from policylab.views.text import numbers
from policylab.views.text.wording import Wording

MOST_VARIABLES = 5  # in view; the rest are folded
MOST_TICKS = 4
BARS_IN_FULL = (
    0.9  # the share of bars that fit on the axis, so that one long bar cannot squash them
)


@dataclass(frozen=True, eq=False)
class Forests:
    """For one arm against the reference, at the stage ``index``."""

    effects: Effects
    index: int
    arm: int

    @cached
    def words(self) -> Wording:
        return Wording(self.effects.study, self.effects.tau, time=self.effects.time)

    @property
    def arms(self) -> Arms:
        return self.effects.study.sample.arms[self.index]

    def subgroups(self) -> Iterator[Block]:
        """Those named beforehand, then the exploratory ones that show most, then the rest."""
        table = self._own(self.effects.subgroups)
        planned, explored = table[table["planned"]], table[~table["planned"]]
        if len(planned):
            note = "Each test is taken as it stands, which is right only if chosen beforehand."
            yield self._forest("Subgroups named beforehand", planned, f"{self._key} {note}")
        tests = explored["p_interaction"].groupby("variable", sort=False).first()
        ranked = tests.sort_values(kind="stable").index
        note = (
            f"{'' if len(planned) else self._key} The adjusted p allows for every exploratory test."
        )
        if len(leading := ranked[:MOST_VARIABLES]) < len(ranked):
            note += (
                f" These are the {len(leading)} of {len(ranked)} covariates whose groups differ "
                "most, so some will look uneven by chance."
            )
        if len(ranked) or not len(planned):
            yield self._forest("Exploratory subgroups", explored.loc[leading], note.strip())
        if len(rest := ranked[MOST_VARIABLES:]):
            title = "The other covariates' subgroups"
            yield Folded(title + self._at, lambda: [self._forest(title, explored.loc[rest], "")])

    def by_risk(self) -> Iterator[Block]:
        table = self._own(self.effects.by_risk)
        if len(table) < 2:
            text = (
                "There are no groups by baseline risk, as the covariates do not clearly predict it"
            )
            yield Text(f"{text}{self._at}.", "note")
            return
        note = (
            f"People are ranked by the outcome predicted for them on {self.arms.name(REFERENCE)}, "
            "by a model that had not seen them. The highest risk is the worst outlook."
        )
        if self.words.is_risk and not math.isnan(relative := table["ratio_p_interaction"].iloc[0]):
            note += (
                " One ratio for everyone gives a difference that follows the risk. The test that "
                f"the ratios differ has an unadjusted p of {numbers.p_value(relative)}."
            )
        rows = pd.concat({BASELINE_RISK: table}, names=["variable"])
        yield self._forest("By baseline risk", rows, note)

    def _own(self, table: pd.DataFrame) -> pd.DataFrame:
        return contrast_rows(table, self.effects.study, self.index, self.arm)

    @property
    def _at(self) -> str:
        return at_contrast(self.effects.study, self.index, self.arm)

    @cached
    def _everyone(self) -> pd.Series:
        return self._own(self.effects.average).iloc[0]

    @property
    def _key(self) -> str:
        key = (
            f"The effect is the {self.words.measure} on {self.arms.name(self.arm)} minus that on "
            f"{self.arms.name(REFERENCE)}, adjusted for the covariates, with a 95% interval."
        )
        if "events_arm" in self._everyone:
            key += " Counts are as observed."
        if self.index + 1 < len(self.effects.study.sample.stages):
            key += " Later decisions give each person the arm that looks best for them."
        return f"{key} Judge a covariate by its test, and not by which bars cross zero."

    def _forest(self, title: str, table: pd.DataFrame, note: str) -> Forest:
        overall = self._everyone["std_error"]
        error = table["std_error"].median() if table["std_error"].count() else overall
        labels, cells = ["Everyone"], [self._cells(self._everyone, overall)]
        drawn, is_heading, marks = [self._everyone[DRAWN]], [True], [False]
        for variable, rows in table.groupby("variable", sort=False):
            labels += [variable, *rows.index.get_level_values("group")]
            cells += [
                self._test(rows.iloc[0]),
                *(self._cells(row, error) for _, row in rows.iterrows()),
            ]
            drawn += [[np.nan] * len(DRAWN), *rows[DRAWN].to_numpy()]
            is_heading += [True, *[False] * len(rows)]
            marks += [bool(rows["flagged"].iloc[0]), *[False] * len(rows)]
        intervals = pd.DataFrame(np.array(drawn, dtype=float), columns=DRAWN)
        intervals *= 100 if self.words.is_risk else 1
        if table["estimate"].hasnans:
            note += (
                " A dash marks a group with too few people or clusters, or too little follow-up."
            )
        if self.effects.verdict == "withheld":
            title += " (no verdict: for checking only)"
        ticks = _ticks(intervals)
        worse, better = (f"{self.arms.name(arm)} better" for arm in (REFERENCE, self.arm))
        left, right = (worse, better) if self.words.higher_is_better else (better, worse)
        return Forest(
            title + self._at,
            pd.DataFrame(cells, index=labels).fillna(""),
            table,
            note.strip(),
            marks,
            intervals=intervals,
            is_heading=is_heading,
            drawn_at=2 if "events_arm" in table else 3,
            ticks=ticks,
            sides=(left if min(ticks) < 0 else "", right if max(ticks) > 0 else ""),
            overall=intervals["estimate"].iloc[0],
            colour=theme.ARMS[self.arm].colour,
        )

    def _cells(self, row: pd.Series, error: float) -> dict[str, str]:
        """Numbers are rounded to suit a typical standard ``error``, so that columns line up."""
        words, sides = self.words, {"arm": self.arm, "reference": REFERENCE}
        people = {side: f"{row[f'people_{side}']:,.0f}" for side in sides}
        cells = {} if "events_arm" in row else {"People": " / ".join(people.values())}
        for side, arm in sides.items():
            name = self.arms.name(arm).replace(" = ", "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}")
            if "events_arm" in row:
                cells[f"Events, {name}"] = f"{row[f'events_{side}']:,.0f} / {people[side]}"
            else:
                kind = "Mean" if words.tau is None else "Quantile"
                cells[f"{kind}, {name}"] = numbers.rounded(row[f"value_{side}"], error)
        shown = words.in_units({**row, "std_error": error})
        effect = numbers.rounded(shown["estimate"], shown["std_error"], signed=True)
        if not math.isnan(row["estimate"]):
            effect += f" ({numbers.interval(shown, signed=True)})"
        cells["Effect, points" if words.is_risk else "Effect"] = effect
        if not math.isnan(self._everyone.get("ratio", math.nan)):
            cells["Risk ratio" if words.is_risk else "Ratio"] = _ratio(row)
        return cells

    def _test(self, row: pd.Series) -> dict[str, str]:
        heading = "Interaction p" if row["planned"] else "Interaction p, adjusted"
        return {heading: numbers.p_value(row["p_adjusted"])}


def _ratio(row: pd.Series) -> str:
    """With no events in an arm, a ratio says nothing."""
    if math.isnan(row["ratio"]) or 0 in (row.get("events_arm"), row.get("events_reference")):
        return numbers.NOT_AVAILABLE
    ends = (
        f"{row[end]:.2f}" if row[end] < 100 else "over 100" for end in ("ratio_low", "ratio_high")
    )
    return f"{row['ratio']:.2f} ({' to '.join(ends)})"


def _ticks(intervals: pd.DataFrame) -> dict[float, str]:
    """Round values that take in zero, every estimate and most bars."""
    known = intervals.dropna()
    low = min(0, known["estimate"].min(), known["ci_low"].quantile(1 - BARS_IN_FULL))
    high = max(0, known["estimate"].max(), known["ci_high"].quantile(BARS_IN_FULL))
    low, high = (low, high) if high > low else (-1, 1)
    unit = 10.0 ** math.floor(math.log10((high - low) / MOST_TICKS))
    step = next(unit * m for m in (1, 2, 2.5, 5, 10) if MOST_TICKS * unit * m >= high - low)
    values = step * np.arange(math.floor(low / step), math.ceil(high / step) + 1)
    return {float(value): numbers.rounded(value) for value in values}
