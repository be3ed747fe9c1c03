"""Weights for outcomes that are missing or censored: one over the chance of being observed."""

from dataclasses import dataclass

import numpy as np

from policylab.core.arrays import Array
from policylab.core.memo import cached
from policylab.core.sample import Decision, Sample
from policylab.nuisance.censoring import Censoring, fit_censoring
from policylab.nuisance.propensity import Splits, estimate_propensity

TIME_STEPS = np.arange(1, 25) / 25


@dataclass(frozen=True, eq=False)
class Staying:
    """Staying in the study after one decision.

    Someone whose outcome is missing left after their last decision, and has ``weight`` 0 there.
    ``chance`` is everyone's chance of staying under each arm, control first.
    """

    weight: Array
    chance: Array

    def take(self, rows: Array) -> "Staying":
        return Staying(self.weight[rows], self.chance[:, rows])


@dataclass(frozen=True, eq=False)
class Observation:
    """``staying`` has an entry per stage, which is None where nobody left."""

    sample: Sample
    staying: tuple[Staying | None, ...]
    censoring: Censoring | None = None

    def staying_weight(self, index: int) -> Array:
        staying = self.staying[index]
        return np.ones(len(self.sample)) if staying is None else staying.weight

    @cached
    def recorded(self) -> Array:
        """The weight for having an outcome at all."""
        return np.prod([self.staying_weight(index) for index in range(len(self.staying))], axis=0)

    @cached
    def followed(self) -> Array:
        """The weight for not being censored."""
        if self.censoring is None or self.sample.censored is None:
            return np.ones(len(self.sample))
        return ~self.sample.censored * self.censoring.weight(self.sample.outcome)

    @cached
    def complete(self) -> Array:
        """The weight for the outcome being known exactly."""
        return self.recorded * self.followed

    def uncensored(self, values: Array) -> Array:
        """Functions of the outcome, a row each, weighted so that censoring leaves no bias.

        Those with an exact time stand in for those without. What each censored person's
        survival so far says of them is added back, which makes this as precise as Kaplan-Meier.
        """
        if self.censoring is None:
            return values
        weighted, time = values * self.followed.astype(values.dtype), self.sample.outcome
        steps = np.array([-np.inf, *np.unique(np.nanquantile(time, TIME_STEPS)), np.inf])[:, None]
        # The weight for its being known, at each step, whether the event has happened.
        known = np.where(time <= steps, self.followed, self.censoring.weight(steps, past=True))
        at_risk = time > steps[:-1]
        surprises = at_risk * -np.diff(known, axis=0)
        for arm in (self.censoring.treated, ~self.censoring.treated):
            peers = at_risk[:, arm] * self.complete[arm]
            expected = values[:, arm] @ peers.T / np.maximum(peers.sum(axis=1), 1e-12)
            weighted[:, arm] += expected @ surprises[:, arm]
        return weighted

    def take(self, sample: Sample, rows: Array) -> "Observation":
        staying = tuple(part and part.take(rows) for part in self.staying)
        return Observation(sample, staying, self.censoring and self.censoring.take(rows))


def fit_observation(sample: Sample, splits: Splits, seed: int) -> Observation:
    unaccounted = np.isnan(sample.outcome)
    staying: list[Staying | None] = []
    for stage in reversed(sample.stages):
        left = unaccounted & stage.decided
        staying.insert(0, _fit_staying(stage, ~left, splits, seed) if left.any() else None)
        unaccounted = unaccounted & ~left
    if sample.censored is None or not sample.censored.any():
        return Observation(sample, tuple(staying))
    return Observation(sample, tuple(staying), fit_censoring(sample, sample.censored, seed))


def _fit_staying(stage: Decision, stayed: Array, splits: Splits, seed: int) -> Staying:
    # Always adjusted for: held-out loss would miss a weak dependence that still biases.
    fits = [
        estimate_propensity(stage.history, stayed, stage.arm == arm, splits, "logistic", seed)
        for arm in (0, 1)
    ]
    weight = stayed / (fits[0].received * fits[1].received)
    return Staying(weight, np.stack([fit.chance for fit in fits]))
