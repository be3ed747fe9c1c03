"""Weights for outcomes that are missing or censored: one over the chance of being observed."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from policylab.core.arrays import Array
from policylab.core.sample import Sample
from policylab.nuisance.features import bounded
from policylab.nuisance.propensity import Splits, estimate_propensity

LEAST_UNCENSORED = 0.02
COX_RIDGE = 4.0
TIME_STEPS = np.arange(1, 25) / 25


@dataclass(frozen=True, eq=False)
class Censoring:
    """A Cox model of being censored, with a baseline hazard for each arm."""

    treated: Array
    risk: Array
    times: tuple[Array, ...]
    hazards: tuple[Array, ...]

    def weight(self, at: Array, side: str) -> Array:
        """One over the chance of staying uncensored past ("right") or up to ("left") a time."""
        control, treated = (
            hazard[np.searchsorted(times, at, side)]  # type: ignore[call-overload]
            for times, hazard in zip(self.times, self.hazards, strict=True)
        )
        hazard = np.where(self.treated, treated, control) * self.risk
        return np.exp(np.minimum(hazard, -np.log(LEAST_UNCENSORED)))


@dataclass(frozen=True, eq=False)
class Observation:
    """``recorded`` is the weight for having an outcome at all, and 0 for those without."""

    sample: Sample
    recorded: Array
    censoring: Censoring | None = None

    @cached_property
    def complete(self) -> Array:
        """The weight for the outcome being known exactly."""
        if self.censoring is None or self.sample.censored is None:
            return self.recorded
        followed = self.censoring.weight(self.sample.outcome, "left")
        return self.recorded * ~self.sample.censored * followed

    def weighted(self, values: Array) -> Array:
        """Functions of the outcome, a row each, weighted so that censoring leaves no bias.

        Those with an exact time stand in for those without. What each censored person's
        survival so far says of them is added back, which makes this as precise as Kaplan-Meier.
        """
        weighted = values * self.complete.astype(values.dtype)
        if self.censoring is None:
            return weighted
        time = self.sample.outcome
        steps = np.array([-np.inf, *np.unique(np.nanquantile(time, TIME_STEPS)), np.inf])[:, None]
        followed = self.recorded * self.censoring.weight(steps, "right")
        # The weight for its being known, at each step, whether the event has happened.
        known = np.where(time <= steps, self.complete, followed)
        at_risk = time > steps[:-1]
        surprises = at_risk * -np.diff(known, axis=0)
        for arm in (self.censoring.treated, ~self.censoring.treated):
            peers = at_risk[:, arm] * self.complete[arm]
            expected = values[:, arm] @ peers.T / np.maximum(peers.sum(axis=1), 1e-12)
            weighted[:, arm] += expected @ surprises[:, arm]
        return weighted

    def take(self, sample: Sample, rows: Array) -> "Observation":
        model = self.censoring
        if model is not None:
            model = replace(model, treated=model.treated[rows], risk=model.risk[rows])
        return Observation(sample, self.recorded[rows], model)


def fit_observation(sample: Sample, splits: Splits, seed: int) -> Observation:
    seen = ~np.isnan(sample.outcome)
    last = sample.stages[-1]
    recorded = seen.astype(float)
    if not seen.all():
        x = np.column_stack([last.history, 2 * (last.arm == 1) - 1, 2 * (last.arm == 0) - 1])
        everyone = np.ones(len(x), dtype=bool)
        # Always adjusted for: held-out loss would miss a weak dependence that still biases.
        recorded /= estimate_propensity(x, seen, everyone, splits, "logistic", seed).received
    if sample.censored is None or not sample.censored.any():
        return Observation(sample, recorded)
    censoring = _fit_cox(
        bounded(last.history[:, 1:]), sample.outcome, sample.censored, last.treated
    )
    return Observation(sample, recorded, censoring)


def _fit_cox(x: Array, time: Array, censored: Array, treated: Array) -> Censoring:
    """Breslow's partial likelihood. An event at the same time as a censoring comes first."""
    arms = [np.flatnonzero((treated == arm) & ~np.isnan(time)) for arm in (False, True)]
    arms = [rows[np.lexsort((censored[rows], time[rows]))] for rows in arms]

    def at_risk(rows: Array, risk: Array) -> Array:
        """The total risk of those still followed, at each censoring in time order."""
        lost = np.flatnonzero(censored[rows])
        first_of_tie = lost[np.searchsorted(time[rows][lost], time[rows][lost])]
        return np.cumsum(risk[rows][::-1])[::-1][first_of_tie]

    def hazard(rows: Array, risk: Array) -> Array:
        return np.append(0, np.cumsum(1 / at_risk(rows, risk)))

    times = tuple(time[rows][censored[rows]] for rows in arms)

    def loss(slopes: Array) -> tuple[float, Array]:
        score = x @ slopes
        risk = np.exp(np.clip(score, -30, 30))
        value, expected = COX_RIDGE * slopes @ slopes / 2 - score[censored].sum(), np.zeros(len(x))
        for rows, lost_at in zip(arms, times, strict=True):
            value += np.log(at_risk(rows, risk)).sum()
            exposed = np.where(
                censored[rows],
                np.searchsorted(lost_at, time[rows], "right"),
                np.searchsorted(lost_at, time[rows], "left"),
            )
            expected[rows] = risk[rows] * hazard(rows, risk)[exposed]
        return value / len(x), ((expected - censored) @ x + COX_RIDGE * slopes) / len(x)

    from scipy.optimize import minimize  # slow to import, and only censoring needs it

    slopes = np.zeros(x.shape[1])
    if len(slopes):
        slopes = minimize(loss, slopes, jac=True, method="L-BFGS-B").x
    risk = np.exp(np.clip(x @ slopes, -30, 30))
    return Censoring(treated, risk, times, tuple(hazard(rows, risk) for rows in arms))
