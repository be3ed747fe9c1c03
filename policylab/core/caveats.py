"""Warnings that travel with a result."""

from dataclasses import dataclass
from typing import Literal

Topic = Literal["data", "value", "table"]


@dataclass(frozen=True)
class Caveat:
    """Something about this data that the reader must know.

    ``topic`` says which numbers it belongs beside. If ``withholds`` is set, the data cannot
    support a verdict and none is given. ``policy`` names the one policy that it is about, if any.
    """

    code: str
    message: str
    topic: Topic = "data"
    withholds: bool = False
    policy: str | None = None

    def __str__(self) -> str:
        return self.message
