"""The tables and pictures agree with the results behind them."""

import numpy as np
import pandas as pd
import pytest

from policylab import Stage, quantile_otr
from policylab.analysis import EntropyOptions, OtrOptions
from policylab.lab.truth import population
from policylab.study.study import Study
from policylab.views.blocks import Chart
from policylab.views.charts.by_tau import tau_charts
from policylab.views.entropy import entropy_view
from policylab.views.figures import figures
from policylab.views.ope import ope_view
from policylab.views.otr import otr_view
from policylab.views.text import numbers
from policylab.views.text.wording import percentile
from tests.views.reading import html_of, results_of, simulated, titled, trial, unfolded


def older_benefit(x, treated, random):
    return treated * (x.age - 55) / 5 + random.normal(size=len(x))


@pytest.mark.parametrize("method", ["adjusted", "published"])
def test_wagers_x1_predicts_the_outcome_without_changing_the_benefit(method):
    results = simulated("wager", entropy=EntropyOptions(method=method, n_boot=100))
    blocks = unfolded(entropy_view(results), open_folds=False)
    in_rule = results.entropy.table.loc["X1", "p_value"] < 0.05
    opening = "X1 is significant in the rule and" if in_rule else "X1"
    claim = "predicts the outcome, but other things equal there is no evidence"
    assert f"{opening} {claim}" in html_of(blocks)
    table = titled(blocks, "The rule's coefficients")
    assert not any(table.highlight)
    assert (table.shown.loc["X1", "Reading"] == "Significant in the rule only") == in_rule


def test_highlighting_follows_the_fit_and_a_quantile_rule_speaks_of_the_average():
    results = results_of(trial(older_benefit))
    for view, fit in ((entropy_view, results.entropy), (otr_view, results.otr)):
        table = titled(unfolded(view(results), open_folds=False), "The rule's coefficients")
        assert table.highlight == fit.highlighted.tolist() and fit.highlighted["age"]
        assert ("average benefit" in table.spans[1][0]) == (view is otr_view)
        assert table.data["estimate"].equals(fit.table["estimate"])


def test_histograms_are_binned_and_count_every_resample():
    study = trial(older_benefit)
    blocks = unfolded(entropy_view(results_of(study, entropy=EntropyOptions(n_boot=300))))
    bars = titled(blocks, "Bootstrap histograms").figure.data
    assert len(bars) == 5 and all(len(bar.x) < 50 and sum(bar.y) == 300 for bar in bars)
    sandwich = entropy_view(results_of(study, entropy=EntropyOptions(n_boot=0)))
    assert "Bootstrap histograms" not in html_of(unfolded(sandwich))


def test_the_map_colours_people_and_draws_its_line_as_the_rule_decides():
    results = simulated("wang2", 3000, otr=OtrOptions(tau=0.25))
    chart = titled(unfolded(otr_view(results), open_folds=False), "Who the rule")
    treated, control, own, mean = chart.figure.data
    assert chart.person_level and len(treated.x) + len(control.x) < 1000

    def recommended(fit, x1, x2):
        return fit.rule.recommend(pd.DataFrame({"x1": np.ravel(x1), "x2": np.ravel(x2)})) == 1

    assert recommended(results.otr, treated.x, treated.y).all()
    assert not recommended(results.otr, control.x, control.y).any()
    for fit, line in ((results.otr, own), (results.mean, mean)):
        assert (recommended(fit, *np.meshgrid(line.x, line.y)) == (np.ravel(line.z) > 0)).all()


@pytest.mark.parametrize(
    "covariates", [[], ["age"], ["site"], ["site", "smoker"], ["age", "site", "smoker"]]
)
def test_the_map_takes_any_covariates_and_says_when_it_leaves_some_out(covariates):
    results = results_of(trial(older_benefit, n=300, covariates=covariates))
    text = html_of(unfolded(otr_view(results)))
    assert ("Who the rule would treat" in text) == bool(covariates)
    assert ("typical on the other covariate," in text) == (len(covariates) == 3)


def test_the_truth_is_drawn_only_for_a_simulation():
    results = simulated("linear", 400)
    traces = titled(unfolded(ope_view(results)), "Outcome quantiles").figure.data
    own, *rivals = (trace for trace in traces if trace.name == "Truth")
    assert len(rivals) == 2
    assert np.allclose(own.y, population(results.design, results.otr.rule).quantiles(own.x))
    assert "truth" not in html_of(unfolded(ope_view(results_of(results.study))))


def test_the_quantile_plot_follows_tau_into_the_tail():
    results = results_of(trial(older_benefit), otr=OtrOptions(tau=0.99))
    curve = titled(unfolded(otr_view(results), open_folds=False), "Outcome quantiles").figure.data[
        -1
    ]
    assert 0.95 < min(curve.x) < 0.99 < max(curve.x) < 1


def test_a_tree_is_a_flow_chart_of_its_leaves_beside_the_linear_rule():
    results = simulated("bent", otr=OtrOptions(objective="mean", form="tree"))
    blocks = unfolded(otr_view(results))
    boxes = [label["text"] for label in blocks[1].figure.to_dict()["layout"]["annotations"]]
    leaves = [box for box in boxes if "people" in box]
    assert len(leaves) == len(results.otr.table) > 1
    for box, people in zip(leaves, results.otr.table["people"], strict=True):
        assert f"{people:,} people" in box and "Effect " in box
    compared = titled(blocks, "The tree beside").data["estimate"]
    assert compared["Tree"] == results.otr.value.loc["rule", "estimate"] != compared["Linear rule"]


@pytest.mark.parametrize("view", [entropy_view, otr_view, ope_view])
def test_several_stages_name_each_fixed_sequence_and_repeat_no_title(view):
    blocks = unfolded(view(simulated("two-stage", 500)))
    assert "Everyone on a1 = 1 then a2 = 0" in html_of(blocks)
    titles = [block.title for block in blocks if isinstance(block, Chart)]
    assert len(set(titles)) == len(titles) and "Balance, stage 2" in titles


@pytest.mark.parametrize("view", [entropy_view, otr_view, ope_view])
def test_users_names_stay_text(view):
    frame = trial(older_benefit, n=300).frame.rename(columns={"age": "<u>age", "y": "<u>y %{x}"})
    frame["arm"] = frame["arm"].replace({"drug": "<u>drug"})
    study = Study(frame, "<u>y %{x}", "arm", ["<u>age", "site"], treated="<u>drug", propensity=0.5)
    for block in unfolded(view(results_of(study))):
        drawn = str(block.figure.to_dict()) if isinstance(block, Chart) else html_of([block])
        assert "<u>" not in drawn


def test_figures_are_one_call_away():
    results = results_of(trial(older_benefit, n=300))
    assert {"outcomes", "coefficients", "bootstrap", "balance"} <= set(figures(results.entropy))
    assert {"map", "qini"} <= set(figures(results.otr))
    assert "estimators" in figures(results.ope)
    unfolded(Chart(name, figure) for name, figure in figures(results.otr).items())


def test_numbers_are_rounded_to_their_standard_error():
    assert numbers.rounded(1794.34, 671.0) == "1,790"
    assert numbers.rounded(np.float64(0.01234), 0.0042, signed=True) == "+0.0123"
    assert (
        numbers.interval({"ci_low": 626, "ci_high": np.inf, "std_error": np.nan}) == "626 or more"
    )
    assert [numbers.share(value) for value in (0, 0.001, 0.999, 1)] == [
        "0%",
        "under 1%",
        "over 99%",
        "100%",
    ]
    ranks = [percentile(tau).split()[0] for tau in (0.01, 0.11, 0.22, 0.5, 0.991)]
    assert ranks == ["1st", "11th", "22nd", "median", "99.1th"]


def test_a_long_table_leads_with_what_matters_and_loses_no_term():
    names = [f"m{number}" for number in range(35)]
    markers = pd.DataFrame(np.random.default_rng(1).normal(size=(800, 35)), columns=names)
    frame = trial(older_benefit).frame.join(markers)
    study = Study(frame, "y", "arm", [*names, "age"], treated="drug", propensity=0.5)
    blocks = unfolded(entropy_view(results_of(study, entropy=EntropyOptions(n_boot=0))))
    first, rest = (
        titled(blocks, f"The rule's coefficients: the {w}") for w in ("leading", "other")
    )
    assert len(first.shown) == 16 and first.highlight[first.shown.index.get_loc("age")]
    assert sorted([*first.shown.index, *rest.shown.index]) == sorted(first.data.index)


def test_stages_that_share_arm_labels_each_have_a_curve_of_the_share_treated():
    arms = {1: "drug", 0: "placebo"}
    frame = simulated("two-stage", 400).study.frame.replace({"a1": arms, "a2": arms})
    stages = [Stage(f"a{k}", [f"x{k}"], treated="drug") for k in (1, 2)]
    chart = tau_charts(quantile_otr(Study(frame, "y", stages=stages)))[0]
    assert [trace["name"] for trace in chart.figure.to_dict()["data"]] == [
        "drug, stage 1",
        "drug, stage 2",
    ]


def test_a_coefficient_that_cannot_be_placed_has_no_interval_and_says_why():
    results = results_of(trial(lambda x, treated, random: 3 * treated + random.normal(size=len(x))))
    blocks = unfolded(otr_view(results), open_folds=False)
    table = titled(blocks, "The rule's coefficients")
    assert set(table.shown["Std. error"]) == {numbers.NOT_AVAILABLE} and not any(table.highlight)
    assert "cannot place" in html_of(blocks) and "nan" not in html_of(blocks).split()
