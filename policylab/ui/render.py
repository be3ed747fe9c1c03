"""Drawing a view's blocks on a page."""

import re
from collections.abc import Iterable
from functools import partial

import streamlit as st

from policylab.export.markup import block_html, element
from policylab.export.spreadsheet import csv_bytes
from policylab.views.blocks import Block, Chart, Code, Folded, Forest, OneAtATime, SideBySide, Table
from policylab.views.charts.benefit import forest_chart
from policylab.views.charts.theme import PLOT_CONFIG

SELECTOR_WIDTH = 420  # pixels


def literal(text: object) -> str:
    """Users' text for a widget label or option, where Streamlit would read Markdown."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text)).replace("\n", " ")


def note(text: str, style: str = "pl-note") -> None:
    st.html(element("p", text, style))


def render(blocks: Iterable[Block], key: str) -> None:
    """Draw each block as soon as it is ready. ``key`` must differ between calls on one page."""
    for place, block in enumerate(blocks):
        _draw(block, f"{key}-{place}", key)


def _draw(block: Block, key: str, view: str) -> None:
    match block:
        case Chart(title, figure, caption):
            with st.container(gap="xxsmall"):
                note(title, "pl-title")
                st.plotly_chart(figure, key=f"{view}-{title}", config=PLOT_CONFIG, alt=title)
                if caption:
                    note(caption)
        case SideBySide(blocks):
            row = st.container(key=f"pl-row-{key}")
            for place, column in enumerate(row.columns(len(blocks), gap="medium")):
                with column:
                    _draw(blocks[place], f"{key}-{place}", view)
        case Folded(title, build):
            # Keyed by title, so it stays open when a caveat above it comes or goes.
            fold = st.expander(literal(title), key=f"{view}-{title}", on_change="rerun")
            if fold.open:
                with fold, st.spinner("Working…"):
                    render(build(), f"{view}-{title}")
        case OneAtATime(build=build_option):
            for place, inner in enumerate(build_option(_select(block, key))):
                _draw(inner, f"{key}-{place}", view)
        case Code(text):
            st.code(text, language="python")
        case Table(title=title, data=data):
            with st.container(gap=None, key=f"pl-table-{key}"):
                st.html(block_html(block))
                name = re.sub(r"\W+", "-", title).strip("-").lower() or "table"
                st.download_button(
                    "Download CSV",
                    partial(csv_bytes, data),
                    f"{name}.csv",
                    "text/csv",
                    key=f"pl-csv-{key}",
                    on_click="ignore",
                    type="tertiary",
                )
                if isinstance(block, Forest):
                    _offer_figure(block, key)
        case _:
            st.html(block_html(block))


def _offer_figure(forest: Forest, key: str) -> None:
    label = "As a figure, for a paper"
    fold = st.expander(label, key=f"pl-figure-{key}", on_change="rerun", type="compact")
    if fold.open:
        with fold:
            render([forest_chart(forest)], f"{key}-figure")


def _select(block: OneAtATime, key: str) -> int:
    """The option to show. Selectors with the same label and options share one choice."""
    chosen = st.session_state.setdefault("chosen options", {})
    group, widget = (block.label, *block.options), f"pl-select-{key}"

    def remember() -> None:
        chosen[group] = st.session_state[widget]

    st.session_state[widget] = chosen.get(group, block.options[block.first])
    # A select box shows its options as plain text, and only its label as Markdown.
    option = st.selectbox(
        literal(block.label), block.options, key=widget, on_change=remember, width=SELECTOR_WIDTH
    )
    return block.options.index(option)
