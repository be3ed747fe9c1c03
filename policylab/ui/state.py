"""What one visitor is working on. It lives in their session, so no one else can reach it."""

from dataclasses import replace
from typing import Any

import streamlit as st

from policylab.analysis import Analysis, Results, Simulation, Source
from policylab.core.study import Study, data_digest
from policylab.sources.designs import DESIGNS
from policylab.sources.examples import EXAMPLES, load_example

FIRST_DESIGN = "wang4"


def current() -> Results:
    """The visitor's study, settings and results. A first visit starts on a labelled example."""
    if "results" not in st.session_state:
        design = DESIGNS[FIRST_DESIGN]
        open_simulation(Simulation(design=design.name, dials=design.dials, n=design.n))
    return st.session_state["results"]


def open_analysis(study: Study, analysis: Analysis) -> None:
    """Replace the data and all settings. Build the study first, so that a failure loses nothing."""
    st.session_state["results"] = Results(study, analysis)
    st.session_state["revision"] = st.session_state.get("revision", 0) + 1


def open_simulation(simulation: Simulation, **options: Any) -> None:
    """``options`` are fields of ``Analysis``."""
    design = simulation.dialled
    study = design.study(simulation.n, simulation.seed)
    label = f"Simulated example: {design.title}"
    source = Source(label=label, digest=data_digest(study.frame), simulation=simulation)
    open_analysis(study, Analysis(source=source, roles=study.roles, **options))


def open_example(key: str, upload: bytes | None = None, **options: Any) -> None:
    """``options`` are fields of ``Analysis``."""
    example, frame = EXAMPLES[key], load_example(key, upload)
    study = Study(frame, **example.roles, where=example.where, categorical=example.categorical)
    source = Source(label=f"Example: {example.title}", digest=data_digest(frame), example=key)
    open_analysis(study, Analysis(source=source, roles=study.roles, **options))


def update(**changes: Any) -> Results:
    """Change settings (fields of ``Analysis`` other than its roles), keeping the fitted models."""
    results = current()
    analysis = replace(results.analysis, **changes)
    if analysis != results.analysis:
        results = st.session_state["results"] = Results(results.study, analysis)
    return results


def widget_key(name: str) -> str:
    """A key for a widget that starts from a setting, and starts again when an analysis opens."""
    current()
    return f"{name}-{st.session_state['revision']}"
