"""Bends, steps and products that a model may add to its linear terms, and how they are picked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from policylab.base.arrays import Floats, Indices, Mask
from policylab.base.memo import cached
from policylab.nuisance.products import Product, ProductSearch, Residuals, multiplied, score_test
from policylab.nuisance.splines import Splines

# Terms are clipped at this many standard deviations, so that a wild value cannot dominate a fit or
# be extrapolated to. With long-tailed covariates, a mean has over 1.3 times the error without it.
FARTHEST = 6.0
SCREENING_ROUNDS = 6  # each finds what stronger features hid, and extends the products by a factor
BEND_MARGIN = 1.0  # added to the χ² that chance alone would reach, to keep out false curves
MOST_CURVES_PER_ROUND = 20  # only bounds time
PREDICTION_ROWS = 4000  # only bounds memory: pieces that stay in cache

# From features (features, people) and their groups (features,), which are 0 for the intercept, 1
# for linear terms and 2 for extras, to coefficients (outputs, features) and residuals.
Solver = Callable[[Floats, Indices], tuple[Floats, Residuals]]


@dataclass(frozen=True, eq=False)
class Extras:
    """What is added to the linear terms."""

    splines: Splines
    curves: Mask  # (bendable terms, curves)
    products: tuple[Product, ...]

    @property
    def count(self) -> int:
        return int(self.curves.sum()) + len(self.products)

    def expand(self, x: Floats) -> Floats:
        """(features, people): the terms, then the curves, then the products."""
        features = [x.T]
        if len(bent := np.flatnonzero(self.curves.any(axis=1))):
            features.append(self.splines.curves(x, bent)[self.curves[bent]])
        return np.concatenate([*features, multiplied(self.products, x)], dtype=float)


@dataclass(frozen=True, eq=False)
class Regression:
    extras: Extras
    coefficients: Floats  # (outputs, features)

    def predict(self, x: Floats) -> Floats:
        """(outputs, people)."""
        pieces = (x[start : start + PREDICTION_ROWS] for start in range(0, len(x), PREDICTION_ROWS))
        return np.hstack([self.coefficients @ self.extras.expand(bounded(part)) for part in pieces])


def bounded(x: Floats) -> Floats:
    """Clipped, and laid out term by term, which is how the features read it."""
    return x.astype(np.float32, order="F").clip(-FARTHEST, FARTHEST)


class Candidates:
    """All the features on offer for one training set (people, terms). Models can share it.

    Clustering multiplies the variance of a coefficient by about ``design_effect``.
    """

    def __init__(self, x: Floats, flexible: bool = True, design_effect: float = 1.0) -> None:
        self.x, self.design_effect = bounded(x), design_effect
        self.flexible = flexible and x.shape[1] > 1
        self.splines = Splines.of(self.x if self.flexible else self.x[:1])
        no_curves = np.zeros(self.splines.knots.shape, dtype=bool)
        self.no_extras = Extras(self.splines, no_curves, ())

    def fit(self, solve: Solver, extras: Extras | None = None) -> Regression:
        """Start linear, and keep adding the features that the residuals clearly follow.

        If ``extras`` are given, use just those.
        """

        def solve_with(extras: Extras) -> tuple[Floats, Residuals]:
            features = extras.expand(self.x)
            ends = [1, self.x.shape[1]]
            return solve(features, np.searchsorted(ends, np.arange(len(features)), side="right"))

        rounds = SCREENING_ROUNDS if self.flexible and extras is None else 0
        extras = extras or self.no_extras
        coefficients, residuals = solve_with(extras)
        for _ in range(rounds):
            if (more := self._screen(extras, residuals)).count == extras.count:
                break
            extras = more
            coefficients, residuals = solve_with(extras)
        return Regression(extras, coefficients)

    @cached
    def _curves(self) -> tuple[Floats, Floats]:
        """Every curve (bendable terms × curves, people), and its square."""
        curves = np.empty((*self.splines.knots.shape, len(self.x)), dtype=np.float32)
        for term, rows in enumerate(curves):  # one at a time stays in cache
            rows[:] = self.splines.curves(self.x, slice(term, term + 1))[0]
        flat = curves.reshape(-1, len(self.x))
        return flat, flat**2

    @cached
    def _products(self) -> ProductSearch:
        has_middle = np.isin(range(self.x.shape[1]), self.splines.columns)
        return ProductSearch(self.x, has_middle, self.design_effect)

    def _screen(self, have: Extras, residuals: Residuals) -> Extras:
        residuals = [(r / (np.abs(r).max() + 1e-30)).astype(np.float32) for r in residuals]
        curves = have.curves | self._bends(have, residuals)
        products = tuple(dict.fromkeys([*have.products, *self._products.pairs(residuals)]))
        smooth = Extras(self.splines, curves, products)
        # A step must add to the curves just found, or every curve would bring false steps.
        steps = self._products.extensions(products, residuals, lambda: smooth.expand(self.x))
        return Extras(self.splines, curves, (*products, *steps))

    def _bends(self, have: Extras, residuals: Residuals) -> Mask:
        """For each term, the first few curves whose score statistics, less 2 each, sum highest.

        This follows Ledwina (1994), with Akaike's penalty for Schwarz's. The sum must pass
        2 log(2 × terms), which is about the most that chance gives among so many.
        """
        if not have.curves.size:
            return have.curves
        curves, squares = self._curves
        evidence = np.array(
            [score_test(r @ curves.T, squares @ (r**2).sum(axis=0)) for r in residuals]
        )
        evidence /= self.design_effect
        net = np.where(have.curves, 0, evidence.reshape(-1, *have.curves.shape) - 2)
        totals = net.cumsum(axis=2).max(axis=0)
        strength = totals.max(axis=1) - 2 * np.log(2 * len(totals)) - BEND_MARGIN
        wanted = np.where(strength > 0, totals.argmax(axis=1) + 1, 0)
        order = np.argsort(-strength)
        wanted[order[wanted[order].cumsum() - wanted[order] >= MOST_CURVES_PER_ROUND]] = 0
        return np.arange(totals.shape[1]) < wanted[:, None]
