"""Stated limits on input. Each is checked before the memory is spent."""

from numbers import Integral

from policylab.base.errors import InputError

FILE_BYTES = 500 * 2**20
UNPACKED_BYTES = 2**30
ROWS = 2_000_000
COLUMNS = 5_000
TERMS = 300
CATEGORY_LEVELS = 100
STAGES = 6
ARMS = 12
FOLDS = 20
COEFFICIENTS = 600  # terms times the arms that are compared with the reference
POLICY_CASES = 30
GROUPINGS = 30  # named beforehand
RESAMPLES = 20_000
REPLICATIONS = 100_000
CONDITION_LENGTH = 2_000
CONDITION_DEPTH = 20
FEWEST_ROWS = 20
FEWEST_PER_ARM = 5
FEWEST_CLUSTERS = 8
FEWEST_EFFECTIVE_CLUSTERS = 4  # in an arm; below this, one cluster is most of it
FEWEST_PER_LEVEL = 5


def require_count(name: str, value: object, least: int, most: int) -> None:
    """Refuse a setting that is not a whole number within its range."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        raise InputError(f"{name} is {value!r}. Give a whole number from {least:,} to {most:,}.")
