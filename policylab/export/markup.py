"""Blocks as HTML, for pages and the report alike. Users' text is escaped here and nowhere else."""

from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from math import isnan

from policylab.base.caveats import Caveat
from policylab.views.blocks import Answer, Bullets, Code, Forest, Heading, Metrics, Table, Text

STYLE = files("policylab.export").joinpath("blocks.css").read_text(encoding="utf-8")
Static = Answer | Heading | Text | Bullets | Code | Caveat | Metrics | Table


def element(tag: str, text: object, classes: str = "") -> str:
    """One element holding plain text; nothing at all if the text is empty."""
    attribute = f' class="{classes}"' if classes else ""
    return f"<{tag}{attribute}>{escape(str(text))}</{tag}>" if text != "" else ""


def block_html(block: Static) -> str:
    match block:
        case Answer(text, kind, detail):
            body = element("p", text, "pl-lead") + element("p", detail)
            return f'<div class="pl-answer pl-{escape(kind)}">{body}</div>'
        case Heading(text):
            return element("h3", text, "pl-heading")
        case Text(text, style):
            return element("p", text, f"pl-{style}")
        case Bullets(items):
            return f'<ul class="pl-list">{"".join(element("li", item) for item in items)}</ul>'
        case Code(text):
            return element("pre", text, "pl-code")
        case Caveat(plain=message, withholds=withholds):
            return element("p", message, "pl-caveat pl-withholds" if withholds else "pl-caveat")
        case Metrics(items):
            cards = (
                element("span", item.label) + element("b", item.value) + element("small", item.note)
                for item in items
            )
            return (
                f'<div class="pl-metrics">{"".join(f"<div>{card}</div>" for card in cards)}</div>'
            )
    return _table(block)


def _table(table: Table) -> str:
    shown = table.shown
    head = _cells("th", [shown.index.name or "", *shown.columns])
    rows = [_cells("th", [name]) + _cells("td", own) for name, *own in shown.itertuples(name=None)]
    classes = [["pl-marked"] if marked else [] for marked in table.highlight or [False] * len(rows)]
    kind = "pl-table"
    if isinstance(table, Forest):
        kind += " pl-forest"
        head.insert(table.drawn_at + 1, _axis(table))
        for row, own, cell, is_heading in zip(
            rows, classes, _bars(table), table.is_heading, strict=True
        ):
            row.insert(table.drawn_at + 1, cell)
            own += ["pl-variable"] if is_heading else []
    spans = "".join(f'<th colspan="{count}">{escape(text)}</th>' for text, count in table.spans)
    above = f'<tr class="pl-spans"><th></th>{spans}</tr>' if spans else ""
    return (
        f'{element("p", table.title, "pl-title")}<div class="{kind}"><table><thead>{above}'
        f"{_row(head, [])}</thead><tbody>{''.join(map(_row, rows, classes))}</tbody></table></div>"
        f"{element('p', table.note, 'pl-note')}"
    )


def _row(cells: list[str], classes: list[str]) -> str:
    start = f'<tr class="{" ".join(classes)}">' if classes else "<tr>"
    return f"{start}{''.join(cells)}</tr>"


def _cells(tag: str, values: Iterable[object]) -> list[str]:
    return [f"<{tag}>{escape(str(value))}</{tag}>" for value in values]


def _across(forest: Forest, value: float) -> float:
    """How far along the axis a value lies, in percent."""
    low, high = min(forest.ticks), max(forest.ticks)
    return round(100 * min(max((value - low) / (high - low), 0), 1), 1)


def _axis(forest: Forest) -> str:
    (left, right), zero = forest.sides, _across(forest, 0)
    # Each label keeps to its own side of zero.
    sides = (
        f'<span style="width:{zero}%">{escape(left and f"← {left}")}</span>'
        f'<span style="width:{100 - zero:g}%">{escape(right and f"{right} →")}</span>'
    )
    ticks = "".join(
        f'<span style="left:{_across(forest, value)}%">{escape(text)}</span>'
        for value, text in forest.ticks.items()
    )
    lines = f'<div class="pl-sides">{sides}</div><div class="pl-ticks">{ticks}</div>'
    return f'<th class="pl-drawn">{lines}</th>'


def _bars(forest: Forest) -> Iterator[str]:
    """Styled elements and not SVG, which a page would strip. A bar that is cut gets an arrow."""

    def mark(kind: str, start: float, end: float | None = None) -> str:
        right = "" if end is None else f";right:{100 - _across(forest, end):g}%"
        return f'<i class="{kind}" style="left:{_across(forest, start)}%{right}"></i>'

    guides = mark("pl-zero", 0) + (
        "" if isnan(forest.overall) else mark("pl-overall", forest.overall)
    )
    for estimate, low, high in forest.intervals.itertuples(index=False):
        cuts = {"pl-cut-low": low < min(forest.ticks), "pl-cut-high": high > max(forest.ticks)}
        bar = " ".join(["pl-bar", *(name for name, is_cut in cuts.items() if is_cut)])
        marks = "" if isnan(estimate) else mark(bar, low, high) + mark("pl-dot", estimate)
        yield f'<td class="pl-drawn"><div style="color:{forest.colour}">{guides}{marks}</div></td>'
