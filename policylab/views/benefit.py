"""The view of who benefits."""

from collections.abc import Iterator
from functools import partial

from policylab.analysis import Results
from policylab.methods.who_benefits import Effects
from policylab.views.blocks import Block, Heading, OneAtATime, Text, in_pairs
from policylab.views.charts.benefit import curve_chart, predicted_chart
from policylab.views.contrasts import contrast_rows, one_contrast_at_a_time
from policylab.views.sections.forests import Forests
from policylab.views.text.benefit import findings_of, p_words
from policylab.views.text.benefit_answer import benefit_answer, leading_arm
from policylab.views.text.notes import routine_folded

CURVES_IN_REPORT = 2
TWO_QUESTIONS = (
    "Subgroups and curves take people as they come, so two related covariates can both show one "
    "difference, and neither need be its cause. The method pages ask instead what each term "
    "changes with the others held equal. A rule can also help a quantile where the average benefit "
    "does not vary, if an arm changes the spread."
)


def benefit_view(results: Results) -> Iterator[Block]:
    effects, study = results.benefit, results.study
    yield benefit_answer(effects)
    for index in range(len(study.sample.stages)):
        if len(study.sample.stages) > 1:
            yield Heading(f"Stage {index + 1}: {study.sample.arms[index].describe()}")
            if effects.verdict != "withheld" and (p_value := effects.p_values[index]) >= 0:
                yield Text(
                    f"The test that the benefit varies at this stage has {p_words(p_value)}."
                )
        build = partial(_contrast, effects, index)
        yield from one_contrast_at_a_time(study, index, build, leading_arm(effects, index))
    yield Text(TWO_QUESTIONS, "note")
    yield from routine_folded([caveat for caveat in effects.caveats if not caveat.withholds])


def _contrast(effects: Effects, index: int, arm: int) -> Iterator[Block]:
    forests = Forests(effects, index, arm)
    yield from forests.subgroups()
    charts: list[Block] = []
    if names := curves_by_interest(effects, index, arm):

        def draw(place: int) -> list[Block]:
            return [curve_chart(effects, index, arm, names[place])]

        charts.append(OneAtATime("The effect along", names, draw, most=CURVES_IN_REPORT))
    if contrast_rows(effects.calibration, effects.study, index, arm)["estimate"].count() > 1:
        charts.append(predicted_chart(effects, index, arm))
    yield from in_pairs(charts)
    yield from forests.by_risk()


def curves_by_interest(effects: Effects, index: int, arm: int) -> list[str]:
    """Any covariate that the answer names comes first, then those named beforehand."""
    findings = findings_of(effects)
    table = contrast_rows(findings.effects.subgroups, effects.study, index, arm)
    ranked = table.sort_values(["planned", "p_interaction"], ascending=[False, True], kind="stable")
    named = [
        each.variable for each in findings.differences if (each.index, each.arm) == (index, arm)
    ]
    order = dict.fromkeys([*named, *ranked.index.get_level_values("variable")])
    return [name for name in order if name in effects.curve_covariates(index + 1)]
