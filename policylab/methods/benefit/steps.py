"""A small regression tree for the doubly robust scores, for a benefit that changes in steps."""

from dataclasses import dataclass

import numpy as np

from policylab.base.arrays import Floats, Indices

BINS = 32  # cuts tried for each term
DEPTH = 4  # with no trees, a benefit in steps has about twice the regret
SPLIT_PENALTY = 1.3  # at 1, false splits add a tenth to the error where the benefit is smooth
FEWEST_IN_LEAF = 10  # the χ² of a smaller leaf would rest on a few outcomes


@dataclass(frozen=True, eq=False)
class Binned:
    """A history without its constant, cut at each term's quantiles."""

    cuts: Floats  # (terms, BINS − 1)
    bins: Indices  # (terms, people): the first cut that each person is at or below

    @classmethod
    def of(cls, history: Floats) -> "Binned":
        x = history.T[1:]
        cuts = np.sort(x)[:, np.arange(1, BINS) * len(history) // BINS]
        bins = np.array([np.searchsorted(*pair) for pair in zip(cuts, x, strict=True)], np.int8)
        return cls(cuts, bins.reshape(x.shape))


@dataclass(frozen=True, eq=False)
class Steps:
    """A leaf, or a split of a ``term`` at a ``cut`` into the ``sides`` below and above it."""

    means: Floats  # (arms,)
    term: int = 0
    cut: float = 0.0
    sides: tuple["Steps", ...] = ()

    def predict(self, history: Floats) -> Floats:
        """(arms, people)."""
        if not self.sides:
            return np.repeat(self.means[:, None], len(history), axis=1)
        below, above = (side.predict(history) for side in self.sides)
        return np.where(history[:, self.term] <= self.cut, below, above)


def grow_steps(
    binned: Binned, rows: Indices, scores: Floats, weights: Floats, noise: float
) -> Steps:
    """Split ``rows`` greedily on ``scores``, which have variance ``noise`` / ``weights``.

    Both are (arms, people). A split's statistic is χ² with a degree of freedom for each arm:
    Σₖ Tₖ² (1 / Wₖ₁ + 1 / Wₖ₂) / noise, where T totals the weighted residuals below the cut, and W
    the weights on each side. It must pass a multiple of arms + 2 log(8 × terms), which is about the
    most that chance gives.
    """
    arms, terms = len(scores), len(binned.bins)
    hurdle = SPLIT_PENALTY * (arms + 2 * np.log(8 * max(terms, 1)))

    def grow(rows: Indices, depth: int) -> Steps:
        own, w = scores[:, rows], weights[:, rows]
        means = (w * own).sum(axis=1) / w.sum(axis=1)
        if depth == DEPTH or not terms:
            return Steps(means)
        cells = (np.arange(terms)[:, None] * BINS + binned.bins[:, rows]).ravel()

        def below(by_arm: Floats) -> Floats:
            totals = [np.bincount(cells, np.tile(row, terms), terms * BINS) for row in by_arm]
            return np.reshape(totals, (arms, terms, BINS)).cumsum(axis=2)

        lower, residuals = below(w), below(w * (own - means[:, None]))
        upper = lower[:, :, -1:] - lower
        gain = (residuals**2 * (1 / (lower + 1) + 1 / (upper + 1))).sum(axis=0)
        gain[np.minimum(lower.sum(axis=0), upper.sum(axis=0)) < FEWEST_IN_LEAF] = 0
        term, cut = np.unravel_index(gain.argmax(), gain.shape)
        if gain[term, cut] <= hurdle * noise:
            return Steps(means)
        is_below = binned.bins[term, rows] <= cut
        sides = grow(rows[is_below], depth + 1), grow(rows[~is_below], depth + 1)
        return Steps(means, int(term) + 1, float(binned.cuts[term, cut]), sides)

    return grow(rows, 0)
