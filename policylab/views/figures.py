"""A result's figures, for a notebook."""

from plotly.graph_objects import Figure

from policylab.methods.rule_fit import RuleFit
from policylab.methods.who_benefits import Effects
from policylab.views.blocks import Chart, Folded, Forest
from policylab.views.charts.benefit import curve_chart, forest_chart, predicted_chart
from policylab.views.charts.curves import outcome_chart, qini_chart
from policylab.views.charts.intervals import coefficient_chart
from policylab.views.charts.people import treatment_map
from policylab.views.charts.resamples import bootstrap_chart, stability_chart
from policylab.views.charts.tree import tree_chart
from policylab.views.contrasts import at_contrast
from policylab.views.ope import by_estimator, estimator_chart
from policylab.views.sections import rules
from policylab.views.sections.checks import check_charts
from policylab.views.sections.forests import Forests
from policylab.views.text.benefit import contrasts
from policylab.views.text.wording import AnyResult, Wording, at_stage


def figures(result: AnyResult | Effects) -> dict[str, Figure]:
    """Plotly figures by name, such as "outcomes", "coefficients" or "balance, stage 2".

    With more than two arms, those of one contrast are named as in "coefficients (B against A)".
    """
    if isinstance(result, Effects):
        return {name: chart.figure for name, chart in _benefit_charts(result).items()}
    charts = {"outcomes": outcome_chart(result)}
    if isinstance(result, RuleFit):
        charts |= _rule_charts(result)
    else:
        charts["estimators"] = estimator_chart(by_estimator(result), Wording.of(result))
    charts |= check_charts(result)
    return {name: chart.figure for name, chart in charts.items()}


def _benefit_charts(effects: Effects) -> dict[str, Chart]:
    charts = {}
    for index, arm in contrasts(effects.study):
        forests, at = Forests(effects, index, arm), at_contrast(effects.study, index, arm)
        for block in [*forests.subgroups(), *forests.by_risk()]:
            for forest in block.build() if isinstance(block, Folded) else [block]:
                if isinstance(forest, Forest):
                    charts[forest.title[0].lower() + forest.title[1:]] = forest_chart(forest)
        for name in effects.curve_covariates(index + 1):
            charts[f"along {name}{at}"] = curve_chart(effects, index, arm, name)
        charts[f"calibration{at}"] = predicted_chart(effects, index, arm)
    return charts


def _rule_charts(fit: RuleFit) -> dict[str, Chart]:
    charts: dict[str, Chart] = {}
    is_entropy = fit.settings.objective == "entropy"
    for index, arms in enumerate(fit.study.sample.arms):
        stage, by_arm = at_stage(fit.study, index), {}
        charts[f"stability{stage}"] = stability_chart(fit, index)
        if fit.settings.form == "tree":
            charts[f"tree{stage}"] = tree_chart(fit, index)
        elif index in rules.stages_with_terms(fit):
            charts[f"map{stage}"] = treatment_map(fit, index)
            by_arm["coefficients"] = coefficient_chart
        if is_entropy and fit.n_boot:
            by_arm["bootstrap"] = bootstrap_chart
        for name, draw in by_arm.items():
            for arm in arms.others:
                charts[name + at_contrast(fit.study, index, arm)] = draw(fit, index, arm)
    if not is_entropy and len(fit.study.sample.stages) == 1:
        charts["qini"] = qini_chart(fit)
    return charts
