"""Products of terms and of steps in them, and the search for those that residuals follow.

Treatment decisions follow thresholds, such as "over 65 and diabetic", which no smooth curve fits.
As in the forward pass of MARS (Friedman 1991), a product that is in the model may be extended by
one more factor. Here a factor is a step or a line, and a score test decides.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from policylab.base.arrays import Floats, Mask

# Added to the χ² that chance alone would reach. Each keeps out false products, which add a tenth
# or more to the error where the noise is uneven or heavy-tailed.
PAIR_MARGIN, EXTENSION_MARGIN = 3.0, 4.0
MOST_FACTORS = 3  # with one, a mean that follows thresholds has about twice the error
CUTS = 7  # places tried for a step before the best is moved exactly; more gain nothing
# The first test understates a product that the model partly fits already, so one that reaches this
# share of the hurdle gets the exact test.
SHORTLIST_SHARE = 1 / 3
MOST_PARENTS, MOST_PER_ROUND = 60, 20  # only bound time

# Sets of residuals to test features against. Each is (degrees of freedom, people).
Residuals = Sequence[Floats]


class Factor(NamedTuple):
    """A term itself, whether it is above or below a ``cut``, or its side of that as ±½."""

    term: int
    shape: Literal["line", "above", "below", "side"] = "line"
    cut: float = 0.0

    def of(self, x: Floats) -> Floats | Mask:
        values = x[:, self.term]
        match self.shape:
            case "line":
                return values
            case "above":
                return values > self.cut
            case "below":
                return values <= self.cut
        return (values > self.cut) - np.float32(0.5)


Product = tuple[Factor, ...]  # sorted, so that equal products compare equal


def multiplied(products: Sequence[Product], x: Floats) -> Floats:
    """(products, people)."""
    values = np.ones((len(products), len(x)), dtype=x.dtype)
    for row, product in zip(values, products, strict=True):
        for factor in product:
            row *= factor.of(x)
    return values


def score_test(scores: Floats, variances: Floats) -> Floats:
    """The robust χ² statistic q Σ (Σᵢ rᵢfᵢ)² / Σ Σᵢ rᵢ²fᵢ², over the residuals' q rows.

    ``scores`` has those rows on its first axis, and ``variances`` is summed over them already. As
    in Akaike's criterion, each further degree of freedom pays 2.
    """
    freedom = len(scores)
    return freedom * (scores**2).sum(axis=0) / (variances + 1e-20) - 2 * (freedom - 1)


class ProductSearch:
    """For one training set ``x`` (people, terms), whose first term is the constant.

    ``has_middle`` (terms,) says which terms have three values or more. Every hurdle is multiplied
    by the ``design_effect`` of any clustering.
    """

    def __init__(self, x: Floats, has_middle: Mask, design_effect: float) -> None:
        self._x, self._has_middle, self._design_effect = x, has_middle, design_effect
        ordered = np.sort(x.T)
        cuts = ordered[:, np.arange(1, CUTS + 1) * len(x) // (CUTS + 1)]
        cuts[~has_middle] = ordered[~has_middle, :1]
        is_new = (np.diff(cuts, prepend=-np.inf) > 0) & (cuts < ordered[:, -1:])
        self._step_terms = np.nonzero(is_new)[0]
        self._cuts, self._medians = cuts[is_new], cuts[:, CUTS // 2]
        self._steps = (x.T[self._step_terms] > self._cuts[:, None]).astype(np.float32)

    def pairs(self, residuals: Residuals) -> list[Product]:
        """Products of two terms, or of their sides of the median, though neither matters alone.

        A score statistic must pass 2 log(2 × pairs), which is about the most that chance gives.
        """
        x, slopes = self._x, self._x.shape[1] - 1
        squares, sides = x**2, (x > self._medians) - np.float32(0.5)
        sides[:, ~self._has_middle] = 0
        evidence = np.zeros((2, slopes + 1, slopes + 1))
        for r in residuals:
            weight = (r**2).sum(axis=0)
            of_lines = score_test((x.T * r[:, None]) @ x, (squares.T * weight) @ squares)
            of_sides = score_test((sides.T * r[:, None]) @ sides, weight.sum() / 16)
            evidence = np.maximum(evidence, [of_lines, of_sides])
        evidence[:, 0] = 0
        best, by_sides = np.triu(evidence.max(axis=0), 1), evidence.argmax(axis=0)
        hurdle = 2 * np.log(max(slopes * (slopes - 1), 2)) + PAIR_MARGIN
        found = _highest(best, self._design_effect * hurdle)[:MOST_PER_ROUND]

        def factor(term: int, is_side: bool) -> Factor:
            return Factor(term, "side", float(self._medians[term])) if is_side else Factor(term)

        return [tuple(factor(t, by_sides[i, j]) for t in (i, j)) for i, j in found]

    def extensions(
        self, have: Sequence[Product], residuals: Residuals, features: Callable[[], Floats]
    ) -> list[Product]:
        """Single steps, and products in the model times one more factor, that add clearly to it.

        ``features`` gives the model's own (features, people). The hurdle is 2 log(candidates).
        """
        parents = _parents(have)
        candidates = len(parents) * (len(self._cuts) + self._has_middle.sum())
        hurdle = self._design_effect * (2 * np.log(max(candidates, 1)) + EXTENSION_MARGIN)
        shortlist = self._shortlist(parents, residuals, SHORTLIST_SHARE * hurdle)
        listed = [product for product in dict.fromkeys(shortlist) if product not in have]
        if not listed:
            return []
        chosen = _forward_selection(multiplied(listed, self._x), features(), residuals, hurdle)
        return [listed[place] for place in chosen]

    def _shortlist(
        self, parents: Sequence[Product], residuals: Residuals, least: float
    ) -> Iterator[Product]:
        """The most promising extensions, with at most one cut for each parent and term."""
        x, values = self._x, multiplied(parents, self._x)
        of_steps = np.array([_within(values, r, self._steps, self._steps) for r in residuals])
        steps, seen = of_steps.max(axis=0), set[tuple[int, int]]()
        for parent, step in _highest(steps, least):
            term = int(self._step_terms[step])
            if (parent, term) in seen or len(seen) == MOST_PER_ROUND:
                continue
            seen.add((parent, term))
            cut = float(self._cuts[step])
            if self._has_middle[term]:
                strongest = residuals[of_steps[:, parent, step].argmax()]
                cut = _best_cut(x[:, term], strongest * values[parent])
            yield _times(parents[parent], Factor(term, "above", cut))
            if parents[parent]:
                yield _times(parents[parent], Factor(term, "below", cut))
        if len(parents) > 1:  # the first is the constant, whose lines are the terms themselves
            terms = np.flatnonzero(self._has_middle)
            lines = x.T[terms]
            evidence = np.max([_within(values[1:], r, lines, lines**2) for r in residuals], axis=0)
            for parent, line in _highest(evidence, least)[:MOST_PER_ROUND]:
                yield _times(parents[parent + 1], Factor(int(terms[line])))


def _parents(have: Sequence[Product]) -> list[Product]:
    """The constant and, newest first, each product, its parts and a lone step's other side."""
    parents: list[Product] = [()]
    for product in reversed(have):
        parents += [product[:place] + product[place + 1 :] for place in range(len(product))]
        if len(product) < MOST_FACTORS:
            parents.append(product)
        if len(product) == 1 < MOST_FACTORS:
            parents.append((product[0]._replace(shape="below"),))
    return list(dict.fromkeys(parents))[:MOST_PARENTS]


def _times(parent: Product, factor: Factor) -> Product:
    return tuple(sorted((*parent, factor)))


def _highest(evidence: Floats, least: float) -> list[list[int]]:
    """The places where a matrix passes ``least``, highest first."""
    places = np.argwhere(evidence > least)
    return places[np.argsort(-evidence[tuple(places.T)])].tolist()


def _within(parents: Floats, r: Floats, factors: Floats, squares: Floats) -> Floats:
    """(parents, factors): the score test of p (f − f̄), where f̄ is f's mean weighted by r²p²."""
    weighted, weights = r[:, None] * parents, (r**2).sum(axis=0) * parents**2
    total = weights.sum(axis=1, keepdims=True) + 1e-20
    mean = weights @ factors.T / total
    mean_square = mean if squares is factors else weights @ squares.T / total
    scores = weighted @ factors.T - mean * weighted.sum(axis=2, keepdims=True)
    return score_test(scores, total * (mean_square - mean**2 + 1e-4))


def _best_cut(values: Floats, residuals: Floats) -> float:
    """Where the running total of ``residuals`` (rows, people) strays furthest, for its variance."""
    order = np.argsort(values)
    ordered, r = values[order], residuals[:, order].astype(float)
    below, variance = r.cumsum(axis=1), (r**2).sum(axis=0).cumsum()
    share = variance / variance[-1]
    evidence = ((below - share * below[:, -1:]) ** 2).sum(axis=0) / (share * (1 - share) + 1e-4)
    place = np.where(np.diff(ordered) > 0, evidence[:-1], -1).argmax()
    return float(ordered[place] + ordered[place + 1]) / 2


def _forward_selection(
    candidates: Floats, features: Floats, residuals: Residuals, hurdle: float
) -> list[int]:
    """The candidates that pass ``hurdle`` in turn, each given the features and those before it.

    The test is of f − f̂, where f̂ is the least-squares fit of candidate f on the features. Taking
    one is a step of Gaussian elimination on the others' scores u and covariances V.
    """
    gram = features @ features.T + 1e-3 * np.eye(len(features))
    new = candidates - np.linalg.solve(gram, features @ candidates.T).T @ features
    # Without this floor, what rounding leaves of a candidate that is in the model could pass.
    floor = np.diag(1e-3 * (candidates**2).mean(axis=1))
    weights = [(r**2).sum(axis=0) for r in residuals]
    scores = [r @ new.T for r in residuals]
    covariances = [(new * w) @ new.T + (floor + 1e-20) * (w.sum() + 1e-20) for w in weights]
    chosen: list[int] = []
    while len(chosen) < MOST_PER_ROUND:
        pairs = list(zip(scores, covariances, strict=True))
        evidence = np.max([score_test(u, np.diag(v)) for u, v in pairs], axis=0)
        evidence[chosen] = 0
        if evidence[best := int(evidence.argmax())] < hurdle:
            break
        chosen.append(best)
        for u, v in pairs:
            slope = v[best] / v[best, best]
            u -= np.outer(u[:, best], slope)
            v -= np.outer(v[best], slope)
    return chosen
