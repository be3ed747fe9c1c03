"""What the evidence says of each covariate, and of them all together, in plain words."""

import math
from dataclasses import dataclass

import pandas as pd

from policylab.base.errors import listing
from policylab.columns.values import number_text
from policylab.methods.rule_fit import RuleFit
from policylab.stats.estimates import ALPHA
from policylab.study.arms import REFERENCE
from policylab.study.encoding import Encoding, Term
from policylab.views.contrasts import contrast_rows
from policylab.views.text.benefit import findings_of, p_words
from policylab.views.text.wording import Wording, scaled, stage_rows


@dataclass(frozen=True)
class Reading:
    """``label`` fits in a table's cell. ``rank`` orders readings, 0 being the most important."""

    label: str
    sentence: str
    rank: int


NOTHING_FOUND = 4  # the rank of a term about which there is no evidence of any kind


def benefit_name(fit: RuleFit) -> str:
    """Effect modification is about the mean, which needs saying beside a quantile rule."""
    return "average benefit" if fit.uses_quantiles else "benefit"


def marked_meaning(fit: RuleFit) -> str:
    """What is true of highlighted terms. Changing the benefit need not change the better arm."""
    if fit.uses_quantiles and fit.settings.form == "linear":
        return "matter for choosing the arm"
    return f"change the {benefit_name(fit)}"


def marked_summary(fit: RuleFit, index: int) -> str:
    """Which arms have highlighted terms, for a reader who sees one contrast at a time."""
    arms, parts = fit.study.sample.arms[index], []
    for arm in arms.others:
        marked = contrast_rows(fit.highlighted, fit.study, index, arm)
        if marked.any():
            parts.append(f"for {arms.name(arm)}, {listing(marked.index[marked], 4, quote=False)}")
    if not parts:
        return ""
    return f"Terms that {marked_meaning(fit)}: {'; '.join(parts)}."


def natural_step(term: Term, encoding: Encoding) -> tuple[float, str]:
    """A round change in a term, near its standard deviation, and the words for it."""
    factor, *others = term.factors
    item = next(item for item in encoding.covariates if item.name == factor.column)
    if not others and (factor.is_missing or factor.level is not None):
        return 1.0, f"where {term.name}"
    if not others and term.two_valued:
        high, low = number_text(item.high), number_text(item.low)
        return item.high - item.low, f"with {term.name} = {high} rather than {low}"
    step = 10.0 ** round(math.log10(term.scale))
    return step, f"for each {number_text(step)} more in {term.name}"


def term_readings(fit: RuleFit, index: int, arm: int) -> dict[str, Reading]:
    """By term, leaving out the intercept, for one arm against the reference."""
    study, words = fit.study, Wording.of(fit).on_average
    encoding, arms = study.sample.stages[index].encoding, study.sample.arms[index]
    effects = contrast_rows(fit.effect_modification, study, index, arm)
    marked = contrast_rows(fit.highlighted, study, index, arm)
    prognosis = stage_rows(fit.prognosis, index)
    in_rule = pd.Series(False, effects.index)
    if fit.settings.form == "linear":
        table = contrast_rows(fit.table, study, index, arm)
        in_rule = (table["ci_low"] > 0) | (table["ci_high"] < 0)
    findings = findings_of(fit)
    differing = {d.variable for d in findings.differences if (d.index, d.arm) == (index, arm)}
    benefit = benefit_name(fit)
    whose = (
        benefit if arms.is_pair else f"{benefit} of {arms.name(arm)} over {arms.name(REFERENCE)}"
    )

    def read(term: Term) -> Reading:
        name, row = term.name, effects.loc[term.name]
        subject = f"“{name}”" if " " in name else name
        step, when = natural_step(term, encoding)
        gain = scaled(row, step * fit.study.sample.direction)
        if math.isnan(row["std_error"]):
            sentence = (
                f"Too few clusters differ in {subject} to say whether it changes the {whose}."
            )
            return Reading("Too few clusters", sentence, NOTHING_FOUND)
        if row["p_adjusted"] < ALPHA:
            grows = gain["estimate"] > 0
            amount = words.size(gain if grows else scaled(gain, -1))
            moves = f"{when}, it {'grows' if grows else 'shrinks'} by {amount}"
            return Reading(f"Changes the {benefit}", f"{subject} changes the {whose}: {moves}.", 0)
        span = f"{when}, the {benefit} moves by {words.with_interval(gain, change=True)}"
        if row["p_value"] < ALPHA:
            span += ", which chance can explain among this many terms"
        absent = f"other things equal there is no evidence that it changes the {whose}: {span}."
        columns = {factor.column for factor in term.factors}
        if not marked[name] and columns <= differing:
            sentence = (
                f"The {whose} does differ between subgroups by {listing(columns, quote=False)} "
                f"(see Who benefits). Other things equal, no steady trend is shown: {span}."
            )
            return Reading("Its subgroups differ", sentence, 1)
        if not marked[name] and columns <= set(findings.leaned_on(index)):
            sentence = (
                f"{subject} may matter along a curve or with other covariates (see Who benefits). "
                f"Other things equal, no steady trend is shown: {span}."
            )
            return Reading("May matter in other ways", sentence, 1)
        if marked[name] and not arms.is_pair:
            # An arm's score moves with any term that decides between it and a third arm.
            sentence = f"{subject} matters for the choice, perhaps through another arm, though"
            return Reading("Matters among the arms", f"{sentence} {absent}", 1)
        if marked[name]:
            sentence = f"{subject} matters for this quantile, perhaps through the spread, though"
            return Reading("Matters for this quantile", f"{sentence} {absent}", 1)
        facts = ["is significant in the rule"] if in_rule[name] else []
        if prognosis.loc[name, "p_adjusted"] < ALPHA:
            facts.append("predicts the outcome")
        if not facts:
            return Reading("No evidence", f"For {subject}, {absent}", NOTHING_FOUND)
        sentence = f"{subject} {' and '.join(facts)}, but {absent}"
        if in_rule[name]:
            return Reading("Significant in the rule only", sentence, 2)
        return Reading("No evidence; predicts outcome", sentence, 3)

    return {term.name: read(term) for term in encoding.terms}


def overall_reading(fit: RuleFit, index: int, arm: int) -> str:
    """An arm's average benefit, and the joint test that every arm's is the same for everyone."""
    arms, words = fit.study.sample.arms[index], Wording.of(fit).on_average
    effect = contrast_rows(fit.effect_modification, fit.study, index, arm).iloc[0]
    average = (
        f"On average, {arms.name(arm)} rather than {arms.name(REFERENCE)} changes the "
        f"{words.measure} by {words.with_interval(effect, change=True)}."
    )
    if words.is_risk and not words.cost:
        average += f" The number needed to treat is {words.needed_to_treat(effect)}."
    if math.isnan(fit.joint_p_values[index]):
        return average
    return f"{average} {_joint_reading(fit, index)}"


def _joint_reading(fit: RuleFit, index: int) -> str:
    joint, is_pair = fit.joint_p_values[index], fit.study.sample.arms[index].is_pair
    name = "joint test" if is_pair else "joint test over all the arms"
    test = f"{name}, {p_words(joint)}"
    singled_out = bool((stage_rows(fit.effect_modification, index)["p_adjusted"] < ALPHA).any())
    if joint < ALPHA:
        effect = "that effect" if is_pair else "the effect of at least one arm"
        which = "" if singled_out else ", though no single one can be picked out"
        return f"Taken together, the covariates change {effect} ({test}){which}."
    if singled_out:
        where = "" if is_pair else " for at least one arm"
        return f"A single term stands out{where}, though all together do not ({test})."
    effect = "that effect" if is_pair else "any arm's effect"
    if (findings := findings_of(fit)).effects.p_values[index] < ALPHA and findings.varies:
        return (
            f"The rule's terms show no steady trend in {effect} ({test}), but the benefit does "
            "vary: see Who benefits."
        )
    return f"There is no evidence of a steady trend in {effect} across the covariates ({test})."
