"""From a frame and its roles to arrays, accounting for every row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from policylab.core import limits
from policylab.core.arms import CONTROL, NO_DECISION, OTHER_ARM, TREATED, Arms, find_arms
from policylab.core.arrays import Array
from policylab.core.attrition import left_before
from policylab.core.caveats import Caveat
from policylab.core.columns import cells, read_labels, read_numbers, require_columns, widened
from policylab.core.conditions import parse_condition, quote_column
from policylab.core.dependence import dependence_question
from policylab.core.errors import InputError, listing
from policylab.core.labels import case_twins, label_text
from policylab.core.outcome import add_rewards, read_outcome
from policylab.core.questions import Question
from policylab.core.roles import Label, Roles, Stage
from policylab.core.sample import Decision, Sample, Units
from policylab.core.survival import EventCoding, cut_at_horizon, read_events
from policylab.core.terms import encode

UNEVEN_FILTER = (
    1e-4  # the p-value at which a filter keeps more of one randomised arm than chance would
)


class FlowStep(NamedTuple):
    """One step from the rows read to the rows analysed."""

    step: str
    removed: int
    remaining: int


@dataclass(frozen=True, eq=False)
class Prepared:
    sample: Sample
    rows: Array  # the analysed rows' positions in the frame
    flow: tuple[FlowStep, ...]
    caveats: tuple[Caveat, ...]
    questions: tuple[Question, ...]
    counted_outcome: Label | None
    event_coding: EventCoding | None


def prepare(frame: pd.DataFrame, roles: Roles) -> Prepared:
    named = [*roles.columns, *roles.categorical, *roles.missing_codes, *roles.real_values]
    require_columns(frame, named)
    if len(frame) > limits.ROWS:
        raise InputError(f"The data has {len(frame):,} rows. Keep at most {limits.ROWS:,}.")
    caveats: list[Caveat] = []
    frame, first_arms, flow = _select_rows(frame.reset_index(drop=True), roles, caveats)
    arms = [first_arms, *(_find_arms(frame, stage, roles) for stage in roles.stages[1:])]
    received = [_read_arm(frame, pair, roles) for pair in arms]
    for pair, arm in zip(arms, received, strict=True):
        _check_arms(frame, pair, arm)
        caveats += _pooled_by_case(frame[pair.treatment], pair)

    questions: list[Question] = []
    decided = [arm != NO_DECISION for arm in received]
    outcome, counted = read_outcome(frame, roles, questions)
    outcome, earned = add_rewards(frame, roles, outcome, decided, questions)
    censored, horizon, coding = None, np.inf, None
    if roles.event is not None:
        had_event, coding = read_events(frame, roles, outcome, questions)
        treated = received[0] == TREATED
        outcome, censored, horizon = cut_at_horizon(frame, roles, outcome, had_event, treated)
    _check_outcome(outcome, roles, arms, received)

    stages = []
    for index, (pair, arm) in enumerate(zip(arms, received, strict=True)):
        gone = left_before(frame, roles, index, decided, np.isnan(outcome), questions)
        stages.append(_decision(frame, roles, index, pair, arm, earned[index], gone, caveats))
    sample = Sample(
        outcome=outcome,
        higher_is_better=bool(roles.higher_is_better),
        stages=tuple(stages),
        units=_units(frame, roles),
        censored=censored,
        horizon=horizon,
    )
    if question := dependence_question(frame, roles, sample):
        questions.append(question)
    notes = tuple(dict.fromkeys([*(question.caveat for question in questions), *caveats]))
    return Prepared(sample, frame.index.to_numpy(), flow, notes, tuple(questions), counted, coding)


def without_missing_codes(
    frame: pd.DataFrame, names: tuple[str, ...], roles: Roles
) -> pd.DataFrame:
    """The columns ``names`` as a written condition should see them."""
    view = frame[list(names)]
    for name in set(names) & set(roles.missing_codes):
        codes, labels = read_labels(frame[name], roles.missing_codes[name])
        cleaned = widened(frame[name]).where(codes >= 0)
        numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce")
        view[name] = pd.to_numeric(cleaned.astype(object)) if numbers.notna().all() else cleaned
    return view


def _select_rows(
    frame: pd.DataFrame, roles: Roles, caveats: list[Caveat]
) -> tuple[pd.DataFrame, Arms, tuple[FlowStep, ...]]:
    everyone, flow = frame, [FlowStep("Rows read", 0, len(frame))]

    def keep(rows: pd.DataFrame, wanted: Array, reason: str) -> pd.DataFrame:
        if wanted.all():
            return rows
        flow.append(FlowStep(reason, int((~wanted).sum()), int(wanted.sum())))
        return rows[wanted]

    if roles.where is not None:
        condition = parse_condition(roles.where, map(str, frame.columns))
        holds = condition.evaluate(without_missing_codes(frame, condition.columns, roles))
        known = holds.notna().to_numpy()
        frame = keep(frame, known, "A value that the filter needs is missing")
        frame = keep(frame, holds[known].to_numpy(bool), f"Outside the filter {roles.where}")
    _check_rows(flow)
    arms = _find_arms(frame, roles.stages[0], roles)
    arm = _read_arm(frame, arms, roles)
    frame = keep(frame, arm != NO_DECISION, f"No value for {arms.treatment}")
    frame = keep(frame, arm[arm != NO_DECISION] != OTHER_ARM, "In an arm that is not compared")
    _check_rows(flow)
    if roles.where is not None:
        caveats += _filter_caveats(everyone, frame, condition.columns, arms, roles)
    if untreated := int((arm == NO_DECISION).sum()):
        message = f"{untreated:,} rows have no value for '{arms.treatment}' and are left out."
        caveats.append(Caveat("missing-treatment", message))
    return frame, arms, (*flow, FlowStep("Rows analysed", 0, len(frame)))


def _filter_caveats(
    everyone: pd.DataFrame, kept: pd.DataFrame, used: tuple[str, ...], arms: Arms, roles: Roles
) -> Iterator[Caveat]:
    """A filter on anything that follows from the treatment, by its role or by what it keeps."""
    stage = roles.stages[0]
    undoes = (
        "Choosing people by what happened to them undoes any randomisation, so differences between "
        "the arms are not effects of treatment. Remove the filter to get a verdict."
    )
    if later := [n for n in used if n in roles.known_only_later(0) - {stage.treatment}]:
        message = f"The row filter uses {listing(later)}, which comes after treatment. {undoes}"
        yield Caveat("filter-uses-outcome", message, "value", withholds=True)
        return
    unknown = [name for name in used if name not in roles.history(0)]
    is_trial = stage.randomized or isinstance(stage.propensity, float)
    if not is_trial or not unknown or stage.treatment in used or roles.cluster:
        return
    read, left = (
        np.array([(_read_arm(rows, arms, roles) == arm).sum() for arm in (TREATED, CONTROL)])
        for rows in (everyone, kept)
    )
    shares, pooled = left / np.maximum(read, 1), left.sum() / read.sum()
    variance = pooled * (1 - pooled) * (1 / np.maximum(read, 1)).sum()
    if variance and chdtrc(1, (shares[0] - shares[1]) ** 2 / variance) < UNEVEN_FILTER:
        message = (
            f"The row filter keeps {shares[0]:.0%} of {arms.name(True)} but {shares[1]:.0%} of "
            f"{arms.name(False)}, so it seems to use something that follows from the treatment. "
            f"{undoes} If {listing(unknown)} was known beforehand, add it to the covariates."
        )
        yield Caveat("filter-uses-outcome", message, "value", withholds=True)


def _pooled_by_case(column: pd.Series, arms: Arms) -> Iterator[Caveat]:
    named = set(map(label_text, (*arms.treated, *arms.control)))
    for twins in case_twins([label_text(label) for label in read_labels(column)[1]]):
        if not named.issuperset(twins):
            message = (
                f"In '{arms.treatment}', {listing(twins)} differ only in case and count as one "
                "arm. If they are two arms, name both, or leave one out with a filter."
            )
            yield Caveat("labels-differ-in-case", message)


def _check_rows(flow: list[FlowStep]) -> None:
    left = flow[-1].remaining
    if left < limits.FEWEST_ROWS:
        remedy = "Widen the filter or the arms compared" if len(flow) > 1 else "Use more data"
        raise InputError(
            f"Only {left:,} of {flow[0].remaining:,} rows can be analysed, and comparing "
            f"treatments needs at least {limits.FEWEST_ROWS}. {remedy}."
        )


def _find_arms(frame: pd.DataFrame, stage: Stage, roles: Roles) -> Arms:
    missing = tuple(roles.missing_codes.get(stage.treatment, ()))
    return find_arms(frame[stage.treatment], stage, missing)


def _read_arm(frame: pd.DataFrame, arms: Arms, roles: Roles) -> Array:
    return arms.read(frame[arms.treatment], tuple(roles.missing_codes.get(arms.treatment, ())))


def _check_arms(frame: pd.DataFrame, arms: Arms, arm: Array) -> None:
    if (other := arm == OTHER_ARM).any():
        # Leaving these people out would select on something that the first treatment affects.
        raise InputError(
            f"'{arms.treatment}' is neither arm in {cells(frame[arms.treatment], other)}. At a "
            "later stage, count every label as treated or control, or mark it as missing if it "
            "means that there was no decision."
        )


def _check_outcome(outcome: Array, roles: Roles, arms: list[Arms], received: list[Array]) -> None:
    seen = ~np.isnan(outcome)
    for pair, arm in zip(arms, received, strict=True):
        for code in (TREATED, CONTROL):
            if (count := int((seen & (arm == code)).sum())) < limits.FEWEST_PER_ARM:
                raise InputError(
                    f"Only {count} people in the arm '{pair.name(code == TREATED)}' have a value "
                    f"for '{roles.outcome}', and each arm needs at least {limits.FEWEST_PER_ARM}. "
                    "Check the outcome column, or pool arms."
                )
    if np.ptp(outcome[seen]) <= 1e-12 * np.abs(outcome[seen]).max() + 1e-15:
        remedy = "Choose another outcome"
        if not seen.all():
            remedy = "If an empty cell means no, as with a tick box, fill those cells with 0"
        raise InputError(
            f"The outcome '{roles.outcome}' is the same for everyone who has one, so no treatment "
            f"can be better than another. {remedy}."
        )


def _decision(
    frame: pd.DataFrame,
    roles: Roles,
    index: int,
    arms: Arms,
    arm: Array,
    earned: Array,
    gone: Array,
    caveats: list[Caveat],
) -> Decision:
    stage, decided = roles.stages[index], arm != NO_DECISION
    history_encoding, history, known, notes = encode(frame, roles.history(index), roles)
    encoding, terms = history_encoding, history
    if not decided.all():
        # Covariates of a decision that someone never faced are absent, not missing.
        encoding, own_rows, _, notes = encode(frame[decided], stage.rule_columns, roles)
        terms = np.zeros((len(frame), own_rows.shape[1]))
        terms[decided] = own_rows
    elif stage.rule_columns != roles.history(index):
        encoding, terms, _, more = encode(frame, stage.rule_columns, roles)
        notes += more
    if index and not decided.all():
        notes = [replace(note, message=f"At stage {index + 1}: {note.message}") for note in notes]
    caveats += notes
    return Decision(
        arms=arms,
        arm=arm,
        stated_propensity=_stated_propensity(frame, stage, arm),
        randomized=stage.randomized and stage.propensity is None,
        encoding=encoding,
        terms=terms,
        history_encoding=history_encoding,
        history=history,
        covariates=known,
        earned=earned,
        left_before=gone,
    )


def _stated_propensity(frame: pd.DataFrame, stage: Stage, arm: Array) -> Array | None:
    if not isinstance(stage.propensity, str):
        return None if stage.propensity is None else np.full(len(frame), stage.propensity)
    column, decided = frame[stage.propensity], arm != NO_DECISION
    chance = np.where(decided, read_numbers(column), 0.5)
    if (invalid := ~((chance >= 0) & (chance <= 1))).any():
        raise InputError(
            f"The probability of treatment '{column.name}' is missing or outside 0 to 1 in "
            f"{cells(column, invalid)}. Give everyone a probability (0.5, not 50), or have it "
            "estimated."
        )
    if (impossible := np.where(arm == TREATED, chance, 1 - chance) < 1e-6).any():
        raise InputError(
            f"'{column.name}' gives the arm received no chance in {cells(column, impossible)}. "
            "It must be the probability of the treated arm, for treated and control rows alike. "
            "Correct it, or have it estimated."
        )
    return chance


def _units(frame: pd.DataFrame, roles: Roles) -> Units:
    if roles.cluster is None:
        return Units(len(frame))
    column = frame[roles.cluster]
    codes, labels = read_labels(column, roles.missing_codes.get(roles.cluster, ()))
    if (absent := codes < 0).any():
        raise InputError(
            f"The cluster '{column.name}' is missing in {cells(column, absent)}. Fill those cells, "
            f"or keep only rows where: {quote_column(roles.cluster)} is not missing"
        )
    if len(labels) < limits.FEWEST_CLUSTERS:
        raise InputError(
            f"'{column.name}' has only {len(labels)} clusters, and standard errors need at least "
            f"{limits.FEWEST_CLUSTERS}. With so few, use it as a categorical covariate instead."
        )
    # Numbered by first appearance, so that renaming clusters changes nothing.
    return Units(len(frame), pd.factorize(codes)[0])
