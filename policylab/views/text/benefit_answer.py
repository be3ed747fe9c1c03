"""The first sentence of the Who benefits page."""

import math

import pandas as pd

from policylab.base.errors import listing
from policylab.methods.who_benefits import Effects
from policylab.stats.estimates import ALPHA
from policylab.views.blocks import Answer
from policylab.views.contrasts import contrast_rows
from policylab.views.text.answers import no_verdict, sentences
from policylab.views.text.benefit import (
    Findings,
    Room,
    contrasts,
    effect_name,
    findings_of,
    p_words,
)
from policylab.views.text.wording import Wording, capitalised


def benefit_answer(effects: Effects) -> Answer:
    if effects.verdict == "withheld":
        return no_verdict(effects)
    findings, words = findings_of(effects), Wording(effects.study)
    room = Room.of(findings, words)
    if math.isnan(effects.p_value):
        text = "There is nothing to tell people apart by, so the data cannot say who benefits most."
        return Answer(text, "no-evidence", f"{capitalised(_average(findings, words))}.")
    test, other = p_words(effects.p_value), _other_measure(effects)
    if findings.varies:
        evidence = f"A benefit that is the same for everyone would rarely give such data ({test})."
        meaning = "That alone does not show that anyone should get another arm."
        if findings.changes_sides:
            meaning = "An arm that helps one group seems to do worse for another."
        detail = sentences(evidence, meaning, room.sentence if room else "", other)
        return Answer(_how_it_varies(findings, words), "varies", detail)
    lead = _lead(findings, words)
    text = f"There is no {'firm ' if lead else ''}evidence that the average benefit varies ({test})"
    if len(effects.study.sample.stages) == 1:
        text += f": {_average(findings, words)}"
    caution = room.sentence if room else "That does not show that it is the same for everyone."
    return Answer(f"{text}.", "no-evidence", sentences(lead, other, caution))


def _other_measure(effects: Effects) -> str:
    """What is shaded below, where the subgroups are not compared on the mean."""
    if effects.tau is None and effects.time is None:
        return ""
    names = dict.fromkeys(each.variable for each in Findings(effects).differences)
    measure = Wording(effects.study, effects.tau, time=effects.time).measure
    return f"The effect on the {measure} differs by {listing(names, 4, False)}." if names else ""


def _average(findings: Findings, words: Wording) -> str:
    """Of the contrast that the page opens on."""
    arm = leading_arm(findings.effects, 0)
    row = contrast_rows(findings.effects.average, words.study, 0, arm).iloc[0]
    return f"overall, {effect_name(words, 0, arm)} is {words.with_interval(row, change=True)}"


def _how_it_varies(findings: Findings, words: Wording) -> str:
    if findings.differences:
        widest = findings.differences[0]
        effect = effect_name(words, widest.index, widest.arm)
        return f"The benefit varies {findings.with_what}: {effect} goes {widest.span(words)}."
    index, arm, quarters = _best_predicted(findings.effects)
    leaned_on = findings.leaned_on(index)
    if not (leaned_on or findings.slopes):
        return "The benefit varies, but the data cannot single out a covariate that it varies with."
    how = findings.with_what or f"in a way that seems to involve {listing(leaned_on, 4, False)}"
    low, high = quarters.iloc[0], quarters.iloc[-1]
    if not (leaned_on and low["estimate"] < high["estimate"]):
        return f"The benefit varies {how}."
    return (
        f"The benefit varies {how}: among held-out people, {effect_name(words, index, arm)} goes "
        f"from {words.number(low, True)} where it is predicted to be lowest to "
        f"{words.number(high, True)} where highest."
    )


def _best_predicted(effects: Effects) -> tuple[int, int, pd.DataFrame]:
    """The contrast whose held-out quarters differ most, with those quarters."""
    study = effects.study
    found = [(*at, contrast_rows(effects.calibration, study, *at)) for at in contrasts(study)]
    gaps = pd.Series([rows["estimate"].iloc[-1] - rows["estimate"].iloc[0] for *_, rows in found])
    return found[gaps.fillna(-math.inf).argmax()]


def _lead(findings: Findings, words: Wording) -> str:
    """What any one test points to, so that this answer never denies what another page shades."""
    if findings.differences:
        widest = findings.differences[0]
        effect = effect_name(words, widest.index, widest.arm)
        if widest.rows["planned"].all():
            test = p_words(widest.rows["p_interaction"].iloc[0])
            span = widest.span(words)
            return f"By a grouping named beforehand, though, {effect} goes {span} ({test})."
        return f"One lead needs another study to confirm it: {effect} goes {widest.span(words)}."
    if findings.slopes:
        return f"One lead needs another study to confirm it: it may vary {findings.with_what}."
    if (findings.effects.tests < ALPHA).any(axis=None):
        return "One of the four tests behind this hints that it varies, which chance can explain."
    return ""


def leading_arm(effects: Effects, index: int) -> int:
    """The contrast to open on: the one that the answer is about, or else the best arm's."""
    study, findings = effects.study, findings_of(effects)
    named = [each.arm for each in findings.differences if each.index == index]
    if findings.varies and (predicted := _best_predicted(findings.effects))[0] == index:
        named.append(predicted[1])
    benefits = study.sample.direction * effects.variation.decisions[index].effects.mean(axis=1)
    return [*named, int(benefits.argmax()) + 1][0]
