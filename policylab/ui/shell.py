"""The frame around every page: its title, the links, and what happens when something fails."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from policylab.base.caveats import Caveat
from policylab.base.errors import InputError
from policylab.export.markup import STYLE, block_html, element
from policylab.ui import state
from policylab.ui.render import note
from policylab.views.text.context import context_line

PAGES = {
    "Home": "app.py",
    "Data": "pages/1_Data.py",
    "Who benefits": "pages/1_Who_benefits.py",
    "Entropy learning": "pages/2_Entropy_learning.py",
    "Quantile OTR": "pages/3_Quantile_OTR.py",
    "Quantile OPE": "pages/4_Quantile_OPE.py",
    "Apply a rule": "pages/5_Apply_a_rule.py",
    "Simulation lab": "pages/6_Simulation_lab.py",
    "Report": "pages/7_Report.py",
}
SIDEBAR_WIDTH = 210
PAGE_STYLE = """
[data-testid="stMainBlockContainer"] { max-width: 1240px; padding: 2.6rem 2.2rem 4rem; }
[data-testid="stHeader"] { background: transparent; pointer-events: none; }
[data-testid="stHeader"] button { pointer-events: auto; }
[data-testid="stHeader"] [data-testid="stToolbar"] { pointer-events: none; }
[data-testid="stSidebarUserContent"] [data-testid="stVerticalBlock"] { gap: .35rem; }
[data-testid="stHeading"] h1 { padding: 0; }
[data-testid="stHeading"] [data-testid="stMarkdownContainer"]:has(h1) { margin-bottom: 0; }
[class*="st-key-pl-table"] { position: relative; }
[class*="st-key-pl-table"] .pl-title { padding-right: 7rem; }
[class*="st-key-pl-csv"] { position: absolute; top: 0; right: 0; opacity: .75; }
[class*="st-key-pl-csv"] button { min-height: 0; }
@media (max-width: 1000px) {
    [data-testid="stMainBlockContainer"] { padding-inline: 1.2rem; }
    [data-testid="stColumn"] { min-width: 11rem; }
    [class*="st-key-pl-row"] [data-testid="stColumn"] { min-width: 22rem; }
}
.pl-purpose { padding-bottom: .2rem; }
.pl-brand { font-size: 1.4rem; font-weight: 700; margin: 0 0 .6rem .5rem; }
"""


@contextmanager
def page(title: str, shows_data: bool = True, purpose: str = "") -> Iterator[None]:
    """Wrap a page's body. With ``shows_data``, the data in use is named under the title."""
    st.set_page_config(
        page_title=f"{title} · policylab", layout="wide", initial_sidebar_state=SIDEBAR_WIDTH
    )
    st.html(f"<style>{STYLE}{PAGE_STYLE}</style>")
    with st.sidebar:
        note("policylab", "pl-brand")
        for name, path in PAGES.items():
            st.page_link(path, label=name)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        st.title("policylab" if title == "Home" else title, anchor=False, width="content")
        if purpose:
            st.html(element("p", purpose, "pl-note pl-purpose"), width="content")
    if shows_data:
        with guarded():
            show_context(remind=title != "Data")
    with guarded():
        yield


def show_context(remind: bool = True) -> None:
    """Name the data in use and, with ``remind``, anything that awaits confirmation."""
    note(context_line(state.current()), "pl-note pl-context")
    if remind and (notice := state.unapplied_notice()):
        show_problem(notice, "pl-unapplied")


@contextmanager
def guarded() -> Iterator[None]:
    """Show a failure in place as a message. The rest of the page carries on."""
    try:
        yield
    except InputError as error:
        show_problem(str(error))
    except Exception:
        logging.getLogger("policylab").exception("A page failed")
        show_problem(
            "This could not be computed, which is a fault in policylab. Your data and settings "
            "are unchanged. The terminal that runs the dashboard has the details.",
            "pl-fault",
        )


def show_problem(message: str, kind: str = "pl-problem") -> None:
    notice = block_html(Caveat("problem", message, withholds=True))
    st.html(f'<div class="{kind}" role="alert">{notice}</div>')
