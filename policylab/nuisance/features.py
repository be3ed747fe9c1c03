"""Bends and interactions that a model may add to its linear terms, and how they are picked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from policylab.base.arrays import Floats, Indices, Mask
from policylab.base.memo import cached

# Terms are clipped at this many standard deviations, so that a wild value cannot dominate a fit or
# be extrapolated to. With long-tailed covariates, a mean has over 1.3 times the error without it.
FARTHEST = 6.0
KNOTS = 7  # with two, a mean that levels off has 1.3 times the error
KNOTS_IF_LARGE, LARGE = 15, 3000  # halves the error at a jump, given the people to place it
SCREENING_ROUNDS = 2  # the second finds what stronger features hid from the first
# Added to the χ² that chance alone would reach. Each keeps out false features, which add up to a
# tenth to the error where the noise is uneven or heavy-tailed.
BEND_MARGIN, PAIR_MARGIN = 1.0, 3.0
MOST_PER_ROUND = 20  # only bounds time
ROWS_FOR_KNOTS = 4000  # only bounds time
PREDICTION_ROWS = 4000  # only bounds memory: pieces that stay in cache

# Sets of residuals to test features against. Each is (degrees of freedom, people).
Residuals = Sequence[Floats]
# From features (features, people) and their groups (features,), which are 0 for the intercept, 1
# for linear terms and 2 for extras, to coefficients (outputs, features) and residuals.
Solver = Callable[[Floats, Indices], tuple[Floats, Residuals]]


@dataclass(frozen=True, eq=False)
class Splines:
    """For each term in ``columns``, orthonormal curves with no linear part, smoothest first.

    They are the principal components of the hinges max(x, knot), once 1 and x are projected out.
    """

    columns: Indices  # (bendable terms,)
    knots: Floats  # (bendable terms, curves)
    to_curves: Floats  # (bendable terms, curves, 2 + curves): from 1, x and the hinges

    @classmethod
    def of(cls, x: Floats) -> "Splines":
        count = KNOTS if len(x) < LARGE else KNOTS_IF_LARGE
        seen = x[:: max(len(x) // ROWS_FOR_KNOTS, 1)]
        ordered = np.sort(seen.T)  # (terms, people)
        has_three_values = ((ordered > ordered[:, :1]) & (ordered < ordered[:, -1:])).any(axis=1)
        columns = np.flatnonzero(has_three_values)
        places = (np.arange(1, count + 1) * len(seen)) // (count + 1)
        knots = ordered[:, places][columns]
        hinges = _hinges(seen, columns, knots).astype(float)
        gram = hinges @ hinges.swapaxes(1, 2) / len(seen)
        along_line = np.linalg.solve(gram[:, :2, :2], gram[:, :2, 2:])
        sizes, shapes = np.linalg.eigh(gram[:, 2:, 2:] - gram[:, 2:, :2] @ along_line)
        # Repeated knots leave curves of no size.
        scales = np.where(sizes > 1e-7, 1 / np.sqrt(np.maximum(sizes, 1e-7)), 0)
        shapes = (shapes * scales[:, None, :])[:, :, ::-1]
        to_curves = np.concatenate([-along_line @ shapes, shapes], axis=1).swapaxes(1, 2)
        return cls(columns, knots, to_curves.astype(x.dtype))

    def curves(self, x: Floats, chosen: Indices | slice = slice(None)) -> Floats:
        """(chosen terms, curves, people)."""
        return self.to_curves[chosen] @ _hinges(x, self.columns[chosen], self.knots[chosen])


def _hinges(x: Floats, columns: Indices, knots: Floats) -> Floats:
    """(columns, 2 + knots, people): 1, x and max(x, knot)."""
    values = x.T[columns][:, None]
    hinges = np.empty((len(columns), knots.shape[1] + 2, len(x)), dtype=x.dtype)
    hinges[:, :1], hinges[:, 1:2] = 1, values
    np.maximum(values, knots[:, :, None], out=hinges[:, 2:])
    return hinges


@dataclass(frozen=True, eq=False)
class Extras:
    """What is added to the linear terms."""

    splines: Splines
    curves: Mask  # (bendable terms, curves)
    pairs: Indices  # (products, 2): the terms to multiply

    @property
    def count(self) -> int:
        return int(self.curves.sum()) + len(self.pairs)

    def expand(self, x: Floats) -> Floats:
        """(features, people): the terms, then the curves, then the products."""
        features = [x.T]
        if len(bent := np.flatnonzero(self.curves.any(axis=1))):
            features.append(self.splines.curves(x, bent)[self.curves[bent]])
        if len(self.pairs):
            features.append(x.T[self.pairs[:, 0]] * x.T[self.pairs[:, 1]])
        return np.concatenate(features, dtype=float)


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
        self.no_extras = Extras(self.splines, no_curves, np.empty((0, 2), dtype=int))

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

    def _screen(self, have: Extras, residuals: Residuals) -> Extras:
        residuals = [(r / (np.abs(r).max() + 1e-30)).astype(np.float32) for r in residuals]
        curves = have.curves | self._bends(have, residuals)
        pairs = np.vstack([have.pairs, self._pairs(have, residuals)])
        return Extras(self.splines, curves, pairs)

    def _bends(self, have: Extras, residuals: Residuals) -> Mask:
        """For each term, the first few curves whose score statistics, less 2 each, sum highest.

        This follows Ledwina (1994), with Akaike's penalty for Schwarz's. The sum must pass
        2 log(2 × terms), which is about the most that chance gives among so many.
        """
        if not have.curves.size:
            return have.curves
        curves, squares = self._curves
        evidence = np.array([_score_test(r @ curves.T, r**2 @ squares.T) for r in residuals])
        evidence /= self.design_effect
        net = np.where(have.curves, 0, evidence.reshape(-1, *have.curves.shape) - 2)
        totals = net.cumsum(axis=2).max(axis=0)
        strength = totals.max(axis=1) - 2 * np.log(2 * len(totals)) - BEND_MARGIN
        wanted = np.where(strength > 0, totals.argmax(axis=1) + 1, 0)
        order = np.argsort(-strength)
        wanted[order[wanted[order].cumsum() - wanted[order] >= MOST_PER_ROUND]] = 0
        return np.arange(totals.shape[1]) < wanted[:, None]

    def _pairs(self, have: Extras, residuals: Residuals) -> Indices:
        """The products whose score statistics pass 2 log(2 × pairs), strongest first."""
        x, squares = self.x, self.x**2
        evidence = np.max(
            [
                _score_test((x.T * r[:, None]) @ x, (squares.T * r[:, None] ** 2) @ squares)
                for r in residuals
            ],
            axis=0,
        )
        evidence /= self.design_effect
        evidence[0] = evidence[tuple(have.pairs.T)] = 0
        slopes = x.shape[1] - 1
        pairs = np.argwhere(evidence > 2 * np.log(max(slopes * (slopes - 1), 2)) + PAIR_MARGIN)
        pairs = pairs[pairs[:, 0] < pairs[:, 1]]
        return pairs[np.argsort(-evidence[tuple(pairs.T)])[:MOST_PER_ROUND]]


def _score_test(scores: Floats, variances: Floats) -> Floats:
    """The robust χ² statistic Σ (Σᵢ rᵢfᵢ)² / mean Σᵢ rᵢ²fᵢ², over the first axis.

    As in Akaike's criterion, each further degree of freedom pays 2.
    """
    freedom = len(scores)
    return freedom * (scores**2).sum(axis=0) / (variances.sum(axis=0) + 1e-20) - 2 * (freedom - 1)
