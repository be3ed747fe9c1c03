"""The settings of the Who benefits page."""

from dataclasses import replace

import streamlit as st

from policylab.analysis import BenefitOptions, Results
from policylab.base import limits
from policylab.methods.who_benefits import times_allowed
from policylab.study.study import Study
from policylab.ui import controls
from policylab.ui.carry_over import usable_groupings
from policylab.ui.shell import show_problem
from policylab.ui.state import widget_key


def benefit_controls(results: Results) -> BenefitOptions:
    study, options = results.study, results.analysis.benefit
    with st.container(border=True, gap="xsmall"):
        first, *rest = st.columns([1] if study.sample.is_yes_no else [4, 4, 3], gap="medium")
        with first:
            named = _ask_groupings(study, options.by)
        usable, problems = usable_groupings(named, study)
        for problem in problems:
            show_problem(problem)
        if not rest:
            return BenefitOptions(by=usable)
        with rest[0]:
            measure = _ask_measure(study, options)
        with rest[1]:
            return _ask_level(study, measure, replace(options, by=usable))


def _ask_groupings(study: Study, start: tuple[str, ...]) -> list[str]:
    key = widget_key("benefit-by")
    # A saved condition stays among the options, because a list that changes forgets its choice.
    known = study.roles.history(len(study.roles.stages) - 1)
    offered = st.session_state.setdefault(f"{key}-options", {})
    if key not in st.session_state:
        offered.update(dict.fromkeys([*known, *start]))
    return st.multiselect(
        "Subgroups named beforehand",
        list(offered),
        start,
        key=key,
        max_selections=limits.GROUPINGS,
        accept_new_options=True,
        placeholder="Covariates, or a condition such as age >= 65",
        help="Only those that you chose before seeing the outcomes, as in a protocol. They are "
        "tested as they stand, and all the rest with an allowance for their number.",
    )


def _ask_measure(study: Study, options: BenefitOptions) -> str:
    names = {"mean": "Mean", "tau": "Quantile"}
    if study.sample.censored is not None:
        names["time"] = "Risk by a time"
    start = "tau" if options.tau is not None else "mean" if options.time is None else "time"
    help = "This is for the subgroups. The answer and the curves are always about the mean."
    return controls.choice("Compare subgroups on the", "benefit-measure", names, start, help=help)


def _ask_level(study: Study, measure: str, options: BenefitOptions) -> BenefitOptions:
    if measure == "tau":
        tau = controls.tau_slider("benefit-tau", options.tau or 0.5)
        return replace(options, tau=tau, time=None)
    if measure == "mean":
        return replace(options, tau=None, time=None)
    first, last = times_allowed(study.sample)
    middle = min(max(float(f"{(first + last) / 2:.1g}"), first), last)
    start = middle if options.time is None else float(options.time)
    time = st.number_input("Time", first, last, start, format="%g", key=widget_key("benefit-time"))
    return replace(options, tau=None, time=time)
