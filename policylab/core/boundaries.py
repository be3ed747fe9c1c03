"""The shapes a rule can take. Each reads a matrix of standardised terms, intercept first."""

from dataclasses import dataclass

import numpy as np

from policylab.core.arrays import Array


@dataclass(frozen=True)
class Linear:
    """Treat where the weighted sum of the terms is positive."""

    coefficients: tuple[float, ...]

    @classmethod
    def of(cls, coefficients: Array) -> "Linear":
        return cls(tuple(coefficients.tolist()))

    def treats(self, terms: Array) -> Array:
        return terms @ np.array(self.coefficients) > 0


@dataclass(frozen=True)
class Split:
    """One side of a threshold on the term in column ``term``."""

    term: int
    threshold: float
    above: bool


@dataclass(frozen=True)
class Leaf:
    splits: tuple[Split, ...]
    treat: bool

    def holds(self, terms: Array) -> Array:
        inside = np.ones(len(terms), dtype=bool)
        for split in self.splits:
            inside &= (terms[:, split.term] > split.threshold) == split.above
        return inside


@dataclass(frozen=True)
class Tree:
    """Leaves that divide everyone between them, each with its own recommendation."""

    leaves: tuple[Leaf, ...]

    def treats(self, terms: Array) -> Array:
        treated = np.zeros(len(terms), dtype=bool)
        for leaf in self.leaves:
            if leaf.treat:
                treated |= leaf.holds(terms)
        return treated


Boundary = Linear | Tree


def agreement(boundary: Boundary, resampled: tuple[Boundary, ...], terms: Array) -> Array:
    """For each person, the share of resampled rules that make the same recommendation."""
    treated = np.zeros(len(terms))
    for start in range(0, len(terms), 4096):  # in pieces that stay in cache
        piece = terms[start : start + 4096]
        treated[start : start + 4096] = np.mean(
            [other.treats(piece) for other in resampled], axis=0
        )
    return np.where(boundary.treats(terms), treated, 1 - treated)
