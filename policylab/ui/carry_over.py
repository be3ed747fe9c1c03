"""Which method settings still apply once the data or its roles change."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from policylab.analysis import Analysis, BenefitOptions, OpeOptions, OtrOptions, StagePolicy
from policylab.base import limits
from policylab.base.errors import InputError, listing
from policylab.columns.labels import Label, label_text
from policylab.methods.benefit.groupings import check_grouping
from policylab.methods.learn.published import PublishedQuantileLine
from policylab.methods.who_benefits import times_allowed
from policylab.rules.settings import Cost, costs_by_arm
from policylab.study.arms import OTHER_ARM, Arms
from policylab.study.roles import by_label
from policylab.study.study import Study
from policylab.ui.policy_text import spelled_out, try_reading

NO_PUBLISHED_SEARCH = (
    "The published quantile search is for one decision between two arms, so the default method "
    "is used."
)


def carried_over(analysis: Analysis, before: Study, after: Study) -> tuple[Analysis, list[str]]:
    """The settings for ``after``, and a sentence for each of the user's that could not be kept."""
    losses: list[str] = []
    otr = replace(analysis.otr, cost=_kept_cost(analysis.otr.cost, before, after, losses))
    if len(after) != len(before):
        otr = replace(otr, min_leaf=None)
    if lacks_published_search(otr, after):
        otr = replace(otr, method="default")
        losses.append(NO_PUBLISHED_SEARCH)
    ope = analysis.ope
    if not isinstance(ope.policy, str):
        policy = _kept_policy(ope.policy, before, after)
        if policy is None:
            stated = ", then ".join(f"“{part.text}”" for part in ope.policy)
            losses.append(
                f"The policy {stated} does not fit these columns, arms or stages, so Quantile OPE "
                "evaluates the optimal rule instead."
            )
        ope = replace(ope, policy=policy or OpeOptions().policy)
    benefit = _kept_benefit(analysis.benefit, before, after, losses)
    return replace(analysis, benefit=benefit, otr=otr, ope=ope), losses


def usable_groupings(named: Sequence[str], study: Study) -> tuple[tuple[str, ...], list[str]]:
    """Those that make subgroups of this study, and what is wrong with each of the rest."""
    usable, problems = [], []
    for text in named:
        try:
            check_grouping(study, text)
            usable.append(text)
        except InputError as error:
            problems.append(f"“{text}” is left out of the subgroups named beforehand. {error}")
    return tuple(usable), problems


def _kept_benefit(
    options: BenefitOptions, before: Study, after: Study, losses: list[str]
) -> BenefitOptions:
    by, problems = usable_groupings(options.by, after)
    losses += problems
    time = options.time
    if time is not None:
        is_alike = after.sample.censored is not None and _outcome(after) == _outcome(before)
        first, last = times_allowed(after.sample) if is_alike else (1, 0)
        if not first <= time <= last:
            time = None
            losses.append(
                "Subgroups now compare means, as the time set for them no longer applies."
            )
    return BenefitOptions(by=by, tau=None if after.sample.is_yes_no else options.tau, time=time)


def without_presets(analysis: Analysis, presets: dict[str, Any]) -> Analysis:
    """An example's own τ or method must not quietly become the setting for other data."""
    for name, preset in presets.items():
        options = vars(getattr(analysis, name))
        chosen = {key: value for key, value in options.items() if value != getattr(preset, key)}
        analysis = replace(analysis, **{name: type(preset)(**chosen)})
    return analysis


def lacks_published_search(options: OtrOptions, study: Study) -> bool:
    """Whether the options ask for the published quantile search where it does not exist."""
    sample = study.sample
    is_for_quantile = options.objective == "quantile" or (
        options.objective == "auto" and not sample.is_yes_no
    )
    is_covered = PublishedQuantileLine.applies_to(sample)
    return options.method == "published" and is_for_quantile and not is_covered


def _kept_cost(cost: Cost, before: Study, after: Study, losses: list[str]) -> Cost:
    if cost and _outcome(after) != _outcome(before):
        losses.append("Costs are cleared, because they were in the units of another outcome.")
        return 0.0
    if (pairs := by_label(cost)) is None:
        return cost
    # By treatment column and label, since a label means nothing in another column.
    kept: dict[Label, float] = {}
    for arms in after.sample.arms:
        earlier = [old for old in before.sample.arms if old.treatment == arms.treatment]
        for labels in arms.labels:
            amounts = {_cost_of(label, pairs, old) for old in earlier for label in labels}
            if len(amounts) == 1 and (amount := amounts.pop()):
                kept |= dict.fromkeys(labels, amount)
    try:
        costs_by_arm(kept, after.sample.arms)
    except InputError:  # one stage pools labels that cost different amounts at another
        kept = {}
    had_cost = [
        label
        for old in before.sample.arms
        for labels in old.labels
        for label in labels
        if _cost_of(label, pairs, old)
    ]
    if lost := dict.fromkeys(label_text(label) for label in had_cost if label not in kept):
        losses.append(
            f"The cost of {listing(lost, limits.ARMS)} is cleared: a cost is kept only for an arm "
            "that is still compared, and is not pooled with one of another cost."
        )
    return kept


def _cost_of(label: Label, pairs: tuple[tuple[Label, float], ...], arms: Arms) -> float:
    if (arm := arms.find(label)) == OTHER_ARM:
        return 0.0
    return next((amount for named, amount in pairs if arms.find(named) == arm), 0.0)


def _outcome(study: Study) -> object:
    return study.roles.outcome_columns, study.counted_outcome


def _kept_policy(
    policy: tuple[StagePolicy, ...], before: Study, after: Study
) -> tuple[StagePolicy, ...] | None:
    """None unless the policy has a part for each of the study's stages, in its columns and arms."""
    if not len(policy) == len(before.sample.arms) == len(after.sample.arms):
        return None
    columns = [str(name) for name in after.frame.columns]
    kept = []
    for part, old, new in zip(policy, before.sample.arms, after.sample.arms, strict=True):
        if part.kind == "column":
            text = part.text if part.text in columns else None
        else:
            text = _kept_text(part.text, old, new, columns)
        if text is None:
            return None
        kept.append(replace(part, text=text))
    return tuple(kept)


def _kept_text(text: str, old: Arms, new: Arms, columns: list[str]) -> str | None:
    """A bare condition or "none" could mean other arms after a regrouping, so they are named."""
    candidates = [text]
    if old.treatment == new.treatment and old != new and (was := try_reading(text, old, columns)):
        candidates.insert(0, spelled_out(was, old))
    return next((each for each in candidates if try_reading(each, new, columns)), None)
