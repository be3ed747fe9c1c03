"""Testing several things at once."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from policylab.base.arrays import Floats


def holm(p_values: Floats) -> Floats:
    """Holm's (1979) step-down adjustment. A test that could not be made, NaN, does not count."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def simes(p_values: Sequence[float] | Floats) -> float:
    """One p-value for m tests of the same null: minⱼ m p₍ⱼ₎ / j (Simes 1986). NaN does not count.

    It is valid for tests that are independent or tend to agree.
    """
    ordered = np.sort(np.asarray(p_values, dtype=float)[np.isfinite(p_values)])
    if not len(ordered):
        return np.nan
    return float((len(ordered) * ordered / np.arange(1, len(ordered) + 1)).min())


def joint_test(estimates: Floats, covariance: Floats, freedom: Floats, units: int) -> float:
    """Hotelling's form of the Wald test that all q ``estimates`` are zero.

    W ν / (q (ν + q − 1)) is F(q, ν), where ν is the harmonic mean of the degrees of ``freedom``,
    and at most units − q.
    """
    count = len(estimates)
    if not 0 < count < units - 1:
        return np.nan
    wald = float(estimates @ np.linalg.pinv(covariance, hermitian=True) @ estimates)
    left = min(units - count, count / float(np.mean(1 / freedom)))
    return float(fdtrc(count, left, max(wald, 0) * left / (count * (left + count - 1))))
