"""The best tree of depth one or two over binned terms, found exhaustively."""

from dataclasses import dataclass

import numpy as np

from policylab.core.arrays import Array
from policylab.core.boundaries import Leaf, Split, Tree
from policylab.core.encoding import Encoding

BINS = 32
PRICE_STEPS = 14


def candidate_thresholds(x: Array, encoding: Encoding) -> list[Array]:
    """For each term, up to ``BINS - 1`` cuts at its quantiles, rounded to read well."""
    cuts = []
    for column, term in zip(np.sort(x[:, 1:].T, axis=1), encoding.terms, strict=True):
        steps = np.flatnonzero(np.diff(column) > 1e-9)
        if len(steps) >= BINS:
            wanted = np.arange(1, BINS) * len(column) / BINS - 1
            steps = np.unique(steps[np.searchsorted(steps, wanted).clip(max=len(steps) - 1)])
        low, high = (column[steps + side] * term.scale + term.center for side in (0, 1))
        # The shortest decimal in each gap. Sitting a hair above it keeps "≤" true to the digit.
        unit = 10.0 ** np.floor(np.log10(high - low) + 1e-6)
        plain = np.ceil(low / unit - 1e-6) * unit
        cuts.append((plain - term.center) / term.scale + 1e-11)
    return cuts


class TreeSearch:
    """Totals and counts below every cut and pair of cuts, from which all trees are scored."""

    def __init__(
        self, x: Array, benefit: Array, thresholds: list[Array], depth: int, min_leaf: int
    ) -> None:
        self._thresholds, self._min_leaf = thresholds, min_leaf
        self._benefit = benefit
        self._size = size = max(map(len, thresholds), default=0) + 1
        bins = [np.searchsorted(cuts, x[:, term]) for term, cuts in enumerate(thresholds, start=1)]
        inner = len(bins) if depth == 2 else 1
        # By total or count, root term, inner term, root cut and inner cut.
        below = np.zeros((2, len(bins), inner, size, size))
        for root, root_bins in enumerate(bins):
            for other in range(root if depth == 2 else 0, inner):
                cell = root_bins * size + (bins[other] if depth == 2 else size - 1)
                for table, weights in zip(below, (benefit, None), strict=True):
                    table[root, other] = np.bincount(cell, weights, size * size).reshape(size, size)
                    if depth == 2:
                        table[other, root] = table[root, other].T
        self._below = below.cumsum(axis=3, out=below).cumsum(axis=4, out=below)

    def best(self, price: float = 0.0) -> Tree:
        total = float(self._benefit.sum()) - price * len(self._benefit)
        found = [self._best_under(root, price) for root in range(len(self._thresholds))]
        value, leaves = max(found, key=lambda pair: pair[0], default=(-np.inf, ()))
        if value <= max(total, 0) + 1e-9 * np.abs(self._benefit).sum():
            return Tree((Leaf((), total > 0),))
        return Tree(leaves)

    def best_within(self, budget: float, everyone: Array) -> Tree:
        """Raise the price of treating until the best tree fits the budget among ``everyone``."""
        low, high = 0.0, float(np.abs(self._benefit).max()) + 1e-12
        affordable = Tree((Leaf((), False),))
        for step in range(PRICE_STEPS):
            price = 0.0 if not step else min((low + high) / 2, 2 * low + self._benefit.std() / 4)
            tree = self.best(price)
            if tree.treats(everyone).mean() > budget:
                low = price
            elif not step:
                return tree
            else:
                affordable, high = tree, price
        return affordable

    def _best_under(self, root: int, price: float) -> tuple[float, tuple[Leaf, ...]]:
        totals, counts = self._below[:, root]
        gains = totals - price * counts
        lower = _Side.of(gains, counts, self._min_leaf)
        upper = _Side.of(gains[:, -1:] - gains, counts[:, -1:] - counts, self._min_leaf)
        values = lower.value + upper.value
        cut = int(values.argmax())
        if not np.isfinite(values[cut]):
            return -np.inf, ()
        leaves: list[Leaf] = []
        for above, side in ((False, lower), (True, upper)):
            first = Split(root + 1, float(self._thresholds[root][cut]), above)
            term, inner_cut = divmod(int(side.choice[cut]), self._size)
            part, whole = side.gains[term, cut, inner_cut], side.gains[term, cut, -1]
            if not side.splits[cut]:
                leaves.append(Leaf((first,), bool(whole > 0)))
                continue
            at = float(self._thresholds[term][inner_cut])
            leaves.append(Leaf((first, Split(term + 1, at, False)), bool(part > 0)))
            leaves.append(Leaf((first, Split(term + 1, at, True)), bool(whole - part > 0)))
        return float(values[cut]), tuple(leaves)


@dataclass(frozen=True, eq=False)
class _Side:
    """For each root cut, the best that one side can do, and whether and where it splits again."""

    gains: Array
    value: Array
    choice: Array
    splits: Array

    @classmethod
    def of(cls, gains: Array, counts: Array, min_leaf: int) -> "_Side":
        whole, people = gains[0, :, -1], counts[0, :, -1]
        # A split is worth making only if its halves get different arms.
        split = np.abs(gains - whole[:, None] / 2)
        split[(counts < min_leaf) | (counts > people[:, None] - min_leaf)] = -np.inf
        split = split.swapaxes(0, 1).reshape(len(whole), -1)
        best = split.max(axis=1) + whole / 2
        unsplit = np.where(people >= min_leaf, np.maximum(whole, 0), -np.inf)
        splits = best > unsplit + 1e-12 * np.abs(gains).max()
        return cls(gains, np.where(splits, best, unsplit), split.argmax(axis=1), splits)
