"""What is compared between the arms within a subgroup: the mean, a quantile, or the risk by a time.

Each gives scores whose average over a group is that group's value, and errs as that value does. One
piece of code can then compare groups on any of them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policylab.base.arrays import Floats, Mask
from policylab.base.memo import cached
from policylab.methods.benefit.decisions import ScoredDecision
from policylab.methods.evaluate.cdf_scores import CdfScores
from policylab.methods.scores import follow_policy
from policylab.nuisance.outcome.grid import POINT_MASS
from policylab.nuisance.outcome.targets import Targets
from policylab.stats.estimates import critical_value

# Effective people on the thinner side of a quantile, in each arm of a group. With fewer, the
# interval stops at the last outcome seen, and misses too often.
FEWEST_IN_TAIL = 5


class GroupScores(NamedTuple):
    scores: Floats  # (arms, people)
    is_known: Mask  # (arms, groups)


@dataclass(frozen=True, eq=False)
class Average:
    """The mean of a function of the outcome, which lies within ``bounds``.

    ``events`` says who had one, if they are counted. ``event_size`` is how far one more would move
    someone's outcome, where most outcomes are the same, and otherwise 0.
    """

    by_arm: Floats  # (arms, people): Γ
    bounds: tuple[float, float]
    events: Mask | None
    event_size: float
    has_ratio: bool

    def within(self, members: Mask, people: Floats) -> GroupScores:
        return GroupScores(self.by_arm, np.ones(people.shape, dtype=bool))


def mean_outcome(decision: ScoredDecision) -> Average:
    sample, events, size = decision.sample, None, 0.0
    seen = sample.outcome[~np.isnan(sample.outcome)]
    if sample.censored is not None:
        events, gaps = sample.had_event, seen.max() - sample.outcome[sample.had_event]
    else:
        events = sample.outcome == 1 if sample.is_yes_no else None
        usual = np.sort(seen)[len(seen) // 2]
        gaps = seen[seen != usual] - usual
    if sample.is_mostly_one_value and len(gaps):
        size = float(np.sqrt(np.mean(gaps**2)))
    return Average(decision.scores.by_arm[:, 0], sample.bounds, events, size, bool(seen.min() >= 0))


def risk_by(decision: ScoredDecision, time: float) -> Average:
    """For a survival time: the target is 1{y ≤ time}, corrected for censoring."""
    nuisance, sample, grid = decision.nuisance, decision.sample, decision.nuisance.grid
    place = np.searchsorted(grid.support, [time], "right") - 1
    observed = nuisance.observation.uncensored(nuisance.reached(place).astype(float))
    targets = Targets(observed, nuisance.cdf.at(grid.position(place)[0]).model.astype(float))
    scores = follow_policy(nuisance, targets, decision.policy).scores[decision.index]
    events = sample.had_event & (sample.outcome <= time)
    return Average(scores.by_arm[:, 0], (0.0, 1.0), events, 1.0, True)


@dataclass(frozen=True, eq=False)
class QuantileOfOutcome:
    """A group's τ-quantile Q in each arm, with the linearised score Q − (Γ(Q) − mean Γ(Q)) / f.

    Γ is the score for the distribution function. The density f is the one that makes the standard
    error Woodruff's, so a difference has the Wald interval of ``Quantiles.minus``. Ties within
    an interval make it lopsided, so its longer side then sets the error.
    """

    decision: ScoredDecision
    tau: float
    bounds = (-np.inf, np.inf)
    events = None
    event_size = 0.0

    @property
    def has_ratio(self) -> bool:
        """A ratio of tied values moves in jumps that its interval would not span."""
        grid = self.decision.nuisance.grid
        return grid.support[1] >= 0 and not grid.is_tied

    @cached
    def _by_arm(self) -> list[CdfScores]:
        decision, nuisance, sample = self.decision, self.decision.nuisance, self.decision.sample
        grid, reached = nuisance.grid, nuisance.reached(nuisance.grid.knots)
        scores = follow_policy(nuisance, nuisance.cdf, decision.policy).scores[decision.index]
        weights = (decision.weights * nuisance.observation.followed).astype(np.float32)
        return [
            CdfScores(
                grid,
                grid.place,
                weight[None],
                (own - reached * weight)[None],
                sample.horizon,
                sample.units,
                sample.freedom,
            )
            for own, weight in zip(scores.by_arm, weights, strict=True)
        ]

    def within(self, members: Mask, people: Floats) -> GroupScores:
        """``members`` is (groups, people), and ``people`` (arms, groups) their effective number."""
        scores = np.zeros(self.decision.weights.shape)
        is_known = people * min(self.tau, 1 - self.tau) >= FEWEST_IN_TAIL
        for arm, group in np.argwhere(is_known):
            rows = np.flatnonzero(members[group])
            own = self._linearised(self._by_arm[arm].among(rows))
            is_known[arm, group] = own is not None
            scores[arm, rows] = 0 if own is None else own
        return GroupScores(scores, is_known)

    def _linearised(self, cdf: CdfScores) -> Floats | None:
        """None if the quantile's interval passes the end of follow-up."""
        taus, critical = np.array([self.tau]), critical_value(cdf.freedom)
        quantile = cdf.quantiles(taus)
        value, (low, high) = quantile.value[0], np.ravel(quantile.interval(critical))
        if not np.isfinite(high):
            return None
        first, last = np.searchsorted(cdf.grid.support, [low, high])
        has_ties = np.diff(cdf.grid.share[first - 1 : last + 1]).max() > POINT_MASS
        margin = max(value - low, high - value) if has_ties else (high - low) / 2
        scores = cdf.at(cdf.distribution.place(taus))[0, 0].astype(float)
        inverse_density = margin / critical / max(quantile.cdf.std_error[0], 1e-12)
        return value - (scores - scores.mean()) * inverse_density


Measure = Average | QuantileOfOutcome
