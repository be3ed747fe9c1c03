"""Numbers that are not measurements: codes for "no answer", and slips of the keyboard.

Both lie beyond every real value, with a gap between. A long tail has gaps too, so a gap is judged
against the column's own tail.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from policylab.core.arrays import Array
from policylab.core.columns import cells
from policylab.core.errors import listing
from policylab.core.labels import label_text

# The usual codes: 8, 9, 77, 98, 999, 999.9 and the like, their negatives, and -1 to -9.
CODE = re.compile(r"-[1-9]|[89]|-?(9+[6-9]|88+|77+|66+)(\.9+)?")
ALL_NINES = re.compile(r"-?99+(\.9+)?")
FEWEST_IN_PILE = 5  # fewer rows at one value can be the tail of a count
EMPTY_STEPS = 3  # so that 8 is a code on a scale of 1 to 5, but 9 is not on one of 1 to 7

MOST_WILD = 0.05  # a larger share far from the rest is a subgroup, not a slip
LEAST_RATIO = 8.0  # spares a rare count of 6 among 0s and 1s; a slipped decimal point is further
FALSE_ALARMS = 1e-4  # the chance of doubting a column with a Pareto tail, such as Cauchy noise
TAIL_ROWS = (10, 50)  # a tenth of the rows, within these limits, show how heavy the tail is


@dataclass(frozen=True)
class WildValues:
    """A column's distinct wild ``values``, and the ``low`` and ``high`` ends of the others."""

    values: tuple[float, ...]
    low: float
    high: float

    @property
    def below(self) -> float | None:
        """The wild value nearest to the others from below, if there is one."""
        return max((value for value in self.values if value < self.low), default=None)

    @property
    def above(self) -> float | None:
        return min((value for value in self.values if value > self.high), default=None)

    def describe(self, column: pd.Series, numbers: Array) -> str:
        """A sentence that names the column, the values and their rows."""
        rows = np.isin(numbers, self.values)
        values = listing(map(_exact, self.values), most=4, quote=False)
        return (
            f"'{column.name}' is {values} in {cells(column, rows, show_values=False)}, while "
            f"everyone else is between {self.low:,.6g} and {self.high:,.6g}. That looks like a "
            "slip, or a code for a missing value."
        )


def _exact(value: float) -> str:
    return label_text(value) if abs(value) < 1e5 else f"{value:,.12g}"


def find_wild_values(numbers: Array) -> WildValues | None:
    """``numbers`` has NaN where a value is missing."""
    everyone = ordered = np.sort(numbers[~np.isnan(numbers)])
    while len(kept := _without_outliers(_without_codes(ordered))) < len(ordered):
        ordered = kept  # a far value can hide a nearer one
    if len(ordered) == len(everyone):
        return None
    low, high = float(ordered[0]), float(ordered[-1])
    wild = np.unique(everyone[(everyone < low) | (everyone > high)])
    return WildValues(tuple(wild.tolist()), low, high)


def _without_codes(ordered: Array) -> Array:
    """Take any codes off the ends of sorted values."""
    if not len(ordered) or not (_is_code(ordered[0]) or _is_code(ordered[-1])):
        return ordered
    values, counts = np.unique(ordered, return_counts=True)
    if below := _count_codes(values, counts):
        return ordered[ordered >= values[below]]
    if above := _count_codes(values[::-1], counts[::-1]):
        return ordered[ordered <= values[-above - 1]]
    return ordered


def _is_code(value: float) -> bool:
    return bool(CODE.fullmatch(label_text(value)))


def _count_codes(values: Array, counts: Array) -> int:
    """How many of the leading distinct ``values``, which run from one end inwards, are codes."""
    for count in range(1, len(values) - 1):
        if not _is_code(code := values[count - 1]):
            break
        rest, rows = values[count:], counts[:count].sum()
        gap, step = abs(code - rest[0]), np.abs(np.diff(rest[:5])).max()
        is_far = ALL_NINES.fullmatch(label_text(code)) and gap > abs(rest[-1] - rest[0]) / 2
        stands_apart = gap >= EMPTY_STEPS * step
        # -1 sits right beside 0. It is a code in a measurement that is otherwise never negative,
        # or on a scale where it is far commoner than the lowest point.
        is_measurement = len(rest) > 20
        is_heap = len(rest) >= 5 and rows > 3 * counts[count]
        has_wrong_sign = code < 0 <= rest[0] and (is_measurement or is_heap)
        if is_far or (rows >= FEWEST_IN_PILE and (stands_apart or has_wrong_sign)):
            return count
    return 0


def _without_outliers(ordered: Array) -> Array:
    """Take off the k values furthest from the median, if the gap behind them is too wide.

    With L[1] ≥ L[2] ≥ ... the logs of the distances, Hill's estimate of the tail's index from the
    next m is γ = mean(L[k+1], ..., L[k+m]) − L[k+m+1]. In a Pareto tail the first gap, L[1] − L[2],
    is exponential with mean γ, so it exceeds g with chance (1 + g / mγ)^−m. Later gaps, and those
    of lighter tails, are smaller.
    """
    if not len(ordered):
        return ordered
    distance = np.abs(ordered - ordered[len(ordered) // 2])
    logs = np.log(np.sort(distance[distance > 0])[::-1])
    tail = min(max(len(logs) // 10, TAIL_ROWS[0]), TAIL_ROWS[1])
    most = min(max(int(MOST_WILD * len(ordered)), 3), len(logs) - tail - 1)
    if most < 1:
        return ordered
    gaps = logs[:most] - logs[1 : most + 1]
    for count in np.flatnonzero(gaps > np.log(LEAST_RATIO))[::-1] + 1:
        index = logs[count : count + tail].mean() - logs[count + tail]
        if gaps[count - 1] > tail * index * (FALSE_ALARMS ** (-1 / tail) - 1):
            return ordered[distance < np.exp(logs[count - 1] - gaps[count - 1] / 2)]
    return ordered
