"""The first sentence of a page: what the evidence supports."""

import re

import numpy as np

from policylab.base.caveats import Caveat
from policylab.methods.evaluate.rivals import Contrast, Rival
from policylab.methods.policy_value import PolicyValue
from policylab.methods.printed import Printed
from policylab.methods.rule_fit import RuleFit
from policylab.views.blocks import Answer
from policylab.views.text.benefit import SHARP_GROUP, Room, findings_of
from policylab.views.text.numbers import Row
from policylab.views.text.rivals import (
    clearly_worse,
    closest_rival,
    if_alike,
    listed_names,
    standing_words,
)
from policylab.views.text.wording import AnyResult, Wording, capitalised

REASONS = {
    "wild-outcome": "an outcome looks like a slip or a code for missing",
    "dependent-rows": "some rows seem to belong together",
    "event-direction": "it is not clear which value means an event",
    "empty-events": "it is not clear what an empty event cell means",
    "missing-times": "times are missing for people whose follow-up ended in one way",
    "left-or-no-decision": "it is not clear who left the study",
    "condition-divides-nobody": "the condition gives everyone the same arm",
    "policy-knows-outcome": "the policy seems to know the outcome",
    "rule-falls-short": "this rule is unlike those that were checked on held-out people",
    "policy-learned-here": "the policy was learned on these same people",
    "rule-origin-unknown": "it is not clear whether the rule was learned on these people",
    "poor-overlap": "too many people have no one like them in another arm",
    "poor-follow-up": "some kinds of people are not followed for long enough",
    "small-effective-size": "too few people followed one of the policies",
    "extreme-tau": "τ is too extreme for this sample",
    "not-reached": "this quantile is not reached during follow-up",
    "point-mass": "this quantile is the same under every policy",
    "propensity-contradicted": "the stated chance of treatment contradicts the data",
    "covariate-reveals-outcome": "a covariate gives away the outcome",
    "covariate-reveals-arm": "a covariate gives away the arm",
    "few-per-term": "there are too few people for so many covariates",
    "few-clusters": "there are too few clusters",
    "matched-clusters": "a covariate matches the clusters in small sets",
    "few-events": "there are too few events",
    "missing-outcome": "most outcomes are missing",
    "filter-uses-outcome": "the rows were chosen by something that follows the treatment",
    "policy-outside-covariates": "the policy uses a column that is not among the covariates",
    "policy-uses-treatment": "the policy seems to know who was treated",
    "direct-estimator": "the direct estimator has no honest interval",
}


def answer(result: AnyResult) -> Answer:
    if result.verdict.kind == "withheld":
        return _withheld(result)
    return _rule_answer(result) if isinstance(result, RuleFit) else _policy_answer(result)


def no_verdict(result: Printed) -> Answer:
    reasons = _reasons(result)
    reason = REASONS.get(reasons[0].code, "the data cannot support one")
    warning = "The numbers below are for checking, not for deciding."
    return Answer(f"No verdict: {reason}.", "withheld", f"{_explained(reasons)} {warning}")


def _reasons(result: Printed) -> list[Caveat]:
    if result.questions:  # the other reasons may only follow from it
        return [result.questions[0].caveat]
    return [note for note in result.caveats if note.withholds]


def _explained(reasons: list[Caveat]) -> str:
    """Several policies can share one remedy, which is said once, after the last of them."""
    parts = [part for note in reasons for part in re.split(r"(?<=\.) (?=[A-Z])", note.plain)]
    return " ".join(reversed(dict.fromkeys(reversed(parts))))


def _withheld(result: AnyResult) -> Answer:
    reasons, rivals = _reasons(result), set(map(result.comparison.name, result.standing.rivals))
    if isinstance(result, PolicyValue) and all(note.policy in rivals for note in reasons):
        text = f"No verdict on the comparison, but {_policy_value(result)}."
        detail = f"{_explained(reasons)} This policy's own value is not affected."
        return Answer(text, "withheld", detail)
    return no_verdict(result)


def _policy_value(result: PolicyValue) -> str:
    words = Wording.of(result)
    value = words.with_interval(result.standing.row(result.standing.in_hand))
    return f"under this policy the {words.measure} is {value}"


def _gain(result: AnyResult, rival: Rival) -> Row:
    return result.standing.row(Contrast(result.standing.in_hand, rival))


def _is_same(result: AnyResult, rival: Rival) -> bool:
    row = _gain(result, rival)
    return bool(row["ci_low"] == row["ci_high"] == 0)


def _is_worse(result: AnyResult, rival: Rival) -> bool:
    return result.standing.beats(rival, result.standing.in_hand)


def _against_rival(result: AnyResult, words: Wording) -> str:
    rival = closest_rival(result.standing)
    row = _gain(result, rival)
    if result.verdict.kind == "personalise":
        effect = words.improves(row)
    elif _is_same(result, rival):
        effect = f"gives the same {words.measure}"
    elif (row["ci_low"], row["ci_high"]) == (-np.inf, np.inf):
        effect = f"cannot be judged on the {words.measure}, as follow-up is too short"
    elif _is_worse(result, rival):
        effect = f"does worse, changing the {words.measure} by {words.with_interval(row, True)}"
    else:
        effect = f"changes the {words.measure} by {words.with_interval(row, change=True)}"
    return f"compared with {words.policy(rival)}, {words.policy(result.standing.in_hand)} {effect}"


def _leaders_gain(result: AnyResult, words: Wording, other: Rival) -> str:
    """What the best-looking fixed policy gains on one that is clearly worse."""
    leader = result.standing.fixed[0]
    gain = words.improves(result.standing.row(Contrast(leader, other)))
    return f"putting {words.policy(leader)} {gain}, compared with {words.policy(other)}"


def _best_arm(result: AnyResult, words: Wording) -> str:
    runner_up, *others = result.standing.worse
    gain = _leaders_gain(result, words, runner_up)
    return f"{gain}, the next best" if others else gain


def _the_rest(result: AnyResult, words: Wording) -> str:
    """Beside a clearly best arm, the arms that the comparison with the runner-up leaves out."""
    standing = result.standing
    if len(standing.worse) == 1:
        return ""
    text = f"{if_alike(words.budget)}, {clearly_worse(listed_names(standing, standing.worse))}."
    if standing.reference in standing.worse[1:]:
        row = standing.row(Contrast(standing.fixed[0], standing.reference))
        text += (
            f" Against {words.arms(standing.reference)}, the reference, "
            f"{words.arms(standing.fixed[0])} {words.improves(row)}."
        )
    return text


def _how_arms_stand(result: AnyResult, words: Wording) -> str:
    """How the fixed policies stand, beside an answer that is about something else."""
    standing = result.standing
    if standing.worse:
        return f"{if_alike(words.budget)}, {standing_words(standing)}."
    if result.verdict.kind == "personalise":
        many = len(standing.fixed) > 2
        return f"{if_alike(words.budget)}, any {words.choice} could be best." if many else ""
    nor_worse = ", and none is clearly worse" if len(standing.fixed) > 2 else ""
    return f"No single {words.choice} is clearly best either{nor_worse}."


def sentences(*parts: str | None) -> str:
    return " ".join(filter(None, parts))


def _rule_answer(fit: RuleFit) -> Answer:
    words, kind, standing = Wording.of(fit), fit.verdict.kind, fit.standing
    versus = _against_rival(fit, words)
    if kind == "personalise":
        rivals = "one arm for everyone, whichever arm that is"
        if words.budget is not None:
            rivals = "both treating nobody and spending the budget at random"
        detail = f"On people it was not learned from, the rule beats {rivals}."
        detail = sentences(detail, _how_arms_stand(fit, words))
        return Answer(f"Personalising helps: {versus}.", kind, detail)
    caution = _caution(fit)
    if kind == "cannot-tell" and standing.worse and words.budget is None:
        text = (
            f"Cannot tell which {words.choice} is best for the {words.measure}: if everyone is "
            f"treated alike, {standing_words(standing)}."
        )
        gain = f"For instance, {_leaders_gain(fit, words, standing.worse[0])}"
        detail = f"{gain}. The data cannot tell whether personalising helps: {versus}. {caution}"
        return Answer(text, kind, detail)
    if kind == "cannot-tell":
        room = Room.of(findings_of(fit), words)
        if room and room.is_little and not fit.uses_quantiles:
            detail = sentences(SHARP_GROUP, f"{capitalised(versus)}.", _how_arms_stand(fit, words))
            return Answer(
                f"There is little to gain from personalising: {room.bound}.", kind, detail
            )
        detail = sentences(_how_arms_stand(fit, words), caution)
        return Answer(f"Cannot tell whether personalising helps: {versus}.", kind, detail)
    lead = "One arm for everyone"
    if words.budget is not None and not standing.fixed[0].is_reference:
        lead = "One arm for everyone, if the budget allowed"
    than = "" if words.budget is None else " within the budget"
    detail = f"There is no evidence that personalising does better{than}: {versus}."
    detail = sentences(_the_rest(fit, words), detail, caution)
    return Answer(f"{lead}: {_best_arm(fit, words)}.", kind, detail)


def _caution(fit: RuleFit) -> str:
    """What not to conclude from a rule that was not shown to help."""
    findings = findings_of(fit)
    if findings.varies:
        how = findings.with_what or "between people"
        caution = (
            f"The average benefit does vary {how} (see Who benefits), but this rule was not shown "
            "to gain enough from that."
        )
        return sentences(caution, _room(fit))
    if _is_worse(fit, closest_rival(fit.standing)):
        return _room(fit) or "Another rule might still do better."
    return _room(fit) or "A lack of evidence for personalising is not evidence against it."


def _room(result: AnyResult) -> str:
    """The ceiling, if there is one."""
    if (room := Room.of(findings_of(result), Wording.of(result))) is None:
        return ""
    if not result.uses_quantiles:
        return room.sentence
    return f"On average, {room.bound}; a quantile could gain more."


def _policy_answer(result: PolicyValue) -> Answer:
    words, kind = Wording.of(result), result.verdict.kind
    value = _policy_value(result)
    versus = f"{capitalised(_against_rival(result, words))}."
    if kind == "personalise":
        text = f"Personalising helps: {value}, better than with one arm for everyone."
        return Answer(text, kind, sentences(versus, _how_arms_stand(result, words)))
    caution = _room(result) or "Another policy might still do better."
    if kind == "cannot-tell":
        text = f"Cannot tell which policy is best: {value}"
        if _is_worse(result, rival := closest_rival(result.standing)):
            text += f", which is worse than with {words.policy(rival)}"
        return Answer(f"{text}.", kind, sentences(versus, _how_arms_stand(result, words), caution))
    best = result.standing.fixed[0]
    relation = "which is worse than with" if _is_worse(result, best) else "not shown to beat"
    if _is_same(result, best):
        relation = "the same as with"
    text = f"One arm for everyone: {value}, {relation} {words.policy(best)}."
    gain = f"{capitalised(_best_arm(result, words))}."
    return Answer(text, kind, sentences(gain, _the_rest(result, words), caution))
