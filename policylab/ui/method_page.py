"""What every method's page does once its settings are read."""

from collections.abc import Iterable
from dataclasses import replace

import streamlit as st

from policylab.analysis import OtrOptions, Results
from policylab.export.script import Method, python_script
from policylab.methods.rule_fit import RuleFit
from policylab.ui import state
from policylab.ui.questions import offer_replies
from policylab.ui.render import note, render
from policylab.ui.saved import save_rule_button
from policylab.ui.shell import PAGES
from policylab.views.blocks import Block, Code, Folded
from policylab.views.text.forms import better_form_words, quick_better_form


def show_method(results: Results, method: Method, view: Iterable[Block]) -> None:
    """Draw the view as it is computed, then the ways to take it further."""
    result = getattr(results, method)
    with st.spinner("Fitting the models and checking them on held-out people…", show_time=True):
        answer = next(blocks := iter(view))
        render([answer], f"{method}-answer")
        offer_replies(result.questions, is_asked=True)
        under_answer = st.container()
        render(blocks, method)
    script = Folded(
        "Python script for these numbers", lambda: [Code(python_script(results, method))]
    )
    render([script], f"{method}-script")
    with st.container(horizontal=True, vertical_alignment="center"):
        if isinstance(result, RuleFit):
            save_rule_button(lambda: result.rule, result.settings.objective, f"{method}-rule")
        if method == "benefit":
            st.page_link(PAGES["Entropy learning"], label="Would a rule do better? →")
        else:
            st.page_link(
                PAGES["Simulation lab"],
                label="Test this method against a known truth in the simulation lab →",
                query_params={"estimator": lab_estimator(results, method)},
            )
    if isinstance(result, RuleFit):  # last, so that the rest of the page does not wait for it
        with under_answer:
            _offer_better_form(result, results, method)


def _offer_better_form(fit: RuleFit, results: Results, method: Method) -> None:
    if (better := quick_better_form(fit)) is None:
        return
    settings = better.settings
    with st.container(horizontal=True, vertical_alignment="center"):
        note(better_form_words(fit, better), "pl-strong")
        label = "Use the tree" if settings.form == "tree" else "Use the linear rule"
        if not st.button(label, type="primary"):
            return
    options = replace(results.analysis.otr, method="default", form=settings.form)
    if method == "entropy":  # the rule that was compared has no budget or cost
        options = OtrOptions(objective="mean", tau=options.tau, form=settings.form)
    state.update(otr=options)
    state.restart_widgets()
    st.switch_page(PAGES["Quantile OTR"])


def lab_estimator(results: Results, method: Method) -> str:
    """The lab's name for the method as it is set on the page."""
    analysis = results.analysis
    if method == "entropy":
        return f"entropy-{analysis.entropy.method}"
    if method == "ope":
        return f"ope-{analysis.ope.estimator}"
    if results.otr_is_for_mean:
        return "mean-otr"
    return "quantile-otr-published" if analysis.otr.method == "published" else "quantile-otr"
