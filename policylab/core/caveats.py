"""Warnings that travel with a result."""

from dataclasses import dataclass
from typing import Literal

Topic = Literal["data", "value", "table"]


@dataclass(frozen=True)
class Caveat:
    """Something about this data that the reader must know.

    ``topic`` says which numbers it belongs beside. If ``withholds`` is set, the data cannot
    support a verdict and none is given.
    """

    code: str
    message: str
    topic: Topic = "data"
    withholds: bool = False

    def __str__(self) -> str:
        return self.message
