"""Each person's score for a distribution function, and the quantiles that follow."""

from dataclasses import dataclass, replace

import numpy as np

from policylab.base.arrays import Floats, Indices
from policylab.base.memo import cached
from policylab.nuisance.outcome.grid import Grid, between
from policylab.stats.estimates import Estimate, influence_of_mean
from policylab.stats.quantiles import Distribution, Quantiles
from policylab.stats.units import Units


@dataclass(frozen=True, eq=False)
class CdfScores:
    """A person's score at q is w 1{y ≤ q}, for their inverse ``weights``, plus a ``smooth`` part.

    The first gives exact steps by one cumulative sum. The second comes from the models, and is
    tabulated at the grid's knots. The quantiles invert the scores' mean: the augmented
    inverse-probability estimator, on which see Díaz (2017). Nothing is known beyond ``limit``.
    """

    grid: Grid
    place: Indices  # (people,): of each outcome in the grid's support
    weights: Floats  # (versions, people)
    smooth: Floats  # (versions, knots, people)
    limit: float
    units: Units
    freedom: float
    has_interval: bool = True

    @cached
    def distribution(self) -> Distribution:
        """F(q) = Σᵢ wᵢ 1{yᵢ ≤ q} / n + the mean smooth part, at every outcome q observed."""
        grid = self.grid
        mass = np.bincount(self.place, self.weights.mean(axis=0), len(grid.support))
        smooth = self.smooth.mean(axis=(0, 2), dtype=float)
        cdf = mass.cumsum() / len(self.place) + np.interp(
            grid.share, grid.share[grid.knots], smooth
        )
        return Distribution(grid.support, cdf, self.limit, grid.is_tied)

    def at(self, places: Indices) -> Floats:
        """(versions, places, people): the scores at some places in the support."""
        scores = between(self.smooth, self.grid.position(places))
        scores += (self.place <= places[:, None]) * self.weights[:, None].astype(np.float32)
        return scores

    def cdf_at(self, places: Indices) -> Estimate:
        influence = influence_of_mean(self.at(places), self.units)
        if not self.has_interval:
            influence[:] = np.nan
        return Estimate(self.distribution.rising[places], influence, self.freedom)

    def quantiles(self, taus: Floats) -> Quantiles:
        """The least q with F(q) ≥ τ. Where people tie at q, F's error differs just below it."""
        places, share = self.distribution.place(taus), self.grid.share
        at = self.cdf_at(places)
        # Without ties, one step down changes a single person's score.
        is_mass = share[places] - share[places - 1] > 1.5 / len(self.grid.place)
        below = at.std_error
        if is_mass.any():
            below[is_mass] = self.cdf_at(places[is_mass] - 1).std_error
        return Quantiles(taus, self.distribution, at, below)

    def among(self, rows: Indices) -> "CdfScores":
        return replace(
            self,
            place=self.place[rows],
            weights=self.weights[:, rows],
            smooth=self.smooth[:, :, rows],
            units=self.units.take(rows),
        )
