"""From the ways a user can state a policy to each person's chance of treatment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from policylab.core.arms import CONTROL, TREATED, Arms
from policylab.core.arrays import Array
from policylab.core.caveats import Caveat
from policylab.core.columns import cells, holds_numbers, number_text, read_numbers
from policylab.core.conditions import Condition, parse_condition
from policylab.core.errors import InputError, listing
from policylab.core.labels import ByLabel
from policylab.core.questions import Question, Reply
from policylab.core.rules import Rule
from policylab.core.selection import without_missing_codes
from policylab.core.study import Study
from policylab.methods.evaluation import Policy
from policylab.methods.held_out import held_out_policies
from policylab.methods.provenance import Shared, shared_people
from policylab.methods.scores import follow_policy
from policylab.nuisance.crossfit import nuisance_of
from policylab.nuisance.propensity import estimate_propensity
from policylab.nuisance.regression import own_arm

StagePolicy: TypeAlias = str | pd.Series
PolicySpec: TypeAlias = Rule | StagePolicy | Sequence[StagePolicy]


# A policy that is a function of the covariates says nothing more about the outcome. These are the
# standard errors, and the partial correlation, beyond what imperfect models would leave.
FORESIGHT_ERRORS, FORESIGHT_CORRELATION = 5.0, 0.1


@dataclass(frozen=True, eq=False)
class ResolvedPolicy:
    """The ``versions`` of a policy to average over, and anything the reader must know about it.

    ``final`` is the rule itself, where the versions are held-out stand-ins for it.
    """

    versions: tuple[Policy, ...]
    caveats: tuple[Caveat, ...]
    questions: tuple[Question, ...] = ()
    final: Policy | None = None


def resolve_policy(
    study: Study, policy: PolicySpec, same_people: bool | None = None
) -> ResolvedPolicy:
    stages = len(study.sample.stages)
    if isinstance(policy, Rule):
        return _from_rule(study, policy, same_people)
    parts = list(policy) if isinstance(policy, list | tuple) else [policy] * stages
    if len(parts) != stages:
        raise InputError(f"The study has {stages} stage(s). Give one policy for each of them.")
    chances, caveats, questions = [], [], []
    for index, part in enumerate(parts):
        if isinstance(part, pd.Series):
            questions += _check_timing(study, index, _source_columns(study, index, part))
            chances.append(_from_column(study, index, part))
            caveats += _learned_here(study, part)
            if part.dtype.kind == "b" and part.name in study.frame.columns:
                test = f"the policy's test of '{part.name}'"
                caveats += _divides_nobody(study, index, chances[-1], test, [str(part.name)])
            caveats += [] if questions else _foresight(study, index, chances[-1])
        elif not isinstance(part, str):
            raise InputError(
                'A policy is "all", "none", a written condition, a fitted rule (fit.rule) or a '
                f"pandas Series, and not a {type(part).__name__}."
            )
        elif (word := part.strip().casefold()) in ("all", "none"):
            chances.append(np.full(len(study), word == "all"))
        else:
            condition = parse_condition(part, map(str, study.frame.columns))
            questions += _check_timing(study, index, condition.columns)
            chances.append(_from_condition(study, index, condition, caveats))
    asked = [question.caveat for question in questions]
    return ResolvedPolicy((chances,), (*asked, *caveats), tuple(questions))


def _require_known_in_time(study: Study, index: int, names: Sequence[str]) -> None:
    if early := [name for name in names if name in study.roles.known_only_later(index)]:
        at = f" at stage {index + 1}" if len(study.roles.stages) > 1 else ""
        raise InputError(
            f"The policy uses {listing(early)}, which is not known when the treatment is chosen"
            f"{at}. Use only columns measured before then."
        )


def _source_columns(study: Study, index: int, column: pd.Series) -> list[str]:
    """The column that a Series is, or was worked out from: pandas keeps its name."""
    if (name := column.name) not in study.frame.columns or "learned_on" in column.attrs:
        return []
    # A policy may simply be called after the treatment that it sets.
    is_namesake = name == study.roles.stages[index].treatment
    return [] if is_namesake and not column.equals(study.frame[name]) else [name]


def _check_timing(study: Study, index: int, names: Sequence[str]) -> list[Question]:
    """Refuse a column that is known to come later, and ask about one that may."""
    _require_known_in_time(study, index, names)
    roles, stage = study.roles, study.roles.stages[index]
    outside = [name for name in names if name not in (*roles.history(index), stage.propensity)]
    if not outside:
        return []
    text = (
        f"The policy uses {listing(outside)}, which is not among the covariates. Its value "
        "is wrong if that was measured after treatment; if before, add it to the covariates."
    )
    stages = list(roles.stages)
    covariates = [*stage.covariates, *outside]
    stages[index] = replace(stage, covariates=covariates, rule_covariates=stage.rule_columns)
    label = "It was known before treatment: adjust for it"
    reply = Reply(label, replace(roles, stages=stages), f"covariates={covariates!r}")
    return [Question("policy-outside-covariates", text, (reply,))]


def _from_condition(study: Study, index: int, condition: Condition, caveats: list[Caveat]) -> Array:
    stage = study.sample.stages[index]
    columns = without_missing_codes(study.frame, condition.columns, study.roles)
    for item in stage.covariates:
        if item.name in columns and (item.wild_below, item.wild_above) != (None, None):
            columns[item.name] = item.read(study.frame[item.name])
    holds = condition.evaluate(columns).iloc[study.rows]
    if undecided := int((holds.isna().to_numpy() & stage.decided).sum()):
        message = (
            f"A missing value leaves the policy undecided for {undecided:,} people: not treated."
        )
        caveats.append(Caveat("policy-undecided", message, "value"))
    treated = holds.to_numpy(dtype=bool, na_value=False)
    caveats += _divides_nobody(study, index, treated, f"“{condition.text}”", condition.columns)
    return treated


def _divides_nobody(
    study: Study, index: int, treated: Array, test: str, columns: Sequence[str]
) -> list[Caveat]:
    """A test that nobody meets, or everybody, is a slip such as the wrong units."""
    stage = study.sample.stages[index]
    if (treated := treated[stage.rows]).any() and not treated.all():
        return []
    who, word = ("Everyone", "all") if treated.all() else ("Nobody", "none")
    ranges = [
        f" {item.name} runs from {number_text(item.low)} to {number_text(item.high)}."
        for item in stage.covariates
        if item.name in columns and not item.levels
    ]
    message = (
        f"{who} in the study meets {test}.{''.join(ranges)} Check its numbers and units or, to "
        f"treat {who.lower()}, choose that policy."
    )
    caveat = Caveat("condition-divides-nobody", message, "value", withholds=True)
    return [caveat.with_python(f'that is "{word}"')]


def _learned_here(study: Study, column: pd.Series) -> list[Caveat]:
    if column.attrs.get("learned_on") != study.digest:
        return []
    message = (
        "These are a rule's picks for the people that it was learned on, so their value here is "
        "too good. Evaluate the rule itself (fit.rule), which is scored on held-out people."
    )
    return [Caveat("policy-learned-here", message, "value", withholds=True)]


def _foresight(study: Study, index: int, chance: Array) -> list[Caveat]:
    """Whether a policy predicts the outcome beyond the covariates and the arm.

    The test is of the mean product of two residuals, the policy's and the outcome's, which is
    near zero if either model is near right.
    """
    nuisance, stage = nuisance_of(study, 0), study.sample.stages[index]
    rows = stage.decided & (nuisance.observation.complete > 0)
    fixed = [np.array(0.5)] * len(study.sample.stages)
    model = follow_policy(nuisance, nuisance.mean, fixed).scores[index].model
    residual = (nuisance.observed_outcome[0] - own_arm(model, stage.treated)[0])[rows]
    residual = pd.Series(residual).rank().to_numpy() - (len(residual) + 1) / 2  # tails cannot sway
    favoured = chance > chance[rows].mean()

    def is_clear(surprise: Array) -> bool:
        products = study.sample.units.take(np.flatnonzero(rows)).totals(surprise * residual)
        least = FORESIGHT_CORRELATION * np.linalg.norm(residual) * np.linalg.norm(spread)
        return bool(abs(products.sum()) > max(FORESIGHT_ERRORS * np.linalg.norm(products), least))

    spread = favoured[rows] - favoured[rows].mean()
    if not is_clear(spread):
        return []
    fit = estimate_propensity(stage.history, favoured, rows, nuisance.splits, "auto", 0)
    if not is_clear((favoured - fit.chance)[rows]):
        return []
    message = (
        "The policy predicts the outcome better than the covariates can. Its value is wrong if it "
        "uses anything measured after treatment. If all that it uses was known before, add that "
        "to the covariates."
    )
    return [Caveat("policy-knows-outcome", message, "value", withholds=True)]


def _from_column(study: Study, index: int, column: pd.Series) -> Array:
    stage, frame = study.sample.stages[index], study.frame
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


def _from_rule(study: Study, rule: Rule, same_people: bool | None) -> ResolvedPolicy:
    stages = study.sample.stages
    if len(rule.stages) != len(stages):
        raise InputError(
            f"The rule has {len(rule.stages)} stage(s) and the study has {len(stages)}. "
            "Set the study up as the rule was learned."
        )
    swapped = [
        _is_swapped(part.arms, stage.arms) for part, stage in zip(rule.stages, stages, strict=True)
    ]
    for index, part in enumerate(rule.stages):
        _require_known_in_time(study, index, [item.name for item in part.encoding.covariates])
    fixed = np.zeros((len(stages), len(study.frame)), dtype=np.float32)
    fixed[:, study.rows] = _picks(rule, study)

    shared = shared_people(study, rule, same_people)
    versions = [fixed]
    if isinstance(shared, Shared):
        versions = _held_out_where_shared(rule, fixed, shared)
        count = int(np.isin(study.rows, shared.rows).sum())
        who = "these people" if count == len(study) else f"{count:,} of these people"
        message = (
            f"This rule was learned on {who}, so its value is held out: they are scored by rules "
            "learned the same way without them."
        )
        caveat = Caveat("held-out", message, "value")
    elif shared == "nobody":
        message = "This rule was learned on other people, and is scored as it stands."
        caveat = Caveat("rule-from-other-data", message, "value")
    else:
        message = (
            "This is not exactly the data that the rule was learned on, and nothing shows whether "
            "it has the same people. If it has, the value below is too good. Say which it is."
        )
        caveat = Caveat("rule-origin-unknown", message, "value", withholds=True).with_python(
            "give quantile_ope same_people=False for new people, or same_people=True if the rule "
            "was learned on any of these"
        )
    flip = np.array(swapped)[:, None]
    final, *policies = (
        list(np.where(flip, 1 - version, version)[:, study.rows]) for version in (fixed, *versions)
    )
    is_held_out = isinstance(shared, Shared)
    return ResolvedPolicy(tuple(policies), (caveat,), final=final if is_held_out else None)


def _held_out_where_shared(rule: Rule, fixed: Array, shared: Shared) -> list[Array]:
    """Versions of ``fixed``, by stage and row, in which the rule's own people are held out."""
    origin, source = rule.origin, shared.source
    nuisance = nuisance_of(source, origin.seed, origin.learner.cost)
    versions = []
    for policy in held_out_policies(nuisance, origin.learner, _picks(rule, source)):
        versions.append(fixed.copy())
        versions[-1][:, shared.rows] = np.array(policy)[:, shared.places]
    return versions


def _picks(rule: Rule, study: Study) -> list[Array]:
    """By stage, whom the rule gives its own treated arm, among those who had the decision."""
    pairs = enumerate(zip(rule.stages, study.sample.stages, strict=True), start=1)
    return [
        (part.arms.read(rule.recommend(study.analysed, number)) == TREATED) & stage.decided
        for number, (part, stage) in pairs
    ]


def _is_swapped(own: Arms, other: Arms) -> bool:
    """Whether the same two arms have changed places between a rule and a study."""
    labels = [*other.treated, *other.control]
    mine = [
        {ByLabel(zip(labels, labels, strict=True)).get(label) for label in arm}
        for arm in (own.treated, own.control)
    ]
    theirs = [set(other.treated), set(other.control)]
    if mine not in (theirs, theirs[::-1]):
        raise InputError(
            f"The rule chooses between {own.name(True)} and {own.name(False)}, but the study "
            f"compares {other.name(True)} with {other.name(False)}. Compare the rule's arms."
        )
    return mine != theirs
