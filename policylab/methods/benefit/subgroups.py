"""Each arm's effect within subgroups, and a test of interaction for each way of grouping.

A subgroup's effect is the average of its people's doubly robust scores. It takes them as they come,
whereas a slope in ``effect_modification`` holds the other terms equal.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from policylab.base import limits
from policylab.base.arrays import Floats, Indices
from policylab.methods.benefit.decisions import ScoredDecision
from policylab.methods.benefit.groupings import Grouping
from policylab.methods.benefit.groups import group_means
from policylab.methods.benefit.measures import Measure
from policylab.methods.evaluate.evaluation import SPARE_EVENTS
from policylab.stats.estimates import wald_columns
from policylab.stats.testing import joint_test, simes
from policylab.study.arms import REFERENCE

FEWEST_IN_ARM = 8  # effective people; a group with fewer rests on the outcome model alone


class ArmValues(NamedTuple):
    """One arm's value in each group, which is NaN if the group cannot be measured."""

    value: Floats  # (groups,)
    influence: Floats  # (groups, units)
    spare: Floats  # (groups,): the variance that spare events add

    def logarithm(self) -> "ArmValues":
        """By the delta method."""
        value = np.where(self.value > 0, self.value, np.nan)
        return ArmValues(np.log(value), self.influence / value[:, None], self.spare / value**2)


@dataclass(frozen=True, eq=False)
class Differences:
    """An arm's value less the reference's, in each group."""

    value: Floats  # (groups,)
    covariance: Floats  # (groups, groups)
    freedom: Floats  # (groups,)

    @classmethod
    def of(cls, arm: ArmValues, reference: ArmValues, freedom: Floats) -> "Differences":
        influence = np.nan_to_num(arm.influence - reference.influence, copy=False)
        covariance = influence @ influence.T + np.diag(arm.spare + reference.spare)
        return cls(arm.value - reference.value, covariance, freedom)

    def columns(self) -> dict[str, Floats]:
        error = np.where(np.isnan(self.value), np.nan, np.sqrt(np.diag(self.covariance)))
        return wald_columns(self.value, error, self.freedom)

    def interaction(self, ordered: int, units: int) -> float:
        """The p-value for all the groups' differences being equal.

        Among three or more ``ordered`` groups, Simes's rule joins that Wald test with one for a
        trend, which has more power when the effect rises steadily.
        """
        known = np.flatnonzero(np.isfinite(self.value))
        value, covariance = self.value[known], self.covariance[np.ix_(known, known)]
        if len(known) < 2:
            return np.nan

        def test(contrasts: Floats) -> float:
            variances = contrasts @ covariance @ contrasts.T
            return joint_test(contrasts @ value, variances, self._freedom(known, contrasts), units)

        p_values = [test(np.diff(np.eye(len(known)), axis=0))]
        if (is_ordered := known < ordered).sum() > 2:
            weight = is_ordered / np.maximum(np.diag(covariance), 1e-100)
            trend = weight * (known - np.average(known, weights=weight))
            p_values.append(test(trend[None] / np.abs(trend).max()))
        return simes(p_values)

    def _freedom(self, known: Indices, contrasts: Floats) -> Floats:
        """Each contrast gets the degrees of freedom of the weakest group in it."""
        return np.where(contrasts != 0, self.freedom[known], np.inf).min(axis=1)


def subgroup_columns(
    decision: ScoredDecision, measure: Measure, grouping: Grouping
) -> list[dict[str, Floats]]:
    """For each arm but the reference, the columns of a table with a row per group.

    With w the weights on people's own outcomes, a group has (Σw)² / Σw² effective people in an arm.
    Its degrees of freedom are (Σᵤ lᵤ)² / Σᵤ lᵤ² − 1 (Satterthwaite), where lᵤ sums w² over unit u.
    Where most outcomes are the same, each arm counts spare events, as a policy's value does.
    """
    sample, stage, members = decision.sample, decision.stage, grouping.members
    in_group, weights = members.T.astype(float), decision.weights
    people = (weights @ in_group) ** 2 / np.maximum(weights**2 @ in_group, 1e-12)
    scores, is_known = measure.within(members, people)
    is_known = is_known & (people >= FEWEST_IN_ARM - 1e-6)
    if sample.units.cluster is not None:
        clusters = np.array([sample.units.effective_count(members & own) for own in stage.given])
        is_known &= clusters >= limits.FEWEST_EFFECTIVE_CLUSTERS - 1e-6
    counts = {"people": stage.given & ~np.isnan(sample.outcome)}
    if measure.events is not None:
        counts["events"] = stage.given & measure.events
    totals = {name: (rows @ in_group).round().astype(int) for name, rows in counts.items()}

    def values_of(arm: int) -> ArmValues:
        means = group_means(scores[None, [arm]], members[None], sample)
        spare = SPARE_EVENTS * (measure.event_size / np.maximum(totals["people"][arm], 1)) ** 2
        return ArmValues(np.where(is_known[arm], means.value, np.nan), means.influence[0], spare)

    reference, tables = values_of(REFERENCE), []
    for arm in stage.arms.others:
        own, loads = values_of(arm), members * (weights[arm] ** 2 + weights[REFERENCE] ** 2)
        freedom = np.clip(sample.units.effective_count(loads) - 1, 1, sample.freedom)
        effects = Differences.of(own, reference, freedom)
        columns = {"people": members.sum(axis=1)}
        for name, total in totals.items():
            columns |= {f"{name}_arm": total[arm], f"{name}_reference": total[REFERENCE]}
        columns["value_arm"] = own.value.clip(*measure.bounds)
        columns["value_reference"] = reference.value.clip(*measure.bounds)
        columns |= effects.columns()
        tested = {"p_interaction": effects}
        if measure.has_ratio:
            ratios = Differences.of(own.logarithm(), reference.logarithm(), freedom)
            logs = ratios.columns()
            ends = {"ratio": "estimate", "ratio_low": "ci_low", "ratio_high": "ci_high"}
            columns |= {name: np.exp(logs[end].clip(-700, 700)) for name, end in ends.items()}
            tested["ratio_p_interaction"] = ratios
        for name, differences in tested.items():
            p_value = differences.interaction(grouping.ordered, sample.units.count)
            columns[name] = np.full(len(members), p_value)
        tables.append(columns)
    return tables


def subgroup_tables(
    decision: ScoredDecision, measure: Measure, groupings: list[Grouping]
) -> list[pd.DataFrame]:
    """For each arm but the reference, a table by ``variable`` and ``group``."""
    # With no grouping, everyone stands in, so that the empty table has its columns.
    everyone = Grouping("", ("",), decision.stage.decided - np.int8(1))
    found = [subgroup_columns(decision, measure, each) for each in groupings or [everyone]]
    names = [each.name for each in groupings for _ in each.labels]
    labels = [label for each in groupings for label in each.labels]
    index = pd.MultiIndex.from_arrays([names, labels], names=["variable", "group"])
    return [
        pd.DataFrame(
            {
                name: np.concatenate([part[name] for part in parts])[: len(index)]
                for name in parts[0]
            },
            index,
        )
        for parts in zip(*found, strict=True)
    ]
