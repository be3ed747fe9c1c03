"""What the evidence says of a rule. It comes before any recommendation that the rule makes."""

from collections.abc import Iterator

import pandas as pd

from policylab.core.columns import label_text
from policylab.core.learner import Learner
from policylab.core.rules import Rule
from policylab.views.answers import STABLE
from policylab.views.blocks import Answer, Block, Bullets, Text
from policylab.views.wording import percentile

SHORT_VERDICTS = {
    "personalise": "supported: the rule beat one arm for everyone",
    "one-arm": "not advice: not shown to beat one arm for everyone",
    "cannot-tell": "not advice: the data cannot tell whether the rule helps",
    "withheld": "not advice: the data cannot support a verdict",
}


def is_supported(rule: Rule) -> bool:
    return rule.evidence().verdict == "personalise"


def rule_title(learner: Learner) -> str:
    if learner.objective == "entropy":
        return "Entropy-learning rule"
    shape = "tree" if learner.form == "tree" else "rule"
    if learner.tau is None:
        return f"Mean-optimal {shape}"
    return f"Quantile-optimal {shape} (τ = {learner.tau:g})"


def evidence_view(rule: Rule) -> Iterator[Block]:
    """From the rule alone, so that a saved rule says what a fresh one does."""
    evidence, roles, learner = rule.evidence(), rule.origin.roles, rule.origin.learner
    measure = "mean" if learner.tau is None else percentile(learner.tau)
    aim = "higher" if roles.higher_is_better else "lower"
    if roles.good_outcome is None:
        goal = f"a {aim} {measure} of {' + '.join(roles.outcome_columns)}"
    else:
        goal = f"a higher chance that {roles.outcome} is {label_text(roles.good_outcome)}"
    detail = f"{rule_title(learner)}, learned from {evidence.people:,} people, aiming for {goal}"
    if learner.cost:
        detail += f", net of a cost of {learner.cost:g}"
    if learner.budget is not None:
        detail += f", treating at most {learner.budget:.0%} of people like them"
    yield Answer(_verdict(rule), evidence.verdict, detail + ".")
    yield from (caveat for caveat in evidence.caveats if caveat.topic != "table")


def _verdict(rule: Rule) -> str:
    evidence, budget = rule.evidence(), rule.origin.learner.budget
    rationed = budget is not None and budget < 1
    rivals = "treating nobody and treating at random" if rationed else "one arm for everyone"
    match evidence.verdict:
        case "personalise":
            return f"The evidence supports this rule: on held-out people it beat {rivals}."
        case "one-arm":
            words = str(evidence.best).split(" then ")
            words *= len(rule.stages) // len(words)
            pairs = zip(rule.stages, words, strict=True)
            arms = ", then ".join(part.arms.name(word == "all") for part, word in pairs)
            if rationed and set(words) != {"none"}:
                return (
                    f"Do not take this rule as advice. Giving everyone {arms} does best, and "
                    f"within the budget the rule was not shown to beat both {rivals}."
                )
            return (
                f"Do not take this rule as advice. The evidence supports giving everyone {arms}, "
                "and does not show that the rule does better."
            )
        case "cannot-tell":
            return (
                f"Do not take this rule as advice. The data cannot tell whether it beats {rivals}."
            )
    return "Do not take this rule as advice. The data cannot support a verdict on it."


def scoring_summary(
    rule: Rule, table: pd.DataFrame, stage: int, reading_notes: list[str]
) -> Iterator[Block]:
    """``table`` is from ``rule.assess``."""
    part = rule.stages[stage - 1]
    chosen, stability, flags = table["recommendation"], table["stability"], table["flags"]
    treated = int((chosen == part.arms.label(True)).sum())
    at = f"At stage {stage} of {len(rule.stages)}, the" if len(rule.stages) > 1 else "The"
    yield Text(
        f"{at} rule picks {part.arms.name(True)} for {treated:,} of {len(table):,} people, and "
        f"{part.arms.name(False)} for the rest.",
        "strong",
    )
    notes = [
        f"Flagged for a missing, new or out-of-range value: {(flags != '').sum():,}.",
        f"Close calls, where under {STABLE:.0%} of resampled rules agree: "
        f"{(stability < STABLE).sum():,}.",
    ]
    if (budget := rule.origin.learner.budget) is not None and treated > budget * len(table):
        notes.append(
            f"That is over the budget of {budget:.0%}, which was set on the study's people."
        )
    if where := rule.origin.roles.where:
        notes.append(f"The rule was learned only on people with {where}. No row is filtered here.")
    yield Bullets([*notes, *reading_notes])
