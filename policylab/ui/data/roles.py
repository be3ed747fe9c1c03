"""The form in which the user confirms what each column is for."""

from dataclasses import replace
from typing import Literal

import streamlit as st

from policylab.base import limits
from policylab.base.errors import listing
from policylab.columns.labels import Label, among_labels, spelling
from policylab.study.study import Study
from policylab.ui import state
from policylab.ui.data import options
from policylab.ui.data.drafts import Draft
from policylab.ui.data.form import Form, worded
from policylab.ui.data.stages import ask_stage, explain_covariates
from policylab.ui.render import note
from policylab.ui.shell import PAGES, guarded

WARNING = "pl-caveat pl-withholds"


def ask_roles(form: Form) -> None:
    """Draw the form. Nothing that it holds reaches an analysis until it is confirmed."""
    main, advice = st.container(), st.container(gap="xsmall")
    has_event = form.start.event is not None
    with st.expander(
        "More: filter, clusters, survival, categories, models", form.is_new and has_event
    ):
        rows, survival, terms, codes, models = (st.container() for _ in range(5))
    # Asked first, since these codes are no arm and no outcome.
    with codes:
        draft = Draft(missing_codes=options.ask_missing_codes(form))
    with main:
        draft = _ask_stages(form, *_ask_outcome(form, draft))
    with rows:
        draft = options.ask_rows(form, draft)
    with survival:
        draft = options.ask_survival(form, draft)
    with codes:
        draft = options.ask_replies(form, draft)
    with terms:
        draft = options.ask_terms(form, draft)
    with models:
        draft, seed = options.ask_models(form, draft, state.current().analysis.seed)
    with advice:
        explain_covariates(form, draft)
        _warn_of_repeated_ids(form, draft)
        if summary := options.in_use(draft):
            note(summary, "pl-caveat")
    form.answers = draft
    _offer_confirmation(form, draft, seed)


def _ask_outcome(form: Form, draft: Draft) -> tuple[Draft, int]:
    """The draft with its outcome, and the number of stages."""
    start, boxes = form.start, st.columns(3)
    with boxes[0]:
        outcome = form.column("Outcome", start.outcome)
    if outcome is not None:
        labels = form.labels(outcome, draft.missing_codes)
        # A direction belongs to its outcome, so another outcome is asked about afresh.
        before = start if outcome == start.outcome else Draft()
        is_coded = set(map(spelling, labels)) == {"0", "1"}
        with boxes[1]:
            if len(labels) == 2 and (not is_coded or before.good_outcome is not None):
                good, higher = _ask_good_label(form, outcome, labels, before)
            else:
                words = ("1 is good", "0 is good") if is_coded else ("Higher", "Lower")
                directions = dict(zip((True, False), words, strict=True))
                # Beside a good label, the direction only said which label to count.
                higher = before.higher_is_better if before.good_outcome is None else None
                good, higher = None, form.either("Which is better?", directions, higher, outcome)
        draft = replace(draft, outcome=outcome, good_outcome=good, higher_is_better=higher)
    count = boxes[2].number_input(
        "Decisions in sequence",
        1,
        limits.STAGES,
        len(start.stages),
        help="More than one if people were treated in stages, with a column for each treatment.",
        **form.kept("stages"),
    )
    return draft, count


def _ask_good_label(
    form: Form, outcome: str, labels: list[Label], before: Draft
) -> tuple[Label | None, bool | None]:
    """The good label, and whether results count that label or the other."""
    start = next(iter(among_labels([before.good_outcome], labels)), None)
    is_number = form.frame[outcome].dtype.kind in "iuf"
    if is_number and before.good_outcome is None and before.higher_is_better is not None:
        start = labels[before.higher_is_better]
    good = form.either("Which is good?", worded(labels), start, outcome)
    if good is None:
        return None, None
    if good == start:
        return before.good_outcome, before.higher_is_better
    # The rarer label is the event whose risk, or chance, people quote.
    commonest = form.frame[outcome].value_counts().index
    return good, among_labels(commonest, labels)[0] != good


def _ask_stages(form: Form, draft: Draft, count: int) -> Draft:
    stages = []
    for index in range(count):
        with st.container(border=count > 1, key=f"stage-{index + 1}"):
            if count > 1:
                note(f"Stage {index + 1}", "pl-strong")
            stages.append(ask_stage(form, index, draft.missing_codes, count > 1))
    return replace(draft, stages=tuple(stages))


def _warn_of_repeated_ids(form: Form, draft: Draft) -> None:
    """Before an upload is confirmed. Afterwards the study itself asks, if its rows are related."""
    name = form.suggestion(draft.stages[0].treatment, draft.outcome).repeated_id
    if name is None or not form.is_new or draft.cluster or draft.where:
        return
    ids = form.frame[name].dropna()
    note(
        f"'{name}' repeats: {len(ids):,} rows share {ids.nunique():,} values. If rows are "
        "of the same person, counting them separately overstates the certainty. Under More, "
        f"keep one row each with a filter (one visit, say), or make '{name}' the cluster.",
        WARNING,
    )


def _offer_confirmation(form: Form, draft: Draft, seed: int) -> None:
    results = state.current()
    is_waiting = form.is_new or draft != form.start or seed != results.analysis.seed
    # A refusal takes the place of the status, above the button, where it cannot be off screen.
    status = st.empty()
    with status:
        _say_what_waits(form, draft, is_waiting)
    with st.container(horizontal=True):
        # Never disabled, since text that is still being typed only arrives with the click.
        style: Literal["primary", "secondary"] = "primary" if is_waiting else "secondary"
        confirmed = st.button("Confirm roles", "confirm-roles", type=style)
        if is_waiting:
            undo = "Discard this file" if form.is_new else "Undo changes"
            st.button(undo, on_click=state.discard_unapplied)
        elif st.button("Next: who benefits? →", type="primary"):
            st.switch_page(PAGES["Who benefits"])
    if confirmed:
        with status.container(), guarded():
            roles = draft.roles()
            if not form.is_new and draft.stages == form.start.stages:
                roles = replace(roles, stages=results.study.roles.stages)
            state.switch_data(Study.from_roles(form.frame, roles), form.source, seed=seed)
            st.rerun()


def _say_what_waits(form: Form, draft: Draft, is_waiting: bool) -> None:
    what = f"'{form.source.label}' is" if form.is_new else "Your changes to the roles are"
    reminder = f"{what} not in use until you confirm on the Data page."
    state.unapplied()["notice"] = reminder if is_waiting else ""
    questions = listing(draft.open_questions(), most=12, quote=False)
    if not is_waiting:
        note("These roles are in use on every page.")
    elif questions:
        note(f"Not applied yet. Still to choose: {questions}.", WARNING)
    else:
        note("Not applied yet. Confirm to use these roles.", WARNING)
