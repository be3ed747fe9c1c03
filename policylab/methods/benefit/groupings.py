"""Ways of dividing people into subgroups by what was known before the decision."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from policylab.base.arrays import Floats, Indices, Mask
from policylab.base.errors import InputError, listing
from policylab.base.memo import cached
from policylab.columns.conditions import parse_condition
from policylab.columns.values import number_text
from policylab.methods.benefit.decisions import ScoredDecision
from policylab.stats.multinomial import indicators
from policylab.study.arms import REFERENCE
from policylab.study.encoding import Covariate
from policylab.study.sample import Decision
from policylab.study.selection import without_missing_codes
from policylab.study.study import Study

MOST_GROUPS = 12  # rows for one category; its rarest labels share the last
MOST_VALUES = 5  # a number with no more values than this gets a group for each
FEWEST_FOR_QUARTERS = 60  # in the smallest arm; with fewer, quarters are too small to measure
ROUNDING = 0.02  # the share of people that a cut may pass on its way to a round number
RISK_HURDLE = 2.33  # standard errors; where nothing predicts the outcome, 1 ranking in 100 passes
BASELINE_RISK = "baseline risk"
NOBODY = -1


@dataclass(frozen=True, eq=False)
class Grouping:
    """The first ``ordered`` groups run from low to high, so a trend across them has a meaning."""

    name: str
    labels: tuple[str, ...]
    group: Indices  # (people,): a place among the labels, or NOBODY
    ordered: int = 0

    @classmethod
    def of(
        cls, name: str, labels: list[str], places: Floats, stage: Decision, is_ordered: bool = False
    ) -> "Grouping":
        """From each person's place among ``labels``, or NaN. A group with nobody is left out."""
        group = np.where(np.isfinite(places), places, len(labels)).astype(np.int8)
        used = np.flatnonzero(np.bincount(group[stage.decided]))
        group = np.where(stage.decided, np.searchsorted(used, group), NOBODY).astype(np.int8)
        blank = "missing (no value)" if "missing" in labels else "missing"
        names = tuple([*labels, blank][place] for place in used)
        return cls(name, names, group, int((used < len(labels)).sum()) if is_ordered else 0)

    @property
    def members(self) -> Mask:
        """(groups, people)."""
        return indicators(self.group, len(self.labels))


@dataclass(frozen=True, eq=False)
class Groupings:
    """Those that one decision of a study offers."""

    study: Study
    decision: ScoredDecision

    @property
    def everyone(self) -> Grouping:
        return Grouping.of("all", ["all"], np.zeros(len(self.study)), self.decision.stage)

    @cached
    def covariates(self) -> dict[str, Covariate]:
        return {item.name: item for item in self.decision.stage.covariates if item.is_known}

    def values(self, name: str) -> Floats:
        """(people,): a covariate's numbers or level places. They are NaN if missing."""
        stage, values = self.decision.stage, np.full(len(self.study), np.nan)
        values[stage.rows] = self.covariates[name].read(self.study.analysed[name].iloc[stage.rows])
        return values

    @cached
    def by_covariate(self) -> dict[str, Grouping]:
        return {name: self._of_covariate(item) for name, item in self.covariates.items()}

    @cached
    def by_risk(self) -> Grouping:
        """From the best outlook to the worst, by the outcome modelled under the reference.

        People are ranked within their fold, since each fold has a model of its own. That model has
        not seen their outcomes, which would otherwise make the benefit seem to follow the risk.
        A ranking that the reference's scores do not bear out is not of risk, and makes no groups.
        """
        decision, stage, sample = self.decision, self.decision.stage, self.decision.sample
        risk, observed = (
            -sample.direction * each[REFERENCE, 0]
            for each in (decision.scores.model, decision.scores.by_arm)
        )
        ranks = np.full(len(risk), 0.5)
        for _, fold in decision.nuisance.splits:
            rows = fold[stage.decided[fold]]
            ranks[rows] = midranks(risk[rows])
        agreement = (ranks - 0.5) * (observed - observed[stage.rows].mean())
        if sample.units.z_statistic(agreement) < RISK_HURDLE:
            return Grouping.of(BASELINE_RISK, ["all"], np.zeros(len(risk)), stage)
        labels = ["lower half", "higher half"]
        if self._parts == 4:
            labels = ["lowest quarter", "second quarter", "third quarter", "highest quarter"]
        return Grouping.of(BASELINE_RISK, labels, np.floor(ranks * self._parts), stage, True)

    def named(self, text: str) -> Grouping | None:
        """By a covariate or a condition on covariates. None if it is not known at this stage."""
        if not set(columns := _columns_named(self.study, text)) <= set(self.covariates):
            return None
        if text in self.covariates:
            return self.by_covariate[text]
        view, holds = _evaluated(self.study, text, columns)
        for name in columns:
            if not (item := self.covariates[name]).levels:
                holds[item.is_wild(view[name].to_numpy(float, na_value=np.nan))] = np.nan
        return Grouping.of(text, ["no", "yes"], holds, self.decision.stage)

    @property
    def _parts(self) -> int:
        return 4 if self.decision.stage.given.sum(axis=1).min() >= FEWEST_FOR_QUARTERS else 2

    def _of_covariate(self, item: Covariate) -> Grouping:
        values, stage = self.values(item.name), self.decision.stage
        is_known = np.isfinite(values)
        if item.levels:
            labels, places = _commonest(item.levels, values[is_known].astype(int))
        else:
            labels, places = _ranges(values[is_known], self._parts)
        values[is_known] = places
        return Grouping.of(item.name, labels, values, stage, not item.levels)


def check_grouping(study: Study, text: str) -> None:
    """Refuse what is neither a covariate nor a sound condition on covariates."""
    if (columns := _columns_named(study, text)) != (text,):
        _evaluated(study, text, columns)


def _evaluated(study: Study, text: str, columns: tuple[str, ...]) -> tuple[pd.DataFrame, Floats]:
    """A condition's columns, and whether it holds: 1, 0, or NaN if that is not known."""
    view = without_missing_codes(study.analysed, columns, study.roles)
    holds = parse_condition(text, columns).evaluate(view)
    return view, holds.to_numpy(float, copy=True, na_value=np.nan)


def _columns_named(study: Study, text: object) -> tuple[str, ...]:
    """The covariates behind a grouping that the user names."""
    known = study.roles.history(len(study.roles.stages) - 1)
    if not isinstance(text, str):
        raise InputError(f"by holds {text!r}. Give covariates' names, or conditions on them.")
    columns: tuple[str, ...] = (text,)
    if text not in study.frame.columns:
        columns = parse_condition(text, study.frame.columns).columns
    if others := [name for name in columns if name not in known]:
        raise InputError(
            f"Subgroups are made from covariates, and {listing(others)} is not one. If it was "
            "known before treatment, add it to the covariates."
        )
    return columns


def midranks(values: Floats) -> Floats:
    """Ranks between 0 and 1. Lookalikes share theirs, and so stay in one group."""
    return (pd.Series(values).rank().to_numpy() - 0.5) / max(len(values), 1)


def _commonest(levels: tuple[str, ...], places: Indices) -> tuple[list[str], Indices]:
    if len(levels) <= MOST_GROUPS:
        return list(levels), places
    counts = np.bincount(places, minlength=len(levels))
    shown = np.sort(np.argsort(-counts, kind="stable")[: MOST_GROUPS - 1])
    renumbered = np.full(len(levels), len(shown))
    renumbered[shown] = np.arange(len(shown))
    return [*(levels[place] for place in shown), "the rarer labels"], renumbered[places]


def _ranges(values: Floats, parts: int) -> tuple[list[str], Indices]:
    """Each of a few values, or else about equal ``parts`` that are cut at round numbers."""
    ordered = np.sort(values)
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    if len(distinct) <= MOST_VALUES:
        return list(map(_exact_text, distinct)), np.searchsorted(distinct, values)
    quantiles = np.minimum(ordered[np.arange(1, parts) * len(ordered) // parts], distinct[-2])
    cuts = np.unique([_rounded(cut, ordered) for cut in quantiles.tolist()])
    texts = list(map(_exact_text, cuts))
    between = [f"over {low}, up to {high}" for low, high in pairwise(texts)]
    return [f"up to {texts[0]}", *between, f"over {texts[-1]}"], np.searchsorted(cuts, values)


def _rounded(cut: float, ordered: Floats) -> float:
    """With the fewest digits that move few people across it, and leave some on each side."""
    below = np.searchsorted(ordered, cut, "right")
    for digits in range(1, 16):
        shorter = float(f"{cut:.{digits}g}")
        moved = abs(np.searchsorted(ordered, shorter, "right") - below)
        if moved <= ROUNDING * len(ordered) and ordered[0] <= shorter < ordered[-1]:
            return shorter
    return cut


def _exact_text(value: float) -> str:
    """A label must say exactly who is in its group."""
    text = number_text(value)
    return (text if float(text.replace(",", "")) == value else f"{value:.12g}").replace("-", "−")
