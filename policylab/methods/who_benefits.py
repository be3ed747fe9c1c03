"""Who benefits, and by how much."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from policylab.base import limits
from policylab.base.arrays import computed, repeatable
from policylab.base.caveats import Caveat
from policylab.base.errors import InputError, listing
from policylab.base.memo import cached, kept
from policylab.columns.values import number_text
from policylab.methods.benefit.curve import can_have_curve, effect_curves
from policylab.methods.benefit.groupings import Grouping, Groupings, check_grouping
from policylab.methods.benefit.measures import Measure, QuantileOfOutcome, mean_outcome, risk_by
from policylab.methods.benefit.subgroups import subgroup_tables
from policylab.methods.benefit.variation import (
    Finding,
    Tables,
    Variation,
    interactions,
    starts,
    variation_of,
)
from policylab.methods.printed import Printed
from policylab.methods.tables import by_arm, by_stage_and_arm
from policylab.rules.new_people import read_new_people
from policylab.stats.estimates import ALPHA
from policylab.stats.testing import holm
from policylab.study.sample import Sample


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Printed):
    """The result of ``who_benefits``.

    An effect is the outcome under an arm less that under the reference, in the outcome's own units
    and direction. Tables have the levels ``stage`` and ``arm`` where those vary. At an earlier
    stage, later decisions give each person the arm that looks best for them.

    ``subgroups``, ``by_risk`` and ``average`` are for the ``tau``-quantile or the risk by a
    ``time``, if one is set. Everything else is about the mean.
    """

    by: tuple[str, ...] = ()
    tau: float | None = None
    time: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        limits.require_count("The number of groupings in by", len(self.by), 0, limits.GROUPINGS)
        for text in self.by:
            check_grouping(self.study, text)
        if self.tau is not None and self.time is not None:
            raise InputError("Give tau for a quantile, or time for the risk by then, but not both.")
        if self.tau is not None and self.study.sample.is_yes_no:
            raise InputError("A yes/no outcome has no useful quantiles. Leave tau out.")
        if self.time is not None:
            self._check_time()

    @cached
    def variation(self) -> Variation:
        return variation_of(self.study, self.seed)

    @property
    def verdict(self) -> Finding:
        """The benefit "varies", or there is "no-evidence" of that, or the answer is "withheld"."""
        return self.variation.finding

    @property
    def p_value(self) -> float:
        """One test that every arm's average effect is the same for everyone, at every stage."""
        return self.variation.p_value

    @property
    def p_values(self) -> tuple[float, ...]:
        """The same, for each stage."""
        return self.variation.p_values

    @property
    def tests(self) -> pd.DataFrame:
        """By stage, the four p-values that ``p_value`` joins."""
        return self.variation.tests

    @property
    def ceiling(self) -> float | None:
        """The most that personalising could improve the mean. None where that cannot be bounded."""
        return self.variation.ceiling()

    @property
    def caveats(self) -> tuple[Caveat, ...]:
        return self.variation.caveats

    @repeatable
    def predict(self, frame: pd.DataFrame, stage: int = 1) -> pd.DataFrame:
        """Each row's modelled effect, in a column for each arm but the reference."""
        decision = self.study.sample.stages[self._index(stage)]
        encoding, arms = decision.history_encoding, decision.arms
        x = encoding.matrix(read_new_people(frame, encoding), len(frame))
        effects = self.variation.models[stage - 1](x) if len(x) else np.empty((len(arms) - 1, 0))
        labels = pd.Index(map(arms.label, arms.others), dtype=object, name="arm")
        return pd.DataFrame(effects.T, frame.index, labels)

    @computed
    def average(self) -> pd.DataFrame:
        """The effect among everyone."""
        table = self._stacked(self._tables(lambda own: [own.everyone])).droplevel("variable")
        return table.drop(columns=["p_interaction", "ratio_p_interaction"], errors="ignore")

    @computed
    def subgroups(self) -> pd.DataFrame:
        """A row per variable and group, with those ``planned`` in ``by`` first.

        A planned variable is tested as it stands. For the rest, ``p_adjusted`` allows for every
        exploratory test, and ``flagged`` says that it is under 0.05.
        """
        planned = [
            [self._judged(t, t["p_interaction"], True) for t in own] for own in self._planned
        ]
        pairs = zip(planned, self._explored[0], strict=True)
        return self._stacked([list(map(pd.concat, zip(*pair, strict=True))) for pair in pairs])

    @computed
    def by_risk(self) -> pd.DataFrame:
        """As ``subgroups``, by quarter of baseline risk: the best predicted outcome comes first."""
        return self._stacked([[table.droplevel(0) for table in own] for own in self._explored[1]])

    @computed
    def calibration(self) -> pd.DataFrame:
        """Held-out people by quarter of their ``predicted`` effect, with the effect observed."""
        return self._stacked([own.calibration() for own in self.variation.held_out])

    @kept(limits.STAGES)
    def curve_covariates(self, stage: int, /) -> list[str]:
        """Those with enough values for a ``curve``."""
        own = self.variation.groupings[self._index(stage)]
        numbers = [name for name, item in own.covariates.items() if not item.levels]
        return [name for name in numbers if can_have_curve(own.values(name))]

    @repeatable
    def curve(self, covariate: str, stage: int = 1) -> pd.DataFrame:
        """The effect along a covariate. The band from ``band_low`` holds for the whole curve."""
        if covariate not in (offered := self.curve_covariates(stage)):
            choices = f"Choose among {listing(offered, 12)}" if offered else "This study has none"
            raise InputError(
                f"A curve needs a numeric covariate with many values, and {covariate!r} is not "
                f"one. {choices}. The others are in subgroups."
            )
        own = self.variation.groupings[stage - 1]
        tables = effect_curves(own.decision, own.values(covariate), self._resamples)
        return by_arm(self.study.sample, stage - 1, tables)

    @cached
    def _measures(self) -> list[Measure]:
        decisions = self.variation.decisions
        if self.tau is not None:
            return [QuantileOfOutcome(decision, self.tau) for decision in decisions]
        if self.time is not None:
            return [risk_by(decision, self.time) for decision in decisions]
        return list(map(mean_outcome, decisions))

    def _tables(self, choose: Callable[[Groupings], list[Grouping]]) -> Tables:
        pairs = zip(self.variation.groupings, self._measures, strict=True)
        return [subgroup_tables(own.decision, measure, choose(own)) for own, measure in pairs]

    @cached
    def _planned(self) -> Tables:
        return self._tables(lambda own: list(filter(None, map(own.named, dict.fromkeys(self.by)))))

    @cached
    def _explored(self) -> tuple[Tables, Tables]:
        """The other covariates' subgroups and those by risk, with Holm's adjustment over all."""
        if self.tau is None and self.time is None:
            by_covariate, by_risk = self.variation.by_covariate, self.variation.by_risk
        else:
            by_covariate = self._tables(lambda own: list(own.by_covariate.values()))
            by_risk = self._tables(lambda own: [own.by_risk])
        by_covariate = [
            [table[~table.index.isin(self.by, "variable")] for table in own] for own in by_covariate
        ]
        every = [table for own in (*by_covariate, *by_risk) for table in own]
        adjusted = iter(holm(interactions(every)))

        def judged(table: pd.DataFrame) -> pd.DataFrame:
            is_first = starts(table)
            own = np.fromiter(adjusted, float, is_first.sum())
            return self._judged(table, own[is_first.cumsum() - 1], False)

        first, second = (
            [list(map(judged, own)) for own in each] for each in (by_covariate, by_risk)
        )
        return first, second

    def _judged(self, table: pd.DataFrame, p_adjusted: np.ndarray, planned: bool) -> pd.DataFrame:
        flagged = (p_adjusted < ALPHA) & (not self.variation.is_withheld)
        return table.assign(p_adjusted=p_adjusted, planned=planned, flagged=flagged)

    def _stacked(self, tables: Tables) -> pd.DataFrame:
        return by_stage_and_arm(self.study.sample, tables)

    def _index(self, stage: int) -> int:
        limits.require_count("stage", stage, 1, len(self.study.sample.stages))
        return stage - 1

    def _check_time(self) -> None:
        sample = self.study.sample
        if sample.censored is None:
            raise InputError("The risk by a time is for survival. Name the event column too.")
        first, last = times_allowed(sample)
        if not isinstance(self.time, Real) or not first <= self.time <= last:
            raise InputError(
                f"The time is {self.time!r}. Give one from {number_text(first)}, the first event, "
                f"to {number_text(last)}, where the period studied ends."
            )

    def _sections(self) -> dict[str, pd.DataFrame]:
        ceiling = np.nan if self.ceiling is None else self.ceiling
        summary = pd.DataFrame({"p_value": self.p_value, "ceiling": ceiling}, [""])
        shown = ["people", "estimate", "ci_low", "ci_high", "p_interaction", "p_adjusted"]
        return {
            "Does the average benefit vary, and the most that personalising could gain": summary,
            "Subgroups": self.subgroups[shown],
            "By baseline risk": self.by_risk[shown],
        }


def read_groupings(by: Any) -> tuple[str, ...]:
    """One name or condition, a list of them, or None."""
    if by is None:
        return ()
    return tuple(by) if np.iterable(by) and not isinstance(by, str) else (by,)


def times_allowed(sample: Sample) -> tuple[float, float]:
    """From the first event to the end of the period studied."""
    first = sample.outcome[sample.had_event].min(initial=sample.horizon)
    return float(first), float(min(sample.horizon, np.nanmax(sample.outcome)))
