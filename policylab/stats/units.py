"""The independent units of a sample: its clusters, or else its people."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from policylab.base.arrays import Array
from policylab.base.memo import cached


@dataclass(frozen=True, eq=False)
class Units:
    """The independent units: clusters, numbered from 0 in ``cluster``, or else people."""

    people: int
    cluster: Array | None = None

    @cached
    def count(self) -> int:
        return self.people if self.cluster is None else int(self.cluster.max()) + 1

    @cached
    def sizes(self) -> Array:
        return self.totals(np.ones(self.people))

    def effective_count(self, members: Array) -> Array:
        """(Σ size)² / Σ size², with a unit's size being its ``members`` along the last axis.

        So many units of equal size would be as informative: one large clinic among many small
        ones makes for few.
        """
        sizes = self.totals(members.astype(float))
        return sizes.sum(axis=-1) ** 2 / np.maximum((sizes**2).sum(axis=-1), 1e-300)

    @cached
    def _membership(self) -> sparse.csr_array:
        ones = np.ones(self.people, dtype=np.float32)
        return sparse.csr_array((ones, (self.cluster, np.arange(self.people))))

    def totals(self, values: Array) -> Array:
        """Sum the last axis, which runs over people, within each unit."""
        if self.cluster is None:
            return values
        totals = self._membership @ values.reshape(-1, self.people).T
        return totals.T.reshape(*values.shape[:-1], self.count)

    def z_statistic(self, values: Array) -> float:
        """The total of ``values`` (people,) over its standard error, were their mean zero."""
        totals = self.totals(values)
        return float(totals.sum() / (np.linalg.norm(totals) + 1e-300))

    def spread(self, values: Array) -> Array:
        """Give each person their unit's value along the last axis."""
        return values if self.cluster is None else values[..., self.cluster]

    def take(self, rows: Array) -> "Units":
        if self.cluster is None:
            return Units(len(rows))
        return Units(len(rows), np.unique(self.cluster[rows], return_inverse=True)[1])
