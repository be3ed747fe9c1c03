"""The most that personalising could add to the mean outcome.

Let an arm's benefit over the best single arm have mean −μ and standard deviation σ. Whatever its
distribution, giving it to just those whom it suits gains at most (√(σ² + μ²) − μ) / 2 (Scarf 1958).
The ceiling sums that over the other arms, with σ at its upper 95% limit and μ at its lower.

That limit is for the benefit's projection on the terms and their bends. Any variance that the
benefit model finds outside those is added. If it finds much, it has probably missed more, and there
is no ceiling.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import chndtrinc

from policylab.base.arrays import Floats, Indices, at_most
from policylab.base.memo import cached, kept
from policylab.methods.benefit.decisions import ScoredDecision
from policylab.methods.benefit.model import Predictor
from policylab.nuisance.features import Splines, bounded
from policylab.stats.estimates import ALPHA, critical_value, influence_of_mean
from policylab.stats.units import Units

BENDS = 1  # for each term; it follows a U, and each further one raises the ceiling by a tenth
BEYOND_THE_TERMS = 0.5  # of the projection's variance; more than this counts as much
FEWEST_UNITS_PER_FEATURE = 3  # with fewer, the projection's noise is not near enough to χ²
MOST_CELLS = 5_000_000  # people × features; bounds time and memory, and fewer people only raise σ


@dataclass(frozen=True, eq=False)
class Ceiling:
    """For a study with one decision, whose benefit model is ``predict``."""

    decision: ScoredDecision
    predict: Predictor

    def gain(self, costs: Sequence[float] = ()) -> float | None:
        """With each arm charged its cost, if there are any. None if it cannot be bounded."""
        sample = self.decision.sample
        rewards = sample.direction * self.decision.scores.by_arm[:, 0]
        if costs:
            rewards = rewards - np.array(costs)[:, None]
        best, total = int(rewards.mean(axis=1).argmax()), 0.0
        for arm in set(range(len(rewards))) - {best}:
            if np.isnan(spread := self._spread(*sorted((arm, best)))):
                return None
            behind = rewards[best] - rewards[arm]
            error = np.linalg.norm(influence_of_mean(behind, sample.units))
            gap = max(behind.mean() - critical_value(sample.freedom, 2 * ALPHA) * error, 0)
            total += (np.hypot(spread, gap) - gap) / 2
        return float(total)

    @cached
    def _rows(self) -> Indices:
        history = self.decision.stage.history
        return at_most(np.arange(len(history)), MOST_CELLS // ((1 + BENDS) * history.shape[1]))

    @cached
    def _basis(self) -> Floats:
        """(features, people): the terms and bends, with mean 0, variance 1 and no correlation."""
        x = bounded(self.decision.stage.history[self._rows]).astype(float)
        features = np.vstack([x.T[1:], *Splines.of(x).curves(x)[:, :BENDS]])
        features -= features.mean(axis=1, keepdims=True)
        variances, directions = np.linalg.eigh(features @ features.T / len(x))
        is_real = variances > 1e-6
        return (directions[:, is_real] / np.sqrt(variances[is_real])).T @ features

    @cached
    def _modelled(self) -> Floats:
        """(arms, people): each arm's modelled effect."""
        effects = self.predict(self.decision.stage.history[self._rows])
        return np.vstack([np.zeros(len(self._rows)), effects])

    @kept(32)
    def _spread(self, first: int, second: int) -> float:
        """The upper limit of σ for the difference between two arms, or NaN."""
        basis, units = self._basis, self.decision.sample.units.take(self._rows)
        if units.count < FEWEST_UNITS_PER_FEATURE * len(basis):
            return np.nan
        scores = self.decision.scores.by_arm[:, 0, self._rows]
        variance = upper_variance(basis, scores[second] - scores[first], units)
        modelled = self._modelled[second] - self._modelled[first]
        beyond = modelled.var() - ((basis @ modelled / len(modelled)) ** 2).sum()
        if beyond > BEYOND_THE_TERMS * variance + 1e-20:
            return np.nan
        return float(np.sqrt(variance + max(beyond, 0)))


def upper_variance(basis: Floats, values: Floats, units: Units) -> float:
    """The upper 95% limit for the variance of the projection of ``values`` on a ``basis``.

    The coefficients θ̂ have covariance V, and that variance is ‖θ‖². By Satterthwaite's
    approximation ‖θ̂‖² / c is noncentral χ² with ν = (tr V)² / tr V² degrees of freedom and
    noncentrality ‖θ‖² / c, where c = tr V² / tr V. The limit inverts that. ‖θ̂‖² counts as at least
    the tr V that noise alone would give, so that a lucky sample cannot rule out all variation.
    """
    terms = basis * (values - values.mean())
    influence = influence_of_mean(terms, units)
    covariance = influence @ influence.T
    if (noise := np.trace(covariance)) == 0:
        return 0.0
    scale = (covariance**2).sum() / noise
    observed = max((terms.mean(axis=1) ** 2).sum(), noise)
    return float(scale * chndtrinc(observed / scale, noise / scale, ALPHA))
