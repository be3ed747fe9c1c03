"""Linear rules that are found by search, and their intervals."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import pandas as pd

from policylab.base.arrays import Floats, Mask
from policylab.base.caveats import Caveat
from policylab.base.errors import listing
from policylab.base.memo import kept
from policylab.methods.benefit.effect_modification import project
from policylab.methods.learn.learner import Learner, final_rule
from policylab.methods.learn.line_search import best_line, length
from policylab.methods.learn.subsamples import refits
from policylab.methods.objectives import Mean, reward_sign
from policylab.methods.scores import Policy, StageScores, follow_policy, policy_of
from policylab.methods.tables import by_stage_and_arm
from policylab.nuisance.crossfit import Nuisance
from policylab.rules.boundaries import Boundary, Linear, Resampled
from policylab.stats.estimates import ALPHA, critical_value, wald_table
from policylab.stats.testing import holm
from policylab.study.arms import REFERENCE
from policylab.study.encoding import INTERCEPT
from policylab.study.sample import Decision

FEWEST_PICKED = 10  # fewer people on one side leave a boundary free to swing round them


@dataclass(frozen=True)
class SearchedLine(Learner):
    """Coefficients have unit length on standardised terms."""

    rate: ClassVar[float] = 1 / 2  # the error falls as n^(−rate)

    def draws(self, nuisance: Nuisance, n_boot: int) -> list[Floats]:
        """θ + s² (θ̄ − θ) + s √(B / (B − 1)) (θ_b − θ̄), where s = (m / (n − m))^rate.

        θ is the final rule, and θ̄ the mean of the B refits θ_b. The second term is the delete-d
        jackknife's estimate of the bias, and the third has its variance (Shao and Wu 1989).
        """
        rules, samples, ratio = refits(nuisance, self, n_boot)
        scale, draws = ratio**self.rate, []
        for index, boundary in enumerate(final_rule(nuisance, self)):
            stages = (sample.stages[index] for sample in samples)
            refitted = np.array(list(map(_at_own_length, rules[index], stages)))
            rule, mean, count = _coefficients(boundary), refitted.mean(axis=0), len(refitted)
            spread = scale * np.sqrt(count / (count - 1)) * (refitted - mean)
            draws.append(rule + scale**2 * (mean - rule) + spread)
        return draws

    def resampled(self, nuisance: Nuisance, n_boot: int) -> Resampled:
        return tuple(tuple(map(Linear.of, own)) for own in self.draws(nuisance, n_boot))

    def table(self, nuisance: Nuisance, n_boot: int) -> pd.DataFrame:
        """θ ± t(B − 1) × the root mean squared deviation of the B ``draws`` from θ.

        The t distribution pays for so few, as in cheap subsampling (Ohlendorff, Munch, Sørensen and
        Gerds 2025). That is proved for asymptotically linear estimators; for a line that follows a
        jump, its coverage rests on simulation.
        """
        sample, tables = nuisance.sample, []
        for index, draws in enumerate(self.draws(nuisance, n_boot)):
            encoding = sample.stages[index].encoding
            estimate = _coefficients(final_rule(nuisance, self)[index]) @ encoding.to_own_units
            error = np.sqrt(((draws @ encoding.to_own_units - estimate) ** 2).mean(axis=0))
            error[_unplaced(nuisance, self, n_boot)[index].arms] = np.nan
            rows = zip(estimate, error, strict=True)
            tables.append(
                [wald_table(*row, len(draws) - 1, encoding.names, test=False) for row in rows]
            )
        return by_stage_and_arm(sample, tables)

    def caveats(self, nuisance: Nuisance, n_boot: int) -> list[Caveat]:
        stages, caveats = nuisance.sample.stages, []
        for index, (arms, reason) in enumerate(_unplaced(nuisance, self, n_boot)):
            which = "the rule's coefficients" if arms.all() else "some arms' coefficients"
            at = f" at stage {index + 1}" if len(stages) > 1 else ""
            if arms.any() and stages[index].encoding.terms:
                message = f"The data cannot place {which}{at}, so they have no intervals: {reason}."
                caveats.append(Caveat("unplaced-coefficients", message, "table"))
        return caveats

    def highlights(
        self, nuisance: Nuisance, n_boot: int, changes_benefit: pd.Series, rule_helps: bool
    ) -> pd.Series:
        """A term can matter for a quantile through the spread, with no change in the mean.

        So it is the rule's own slopes that are tested, with Holm's allowance for their number.
        """
        if self.objective == Mean():
            return changes_benefit
        table, freedom = self.table(nuisance, n_boot), len(self.draws(nuisance, n_boot)[0]) - 1
        is_tested = table["std_error"].notna() & (table.index.get_level_values(-1) != INTERCEPT)
        slopes = table[is_tested]
        tests = wald_table(slopes["estimate"].to_numpy(), slopes["std_error"].to_numpy(), freedom)
        flags = pd.Series(False, table.index)
        flags[is_tested] = rule_helps & (holm(tests["p_value"].to_numpy()) < ALPHA)
        return flags


@dataclass(frozen=True)
class BestLine(SearchedLine):
    """At most the share ``budget`` get anything but the reference, at each stage."""

    budget: float | None = None

    def learn(self, nuisance: Nuisance) -> tuple[Boundary, ...]:
        sign = reward_sign(nuisance, self.objective)

        def choose(scores: StageScores) -> Linear:
            stage, rows = scores.stage, scores.stage.rows
            modelled, unbiased = (sign * each[:, 0, rows] for each in (scores.model, scores.by_arm))
            units = stage.units_among(nuisance.sample.units)
            return best_line(stage.terms[rows], modelled, unbiased, units, self.budget)

        return self.objective.optimise(nuisance, choose)


def _coefficients(boundary: Boundary) -> Floats:
    assert isinstance(boundary, Linear)
    return np.array(boundary.coefficients)


def _at_own_length(boundary: Boundary, stage: Decision) -> Floats:
    """Scaled to unit length as if the terms were standardised among these people alone.

    Where the benefit jumps, the line is found so exactly that this is most of a slope's error.
    """
    rule, terms = _coefficients(boundary), stage.terms[stage.rows]
    if not len(terms):
        return rule
    return rule / length(
        np.column_stack([rule @ terms.mean(axis=0), (rule * terms.std(axis=0))[:, 1:]])
    )


class _Unplaced(NamedTuple):
    arms: Mask  # (arms − 1,): those for which many quite different coefficients fit as well
    reason: str


@kept(8)
def _unplaced(nuisance: Nuisance, learner: SearchedLine, n_boot: int) -> list[_Unplaced]:
    """By stage. A boundary places only the difference between the arms on either side of it."""
    sample, rule = nuisance.sample, final_rule(nuisance, learner)
    policy, found = policy_of(sample, rule), []
    for index, draws in enumerate(learner.draws(nuisance, n_boot)):
        stage = sample.stages[index]
        is_rare = policy[index][:, stage.rows].sum(axis=1) < FEWEST_PICKED
        rare = listing(map(stage.arms.name, np.flatnonzero(is_rare).tolist()), quote=False)
        reason = f"the rule gives almost nobody {rare}, as many other lines would"
        unplaced = _Unplaced(is_rare[1:] | is_rare[REFERENCE], reason)
        if is_rare[REFERENCE] and (~is_rare).sum() > 1:
            remedy = ". Choose as the reference an arm that the rule does give"
            unplaced = unplaced._replace(reason=reason + remedy)
        error = np.sqrt((length(draws - _coefficients(rule[index])) ** 2).mean())
        is_loose = critical_value(len(draws) - 1) * error >= 1  # as long as the rule itself
        if (
            is_loose
            and not unplaced.arms.all()
            and not _has_trend(nuisance, learner, policy, index)
        ):
            reason = "parts of the data give very different rules, and no trend is clear"
            unplaced = _Unplaced(np.ones(len(stage.arms.others), dtype=bool), reason)
        found.append(unplaced)
    return found


def _has_trend(nuisance: Nuisance, learner: Learner, policy: Policy, index: int) -> bool:
    """Whether the benefit that the rule weighs up changes along its terms."""
    done = follow_policy(nuisance, learner.objective.targets_under(nuisance, policy), policy)
    scores = done.scores[index]
    return project(scores.effects[:, 0], scores.stage, nuisance.sample).joint_p_value < ALPHA
