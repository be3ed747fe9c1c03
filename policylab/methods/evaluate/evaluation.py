"""The distribution of the outcome if everyone followed a policy."""

from dataclasses import dataclass, replace

import numpy as np

from policylab.base.arrays import Array
from policylab.base.memo import cached
from policylab.methods.evaluate.cdf_scores import CdfScores
from policylab.methods.scores import Policy, follow_policy, policy_weight
from policylab.nuisance.crossfit import Nuisance
from policylab.stats.estimates import Estimate, influence_of_mean
from policylab.stats.quantiles import Distribution, Quantiles

ESTIMATORS = ("dr", "ipw", "direct")
SPARE_EVENTS = 2  # halves the misses of a rate's interval when an arm has a handful of events


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The average over ``versions`` of a policy. Only a held-out rule has more than one."""

    nuisance: Nuisance
    versions: tuple[Policy, ...]
    estimator: str = "dr"

    @cached
    def policy_weights(self) -> Array:
        """(versions, people), before any weighting for unobserved outcomes."""
        return np.stack([policy_weight(self.nuisance, policy) for policy in self.versions])

    @cached
    def _inverse_weights(self) -> Array:
        """The weight on each person's own outcome, which the direct estimator never uses."""
        weights = self.policy_weights
        if self.estimator == "ipw":
            totals = (weights * self.nuisance.observation.recorded).mean(axis=1, keepdims=True)
            return weights / np.maximum(totals, 1e-12)
        return weights * (self.estimator == "dr")

    @cached
    def _weights(self) -> Array:
        return self._inverse_weights * self.nuisance.observation.complete

    def _scores(self, version: int, of_mean: bool) -> Array:
        """(targets, people): for the mean, or for the distribution function at the knots."""
        nuisance = self.nuisance
        if self.estimator != "ipw":
            targets = nuisance.mean if of_mean else nuisance.cdf
            done = follow_policy(nuisance, targets, self.versions[version])
            value = done.value()
            return value.modelled if self.estimator == "direct" else value.score
        # Normalising the weights is the same as a model that ignores the covariates.
        weight = self._inverse_weights[version] * nuisance.observation.recorded
        own = (nuisance.observed_outcome if of_mean else nuisance.observed_steps()) * weight
        return own + own.mean(axis=1, keepdims=True) * (1 - weight)

    @cached
    def mean(self) -> Estimate:
        scores = np.stack([self._scores(version, True) for version in range(len(self.versions))])
        sample = self.nuisance.sample
        influence = influence_of_mean(scores, sample.units)
        if not self._has_interval:
            influence[:] = np.nan
        estimate = Estimate(scores.mean(axis=(0, 2)), influence, sample.freedom)
        if not self.nuisance.costs:
            estimate = replace(estimate, bounds=sample.bounds)
        return self._with_spare_events(estimate) if sample.is_yes_no else estimate

    def _with_spare_events(self, estimate: Estimate) -> Estimate:
        """Add s Σₖ (w̄ₖ / n)² to the variance, for s spare events and arm k's mean weight w̄ₖ.

        This is in the spirit of Agresti and Coull (1998), but leaves the estimate where it is.
        """
        given = self.nuisance.sample.stages[0].given
        weights = self.policy_weights @ given.T / given.sum(axis=1)
        spare = np.sqrt(SPARE_EVENTS) * weights[:, None] / given.shape[1]
        return replace(estimate, influence=np.concatenate([estimate.influence, spare], axis=2))

    @cached
    def cdf(self) -> CdfScores:
        nuisance, sample = self.nuisance, self.nuisance.sample
        reached = nuisance.reached(nuisance.grid.knots)
        smooth = np.empty((len(self.versions), *reached.shape), dtype=np.float32)
        for version, weight in enumerate(self._weights.astype(np.float32)):
            smooth[version] = self._scores(version, False) - reached * weight
        used = np.any([policy[0].any(axis=1) for policy in self.versions], axis=0)
        return CdfScores(
            nuisance.grid,
            nuisance.grid.place,
            self._weights,
            smooth,
            nuisance.limit(used),
            sample.units,
            sample.freedom,
            self._has_interval,
        )

    @property
    def distribution(self) -> Distribution:
        return self.cdf.distribution

    def quantiles(self, taus: Array) -> Quantiles:
        return self.cdf.quantiles(taus)

    def robust_mean(self, low: float, high: float) -> Estimate:
        """∫ Q(τ) dτ / (high − low), with influence −∫ (that of F(q)) dq / (high − low)."""
        distribution = self.distribution
        value = distribution.quantile(low + (high - low) * (np.arange(2000) + 0.5) / 2000).mean()
        places = np.unique(distribution.place(np.linspace(low, high, 31)))
        middles = (places[:-1] + places[1:] - 1) // 2
        widths = np.diff(distribution.support[places])
        influence = -(widths @ self.cdf.cdf_at(middles).influence)[:, None] / (high - low)
        known = 1.0 if np.isfinite(value) else np.nan
        return Estimate(np.array([value * known]), influence * known, self.nuisance.sample.freedom)

    @property
    def _has_interval(self) -> bool:
        """The direct estimator's scores leave out the model's error, which is most of it."""
        return self.estimator != "direct"
