"""Least squares with jackknife errors, which allow any spread and clusters."""

from dataclasses import dataclass

import numpy as np

from policylab.base.arrays import Floats, Mask
from policylab.base.memo import cached
from policylab.stats.units import Units

MOST_JACKKNIFED_CLUSTERS = 300  # each costs a matrix inverse, and so many have little leverage


@dataclass(frozen=True, eq=False)
class LeastSquares:
    """The regression of each row of ``values`` (rows, people) on ``x`` (people, terms)."""

    x: Floats
    values: Floats
    units: Units

    @cached
    def _gram(self) -> Floats:
        return self.x.T @ self.x

    @cached
    def _estimator(self) -> Floats:
        """(terms, people): A = (XᵀX)⁻¹Xᵀ."""
        return np.linalg.solve(self._gram, self.x.T)

    @cached
    def coefficients(self) -> Floats:
        """(rows, terms): β = Ay."""
        return self.values @ self._estimator.T

    @cached
    def _residuals(self) -> Floats:
        return self.values - self.coefficients @ self.x.T

    def shifts(self) -> Floats:
        """(rows, terms, units): how β moves without each unit, (XᵀX − XᵤᵀXᵤ)⁻¹ Xᵤᵀrᵤ.

        For single people these give the HC3 errors (MacKinnon and White 1985).
        """
        x, units, residuals = self.x, self.units, self._residuals
        if units.cluster is None or units.count > MOST_JACKKNIFED_CLUSTERS:
            leverage = np.einsum("ij,ji->i", x, self._estimator)
            scaled = residuals / np.maximum(1 - leverage, 1e-6)
            return units.totals(self._estimator * scaled[:, None])
        members = np.split(np.argsort(units.cluster), np.bincount(units.cluster).cumsum()[:-1])
        without = np.array([self._gram - x[rows].T @ x[rows] for rows in members])
        gradients = units.totals(x.T * residuals[:, None]).T
        return (np.linalg.pinv(without, rcond=1e-10, hermitian=True) @ gradients).T

    def at_least_usual_noise(self, shifts: Floats, classes: Mask) -> Floats:
        """``shifts``, scaled up where a variance is under Σᵢ Aᵢ² σ²(class of i).

        ``classes`` is (classes, people). With a rare outcome, a small group that happens to have no
        events would otherwise look certain.
        """
        member = classes.astype(float)
        usual = (self._residuals**2 @ member.T / member.sum(axis=1)) @ member @ self._estimator.T**2
        own = (shifts**2).sum(axis=2)
        return shifts * np.sqrt(np.maximum(usual / (own + 1e-100), 1))[:, :, None]

    def freedom(self, most: float) -> Floats:
        """(terms,): Satterthwaite's degrees of freedom, few for a term that rests on few people."""
        return np.clip(self.units.effective_count(self._estimator**2) - 1, 1, most)
