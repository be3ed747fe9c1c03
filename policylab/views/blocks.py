"""The pieces that a view is made of. A page, the report and the terminal each draw them.

A view is a generator of blocks, so a page can show each as soon as it is known. All text in a
block is plain text: whoever draws it does the escaping.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import pandas as pd
from plotly.graph_objects import Figure

from policylab.base.caveats import Caveat


@dataclass(frozen=True)
class Answer:
    """The first sentence of a view, styled by ``kind``, which is a verdict's."""

    text: str
    kind: str
    detail: str = ""


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str
    style: Literal["body", "note", "strong"] = "body"


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Metric:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Metrics:
    items: Sequence[Metric]


@dataclass(frozen=True, eq=False)
class Table:
    """``shown`` holds the text to display, with its index as row headings. ``data`` holds the
    unrounded numbers to download. ``highlight`` marks rows. ``spans`` heads runs of columns,
    as pairs of a heading and a count.
    """

    title: str
    shown: pd.DataFrame
    data: pd.DataFrame
    note: str = ""
    highlight: Sequence[bool] = ()
    spans: Sequence[tuple[str, int]] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Forest(Table):
    """A table whose ``intervals`` are drawn too, before the column at ``drawn_at``.

    A row is an estimate, or else ``is_heading`` for those under it. The axis has ``ticks`` by
    value, and runs from the first to the last. ``sides`` say what each side of 0 favours, and a
    dotted line marks the ``overall`` estimate.
    """

    intervals: pd.DataFrame  # estimate, ci_low and ci_high
    is_heading: Sequence[bool]
    drawn_at: int
    ticks: Mapping[float, str]
    sides: tuple[str, str]
    overall: float
    colour: str


@dataclass(frozen=True, eq=False)
class Chart:
    """A ``person_level`` chart draws individual people, so a report leaves it out unless asked."""

    title: str
    figure: Figure
    note: str = ""
    person_level: bool = False


@dataclass(frozen=True, eq=False)
class SideBySide:
    """Blocks in columns, or one under another where the screen is narrow."""

    blocks: Sequence["Block"]


@dataclass(frozen=True, eq=False)
class Folded:
    """Details that are only computed once they are opened."""

    title: str
    build: Callable[[], Iterable["Block"]]


@dataclass(frozen=True, eq=False)
class OneAtATime:
    """Blocks for each of several ``options``, which ``build`` takes by place.

    A page shows one, starting with the ``first``, and selectors with the same label and options
    move together. The report and the terminal show each in turn, so the blocks name their option.
    They stop after the ``most`` that come first.
    """

    label: str
    options: Sequence[str]
    build: Callable[[int], Iterable["Block"]]
    first: int = 0
    most: int | None = None

    def in_turn(self) -> Iterator["Block"]:
        for place in range(len(self.options))[: self.most]:
            yield from self.build(place)


Block = (
    Answer
    | Heading
    | Text
    | Bullets
    | Code
    | Caveat
    | Metrics
    | Table
    | Chart
    | SideBySide
    | Folded
    | OneAtATime
)


def in_pairs(blocks: Sequence[Block]) -> Iterator[Block]:
    """Two to a row. An odd one out takes a whole row."""
    for start in range(0, len(blocks), 2):
        row = blocks[start : start + 2]
        yield SideBySide(row) if len(row) == 2 else row[0]
