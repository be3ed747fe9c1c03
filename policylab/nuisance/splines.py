"""Smooth curves in single terms."""

from dataclasses import dataclass

import numpy as np

from policylab.base.arrays import Floats, Indices

KNOTS = 7  # with two, a mean that levels off has 1.3 times the error
KNOTS_IF_LARGE, LARGE = 15, 3000  # halves the error at a jump, given the people to place it
ROWS_FOR_KNOTS = 4000  # only bounds time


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
