"""What one visitor is working on. It lives in their session, so no one else can reach it."""

from dataclasses import replace
from typing import Any

import streamlit as st

from policylab.analysis import Analysis, OpeOptions, OtrOptions, Results, Simulation, Source
from policylab.files.examples import EXAMPLES, load_example
from policylab.simulation.designs import DESIGNS
from policylab.study.digests import data_digest
from policylab.study.study import Study
from policylab.ui.carry_over import carried_over, without_presets

FIRST_DESIGN = "wang4"
FIRST_TAU = 0.25  # where this design's quantile rule parts from its mean rule
FIRST_N = 2000  # enough people to show that rule's gain


def current() -> Results:
    """The visitor's study, settings and results. A first visit starts on a labelled example."""
    if "results" not in st.session_state:
        design = DESIGNS[FIRST_DESIGN]
        simulation = Simulation(design=design.name, dials=design.dials, n=FIRST_N)
        open_simulation(simulation, otr=OtrOptions(tau=FIRST_TAU), ope=OpeOptions(tau=FIRST_TAU))
    return st.session_state["results"]


def open_analysis(study: Study, analysis: Analysis, presets: dict[str, Any] | None = None) -> None:
    """Replace the data and all settings. Build the study first, so that a failure loses nothing.

    ``presets`` are the fields of ``analysis`` that a worked example chose, and not the user.
    """
    st.session_state["presets"] = presets or {}
    st.session_state["results"] = Results(study, analysis)
    discard_unapplied()


def open_simulation(simulation: Simulation, **options: Any) -> None:
    """``options`` are fields of ``Analysis``."""
    study = simulation.dialled.study(simulation.n, simulation.seed)
    source = simulated_source(simulation, study)
    open_analysis(study, Analysis(source=source, roles=study.roles, **options), options)


def open_example(key: str, upload: bytes | None = None, **options: Any) -> None:
    """``options`` are fields of ``Analysis``."""
    study, source = example_data(key, upload)
    open_analysis(study, Analysis(source=source, roles=study.roles, **options), options)


def simulated_source(simulation: Simulation, study: Study) -> Source:
    label = f"Simulated example: {simulation.dialled.title}"
    return Source(label=label, digest=data_digest(study.frame), simulation=simulation)


def example_data(key: str, upload: bytes | None = None) -> tuple[Study, Source]:
    example, frame = EXAMPLES[key], load_example(key, upload)
    source = Source(label=f"Example: {example.title}", digest=data_digest(frame), example=key)
    return Study(frame, **example.roles), source


def switch_data(study: Study, source: Source, **changes: Any) -> None:
    """Replace the data or its roles, keeping those method settings that still apply."""
    before, presets = current(), st.session_state.get("presets", {})
    analysis = before.analysis
    if source.label != analysis.source.label:
        analysis, presets = without_presets(analysis, presets), {}
    kept, losses = carried_over(analysis, before.study, study)
    open_analysis(study, replace(kept, source=source, roles=study.roles, **changes), presets)
    unapplied()["losses"] = losses


def lost_settings() -> list[str]:
    """A sentence for each setting that the last change of data or roles could not keep."""
    return unapplied().get("losses", [])


def update(**changes: Any) -> Results:
    """Change settings (fields of ``Analysis`` other than its roles), keeping the fitted models."""
    results = current()
    analysis = replace(results.analysis, **changes)
    if analysis != results.analysis:
        results = st.session_state["results"] = Results(results.study, analysis)
    return results


def unapplied() -> dict[str, Any]:
    """A place for uploads and edits that are not yet in use. Opening an analysis empties it."""
    current()
    return st.session_state["unapplied"]


def unapplied_notice() -> str:
    """A reminder for other pages that an upload or edit awaits confirmation; empty if none does."""
    return unapplied().get("notice", "")


def discard_unapplied() -> None:
    """Forget uploads and edits that are not in use, and start each widget from its setting."""
    st.session_state["unapplied"] = {}
    restart_widgets()


def restart_widgets() -> None:
    """Start each widget from its setting, after one was changed from elsewhere."""
    st.session_state["revision"] = st.session_state.get("revision", 0) + 1


def widget_key(name: str) -> str:
    """A key for a widget that starts from a setting, and starts again when an analysis opens."""
    current()
    return f"{name}-{st.session_state['revision']}"
