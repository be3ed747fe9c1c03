"""From the ways a user can state a policy to each person's chance of treatment."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from policylab.core.arms import CONTROL, TREATED, Arms
from policylab.core.arrays import Array
from policylab.core.caveats import Caveat
from policylab.core.columns import cells, holds_numbers, label_key, read_numbers
from policylab.core.conditions import parse_condition
from policylab.core.errors import InputError, listing
from policylab.core.preparation import without_missing_codes
from policylab.core.rules import Rule
from policylab.core.study import Study, identifying_columns, people_digest, row_hashes
from policylab.methods.evaluation import Policy
from policylab.methods.held_out import held_out_policies
from policylab.nuisance.crossfit import nuisance_of

StagePolicy: TypeAlias = str | pd.Series
PolicySpec: TypeAlias = Rule | StagePolicy | Sequence[StagePolicy]


def resolve_policy(study: Study, policy: PolicySpec) -> tuple[tuple[Policy, ...], list[Caveat]]:
    """The versions of a policy to average over, and anything the reader must know about it."""
    stages = len(study.sample.stages)
    if isinstance(policy, Rule):
        return _from_rule(study, policy)
    parts = list(policy) if isinstance(policy, list | tuple) else [policy] * stages
    if len(parts) != stages:
        raise InputError(f"The study has {stages} stage(s). Give one policy for each of them.")
    caveats: list[Caveat] = []
    chances = []
    for index, part in enumerate(parts):
        if isinstance(part, pd.Series):
            chances.append(_from_column(study, index, part))
        elif not isinstance(part, str):
            raise InputError(
                'A policy is "all", "none", a written condition, a fitted rule (fit.rule) or a '
                f"pandas Series, and not a {type(part).__name__}."
            )
        elif (word := part.strip().casefold()) in ("all", "none"):
            chances.append(np.full(len(study), word == "all"))
        else:
            chances.append(_from_condition(study, index, part, caveats))
    return (chances,), caveats


def _require_known_in_time(study: Study, index: int, names: Sequence[str]) -> None:
    roles = study.roles
    later = {roles.outcome, roles.event, *roles.history(len(roles.stages) - 1)}
    later |= {name for stage in roles.stages[index:] for name in (stage.treatment, stage.reward)}
    if early := [name for name in names if name in later - set(roles.history(index))]:
        at = f" at stage {index + 1}" if len(roles.stages) > 1 else ""
        raise InputError(
            f"The policy uses {listing(early)}, which is not known when the treatment is chosen"
            f"{at}. Use only columns measured before then."
        )


def _from_condition(study: Study, index: int, text: str, caveats: list[Caveat]) -> Array:
    condition = parse_condition(text, map(str, study.frame.columns))
    _require_known_in_time(study, index, condition.columns)
    holds = condition.evaluate(without_missing_codes(study.frame, condition.columns, study.roles))
    holds = holds.iloc[study.rows]
    if outside := [name for name in condition.columns if name not in study.roles.history(index)]:
        message = (
            f"The policy uses {listing(outside)}, which is not among the covariates. Its value "
            "is wrong if that was measured after treatment; if before, add it to the covariates."
        )
        caveats.append(Caveat("policy-outside-covariates", message, "value", withholds=True))
    if undecided := int((holds.isna().to_numpy() & study.sample.stages[index].decided).sum()):
        message = (
            f"A missing value leaves the policy undecided for {undecided:,} people: not treated."
        )
        caveats.append(Caveat("policy-undecided", message, "value"))
    return holds.to_numpy(dtype=bool, na_value=False)


def _from_column(study: Study, index: int, column: pd.Series) -> Array:
    stage, frame = study.sample.stages[index], study.frame
    if column.name in frame.columns and column.equals(frame[column.name]):
        _require_known_in_time(study, index, [str(column.name)])
    if column.index.equals(frame.index):
        column = column.iloc[study.rows]
    elif column.index.is_unique and frame.index.is_unique:
        column = column.reindex(frame.index[study.rows])
    else:
        raise InputError("The policy's rows cannot be matched to the data's. Use the same index.")
    column = column.set_axis(study.rows).rename(column.name or "the policy")[stage.decided]
    arm = stage.arms.read(column)
    named = (arm == TREATED) | (arm == CONTROL)
    yes_no = column.dtype.kind == "b" and not isinstance(stage.arms.treated[0], bool)
    if named.all() and not yes_no:
        values = (arm == TREATED).astype(float)
    else:
        values = read_numbers(column) if holds_numbers(column) else np.where(named, 1.0, np.nan)
        unclear = (
            not yes_no and np.isin(values, (0, 1)).all() and (arm == CONTROL)[values == 1].any()
        )
        if unclear or not ((values >= 0) & (values <= 1)).all():
            raise InputError(
                f"'{column.name}' must give everyone an arm ({stage.arms.label(True)} or "
                f"{stage.arms.label(False)}), True or False, or a probability of treatment. "
                f"Check {cells(column, ~named)}."
            )
    chance = np.zeros(len(study))
    chance[stage.decided] = values
    return chance


def _from_rule(study: Study, rule: Rule) -> tuple[tuple[Policy, ...], list[Caveat]]:
    stages, origin = study.sample.stages, rule.origin
    if len(rule.stages) != len(stages):
        raise InputError(
            f"The rule has {len(rule.stages)} stage(s) and the study has {len(stages)}. "
            "Set the study up as the rule was learned."
        )
    swapped = [
        _is_swapped(part.arms, stage.arms) for part, stage in zip(rule.stages, stages, strict=True)
    ]
    fixed = np.zeros((len(stages), len(study.frame)), dtype=bool)
    for index, part in enumerate(rule.stages):
        _require_known_in_time(study, index, [item.name for item in part.encoding.covariates])
        recommended = rule.recommend(study.analysed, index + 1)
        fixed[index, study.rows] = part.arms.read(recommended) == TREATED

    source, theirs, ours = _people_seen(study, rule)
    if source is None or not len(ours):
        versions = [fixed]
        message = (
            "This rule was learned on other data and is scored as it stands. If any of these "
            "people were in that data, its value here is too good."
        )
        caveat = Caveat("rule-from-other-data", message, "value")
    else:
        nuisance = nuisance_of(source, origin.seed, origin.learner.cost)
        versions = []
        for policy in held_out_policies(nuisance, origin.learner):
            versions.append(fixed.copy())
            versions[-1][:, ours] = np.array(policy)[:, theirs]
        count = int(np.isin(study.rows, ours).sum())
        who = "these people" if count == len(study) else f"rows identical to {count:,} of these"
        message = (
            f"This rule was learned on {who}, so its value is held out: they are scored by rules "
            "learned the same way without them."
        )
        caveat = Caveat("held-out", message, "value")
    flip = np.array(swapped)[:, None]
    return tuple(list(version[:, study.rows] ^ flip) for version in versions), [caveat]


def _people_seen(study: Study, rule: Rule) -> tuple[Study | None, Array, Array]:
    """The study that a rule was learned on, if it can be had, and the people both studies share:
    their places in that study, and their rows in this one's frame.
    """
    origin, source = rule.origin, rule.learned_on
    same_roles = origin.roles == study.roles
    if origin.digest == (study.digest if same_roles else people_digest(study.frame, origin.roles)):
        source = study if same_roles else Study.from_roles(study.frame, origin.roles)
        return source, np.arange(len(source)), source.rows
    if source is None:
        return None, np.arange(0), np.arange(0)
    # The frame was cut, added to or edited. A row is known by its values and, if others in the
    # source have the same values, by its index too.
    names = sorted(identifying_columns(origin.roles) & set(study.frame.columns))
    theirs, ours = (row_hashes(each.analysed, names) for each in (source, study))
    shared = theirs[pd.Index(theirs).duplicated()]
    for hashes, each in ((theirs, source), (ours, study)):
        labels = pd.util.hash_pandas_object(each.analysed.index).to_numpy()
        hashes += labels * np.isin(hashes, shared)
    distinct, first = np.unique(theirs, return_index=True)
    places = pd.Index(distinct).get_indexer(ours)
    return source, first[places[places >= 0]], study.rows[places >= 0]


def _is_swapped(own: Arms, other: Arms) -> bool:
    """Whether the same two arms have changed places between a rule and a study."""
    mine, theirs = (
        [set(map(label_key, labels)) for labels in (arms.treated, arms.control)]
        for arms in (own, other)
    )
    if mine not in (theirs, theirs[::-1]):
        raise InputError(
            f"The rule chooses between {own.name(True)} and {own.name(False)}, but the study "
            f"compares {other.name(True)} with {other.name(False)}. Compare the rule's arms."
        )
    return mine != theirs
