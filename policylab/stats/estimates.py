"""Estimates that carry each unit's influence on them. All intervals come from here."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from policylab.base.arrays import Array
from policylab.stats.resampling import normal_draws
from policylab.stats.units import Units

LEVEL = 0.95
ALPHA = 1 - LEVEL


def critical_value(freedom: float, alpha: float = ALPHA) -> float:
    return float(stdtrit(freedom, 1 - alpha / 2))


def influence_of_mean(scores: Array, units: Units) -> Array:
    """Each unit's share of the error in the mean of ``scores`` over its last axis.

    This is the jackknife: leaving out a unit of m people with centred total T moves the mean of n
    by T / (n − m), and the variance is (G − 1) / G times the sum of the G squared moves.
    """
    centred = scores - scores.mean(axis=-1, keepdims=True, dtype=float).astype(scores.dtype)
    others = np.maximum(units.people - (1 if units.cluster is None else units.sizes), 1)
    return units.totals(centred) * (np.sqrt(1 - 1 / units.count) / others).astype(scores.dtype)


def covariances(first: Array, second: Array) -> Array:
    """The covariance of matching estimates, from influence shaped as in ``Estimate``."""
    return np.einsum("...u,...u->...", first, second, dtype=float).mean(axis=0)


def wald_columns(value: Array, error: Array, freedom: Array | float) -> dict[str, Array]:
    """Intervals and p-values from the t distribution with ``freedom`` degrees of freedom."""
    margin = stdtrit(freedom, 1 - ALPHA / 2) * error
    return {
        "estimate": value,
        "std_error": error,
        "ci_low": value - margin,
        "ci_high": value + margin,
        "p_value": 2 * stdtr(freedom, -np.abs(value) / np.maximum(error, 1e-100)),
    }


def wald_table(
    value: Array,
    error: Array,
    freedom: Array | float,
    index: Sequence[object] | None = None,
    test: bool = True,
) -> pd.DataFrame:
    columns = wald_columns(value, error, freedom)
    if not test:
        del columns["p_value"]
    return pd.DataFrame(columns, index=index)


@dataclass(frozen=True, eq=False)
class Estimate:
    """Several estimates, with ``influence`` indexed by version, estimate and unit.

    A held-out value averages several versions of a rule. Its variance is the average of theirs,
    which pays for the training data that they share. Anything else has one version. Intervals
    use the t distribution with ``freedom`` degrees of freedom, and stop at ``bounds``.
    """

    value: Array
    influence: Array
    freedom: float
    bounds: tuple[float, float] = (-np.inf, np.inf)

    @property
    def std_error(self) -> Array:
        return np.sqrt(covariances(self.influence, self.influence))

    @property
    def covariance(self) -> Array:
        return np.mean(self.influence @ self.influence.swapaxes(1, 2), axis=0, dtype=float)

    def table(self, test: bool = False) -> pd.DataFrame:
        table = wald_table(self.value, self.std_error, self.freedom, test=test)
        if np.isfinite(self.bounds).any():
            limited = ["estimate", "ci_low", "ci_high"]
            table[limited] = table[limited].clip(*self.bounds)
        return table

    def minus(self, other: "Estimate", critical: float | None = None) -> pd.DataFrame:
        """Paired differences with a test of each. ``critical`` sets the intervals' width."""
        table = (self - other).table(test=True)
        if critical is None:
            return table
        margin = critical * table["std_error"]
        return table.assign(ci_low=table["estimate"] - margin, ci_high=table["estimate"] + margin)

    def __sub__(self, other: "Estimate") -> "Estimate":
        # Two routes to one policy differ only by rounding, which must not pass for evidence.
        value, influence = self.value - other.value, self.influence - other.influence
        rounding = 1e-14 * np.abs(self.value) + 1e-12 * self.std_error
        influence *= ~(covariances(influence, influence) <= rounding**2)[:, None]
        span = self.bounds[1] - self.bounds[0]
        value = np.where(np.abs(value) <= rounding, 0.0, value)
        return Estimate(value, influence, self.freedom, (-span, span))

    def band_critical_value(self, resamples: int, random: np.random.Generator) -> float:
        """The multiple of the standard errors that covers all the estimates at once.

        It is the 95th percentile of maxⱼ |Zⱼ| / √(χ²/ν), simulated for normal Z with the estimates'
        correlations (a sup-t band), and never under the pointwise value.
        """
        pointwise = critical_value(self.freedom)
        covariance = np.nan_to_num(self.covariance)
        scale = np.sqrt(np.diag(covariance))
        scale[scale == 0] = 1
        draws = normal_draws(covariance / np.outer(scale, scale), resamples, random)
        estimated_scale = np.sqrt(random.chisquare(self.freedom, resamples) / self.freedom)
        largest = np.abs(draws).max(axis=1) / estimated_scale
        return max(float(np.quantile(largest, LEVEL)), pointwise)
