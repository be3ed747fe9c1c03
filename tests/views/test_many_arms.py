"""With three or more arms, the views name the right arms, and stay short enough to read."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

import policylab
from policylab import Stage, Study
from policylab.analysis import EntropyOptions, OpeOptions, OtrOptions, StagePolicy
from policylab.base import limits
from policylab.export.text import blocks_text
from policylab.rules.boundaries import Linear
from policylab.rules.saving import rule_bytes
from policylab.views.blocks import Chart, Metrics, OneAtATime, Table
from policylab.views.charts import theme
from policylab.views.data import baseline_table, data_view
from policylab.views.entropy import entropy_view
from policylab.views.evidence import evidence_view, scoring_summary
from policylab.views.figures import figures
from policylab.views.ope import ope_view
from policylab.views.otr import otr_view
from policylab.views.overview import comparison_view
from policylab.views.person import person_view, prediction_view
from policylab.views.text.methods import methods_view
from tests.views.reading import arms_trial, html_of, results_of, titled, unfolded

VIEWS = [entropy_view, otr_view, ope_view]
QUICK = {"entropy": EntropyOptions(n_boot=50)}
LADDER = {"placebo": 0, "low": 1, "high": 2, "herb": -1}


def standings(blocks):
    table = next(b for b in blocks if isinstance(b, Table) and "Standing" in b.shown)
    return list(table.shown["Standing"].rename(lambda x: x.removeprefix("Everyone on ")).items())


@pytest.fixture(scope="module")
def ladder():
    return results_of(arms_trial(LADDER), **QUICK)


@pytest.fixture(scope="module")
def tie():
    return results_of(arms_trial({"placebo": 0, "pill": 1, "patch": 1, "herb": -1}), **QUICK)


@pytest.fixture(scope="module")
def crossing():
    """The young do best on the pill, and the old on the patch."""
    effects = {"placebo": 0, "pill": 2, "patch": lambda x: 1 + (x.age - 55) / 4}
    return results_of(arms_trial(effects), **QUICK)


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("higher", "order", "verb"),
    [
        (True, ["high", "low", "placebo", "herb"], "raises"),
        (False, ["herb", "placebo", "low", "high"], "lowers"),
    ],
)
def test_the_best_arm_is_named_with_its_runner_up_in_either_direction(view, higher, order, verb):
    blocks = unfolded(view(results_of(arms_trial(LADDER, higher_is_better=higher), **QUICK)))
    best, second, third, last = order
    said = f"{blocks[0].text} {blocks[0].detail}"
    assert f"utting everyone on {best} {verb} the " in said
    assert f"compared with everyone on {second}, the next best" in said
    assert f"{second}, {third} and {last} are clearly worse" in said
    assert standings(blocks) == [(best, "Best"), *((arm, "Clearly worse") for arm in order[1:])]


def test_the_best_arm_is_also_set_against_the_reference(ladder):
    gain = ladder.entropy.contrasts.loc["all high - all placebo", "estimate"]
    answer, *blocks = unfolded(entropy_view(ladder))
    assert f"the reference, high raises the mean of y by {gain:.3f} (" in answer.detail
    (tiles,) = (block.items for block in blocks if isinstance(block, Metrics))
    labels = ["Against everyone on placebo", "Against everyone on high", "Would get high"]
    assert [tile.label for tile in tiles[1:]] == labels


@pytest.mark.parametrize("view", VIEWS)
def test_a_tie_for_best_does_not_hide_the_arms_that_are_worse(view, tie):
    answer, *blocks = unfolded(view(tie))
    said = f"{answer.text} {answer.detail}".replace("patch and pill", "pill and patch")
    assert answer.kind == "cannot-tell"
    assert "pill and patch could be best, while placebo and herb are clearly worse" in said
    assert [place for _, place in standings(blocks)] == 2 * ["Could be best"] + 2 * [
        "Clearly worse"
    ]


def test_equal_arms_are_neither_best_nor_worse():
    results = results_of(arms_trial({"placebo": 0, "pill": 0, "patch": 0}), **QUICK)
    answer, *blocks = unfolded(entropy_view(results))
    assert "No single arm is clearly best either, and none is clearly worse" in answer.detail
    assert {place for _, place in standings(blocks)} == {"Could be best"}


def test_a_saved_rule_says_which_arms_are_ruled_out(tie, crossing):
    tied, helping = (
        next(evidence_view(policylab.load_rule(rule_bytes(results.entropy.rule))))
        for results in (tie, crossing)
    )
    assert tied.text.endswith("could be best, while herb and placebo are clearly worse.")
    assert helping.detail.endswith("pill is best, while patch and placebo are clearly worse.")


@pytest.mark.parametrize("view", VIEWS)
def test_when_personalising_helps_the_detail_ranks_the_arms(view, crossing):
    answer = next(view(crossing))
    assert answer.text.startswith("Personalising helps")
    assert "alike, pill is best, while patch and placebo are clearly worse" in answer.detail


def test_a_withheld_verdict_gives_no_arm_a_standing():
    options = OpeOptions(policy=(StagePolicy(text="all high"),), estimator="direct")
    blocks = unfolded(ope_view(results_of(arms_trial(LADDER), ope=options)))
    assert "no verdict" in titled(blocks, "Median of y with one arm").title
    assert "worse" not in html_of(blocks) and "Best" not in html_of(blocks)


def test_each_contrast_has_its_own_rows_and_highlights(crossing):
    fit, blocks = crossing.entropy, unfolded(entropy_view(crossing))
    for arm, marked in (("pill", [False] * 3), ("patch", [False, True, False])):
        table = titled(blocks, f"The rule's coefficients ({arm} against placebo)")
        assert table.data["estimate"].equals(fit.table.loc[arm, "estimate"])
        assert table.highlight == marked
        bars = titled(blocks, f"Bootstrap histograms ({arm}").figure.data[1]
        assert bars.x[0] < fit.table.loc[(arm, "age"), "estimate"] < bars.x[-1]
    text = html_of(blocks)
    assert (
        "age changes the benefit of patch over placebo: for each 10 more in age, it grows" in text
    )
    assert "Terms that change the benefit: for patch, age." in text
    assert "(pill against placebo)" in blocks_text(entropy_view(crossing))


def test_a_term_that_favours_a_third_arm_is_not_said_to_change_this_ones_benefit(crossing):
    blocks = unfolded(otr_view(crossing))
    reading = titled(blocks, "The rule's coefficients (pill").shown.loc["age", "Reading"]
    assert reading not in ("Changes the average benefit", "Matters for this quantile")
    assert "no evidence that it changes the average benefit of pill over placebo" in html_of(blocks)


def test_selectors_open_on_the_leading_arm(ladder):
    selectors = [block for block in entropy_view(ladder) if isinstance(block, OneAtATime)]
    assert {each.options[each.first] for each in selectors} == {"high against placebo"}


def test_selectors_on_a_page_move_together():
    def page():
        from policylab.ui.render import render
        from policylab.views.blocks import OneAtATime, Text

        options = ["*A*", "www.b.org", "C"]
        render(2 * [OneAtATime("Shown", options, lambda place: [Text(options[place])], 1)], "view")

    def shown():
        return [item.proto.body.split(">")[1].removesuffix("</p") for item in app.get("html")]

    app = AppTest.from_function(page, default_timeout=60).run()
    assert shown() == ["www.b.org"] * 2
    for place, option in ((1, "*A*"), (0, "C")):
        app.selectbox[place].set_value(option).run()
        assert shown() == [box.value for box in app.selectbox] == [option] * 2


def test_the_value_table_has_a_row_per_policy(ladder):
    table, value = titled(unfolded(entropy_view(ladder)), "Held-out mean"), ladder.entropy.value
    assert len(table.shown) == 5
    for arm in ("placebo", "low", "herb"):
        row = table.shown.loc[f"Everyone on {arm}"]
        shown = [float(row[name].replace("−", "-")) for name in ("Estimate", "Difference")]
        expected = value.loc[[f"all {arm}", f"rule - all {arm}"], "estimate"].tolist()
        assert shown == pytest.approx(expected, abs=0.006)


def test_the_map_gives_each_person_their_arms_colour(crossing):
    chart = titled(unfolded(otr_view(crossing), open_folds=False), "Who would get which arm")
    for arm, trace in zip((1, 2), chart.figure.data, strict=False):
        people = pd.DataFrame({"age": trace.x, "smoker": np.round(trace.y)})
        assert set(crossing.otr.rule.recommend(people)) == {trace.name}
        assert trace.marker.color == theme.ARMS[arm].colour
    assert len(set(theme.ARMS)) == len({look.symbol for look in theme.ARMS}) == limits.ARMS


def test_a_tree_under_a_budget_names_each_leafs_arm_lottery_and_cost(crossing):
    options = OtrOptions(objective="mean", form="tree", budget=0.3, cost={"pill": 0.5, "patch": 1})
    results = results_of(crossing.study, otr=options, **QUICK)
    blocks, leaves = unfolded(otr_view(results)), results.otr.table
    shown = titled(blocks, "The tree's leaves").shown
    assert shown["The tree picks"].tolist() == leaves["recommendation"].tolist()
    assert shown["Effect of"].tolist() == leaves["arm"].tolist()
    assert "compared with 30% on pill at random" in blocks[0].text
    assert "Everyone on patch (over budget)" in titled(blocks, "Held-out mean").shown.index
    assert "a cost of 0.5 for pill and 1 for patch" in html_of(methods_view(results))


@pytest.mark.parametrize(("age", "picked", "sign"), [(62, "patch", 1), (56, "pill", -1)])
def test_a_persons_pick_is_explained_against_the_runner_up(crossing, age, picked, sign):
    person = pd.DataFrame({"age": [age], "smoker": [0]})
    blocks = unfolded(person_view(crossing.mean.rule, person, 1))
    figure = titled(blocks, "What drove it").figure
    *pushes, total = figure.data[0].x
    assert blocks[0].items[0].value == picked
    assert figure.layout.xaxis.title.text == "← pill · patch →"
    assert sum(pushes) == pytest.approx(total) and np.sign(total) == sign
    (table,) = prediction_view(crossing.study, person, 0)
    truth = {"pill": 2, "patch": 1 + (age - 55) / 4, "placebo": 0}
    assert table.data["Typical (median)"].to_dict() == pytest.approx(truth, abs=0.5)


def test_scoring_counts_each_arm(crossing):
    rule, people = crossing.mean.rule, pd.DataFrame({"age": [40, 45, 80], "smoker": 0})
    first = next(scoring_summary(rule, rule.assess(people), 1, []))
    assert first.text == "The rule picks pill for 2 and patch for 1, of 3 people."


def test_the_baseline_gives_the_largest_difference_from_the_reference(ladder):
    frame = ladder.study.frame
    frame = frame.assign(age=frame["age"] - 5 * (frame["arm"] == "high"))
    ages = frame.groupby("arm")["age"].agg(["mean", "var"]).loc[["high", "placebo"]]
    row = baseline_table(Study.from_roles(frame, ladder.study.roles)).data.loc["age"]
    assert row.iloc[-1] == pytest.approx(-ages["mean"].diff().iloc[1] / ages["var"].mean() ** 0.5)


def test_twelve_arms_make_no_wall():
    study = arms_trial({f"dose {k}": k / 2 for k in range(limits.ARMS)}, n=2400)
    results = results_of(study, entropy=EntropyOptions(n_boot=0), ope=OpeOptions(policy="entropy"))
    for view in (data_view, entropy_view, ope_view):
        for block in unfolded(view(results), open_folds=False):
            if isinstance(block, Table):
                assert block.shown.shape[0] <= limits.ARMS and block.shown.shape[1] <= 8
            elif isinstance(block, Chart):
                assert (
                    sum(getattr(trace, "fill", "") == "toself" for trace in block.figure.data) <= 3
                )
    assert standings(unfolded(ope_view(results)))[0] == ("dose 11", "Best")
    assert "coefficients (dose 7 against dose 0)" in figures(results.entropy)


def test_stages_with_different_arms_name_the_best_sequence():
    frame = arms_trial({"wait": 0, "drug": 0, "talk": 2}).frame
    frame["next"] = np.random.default_rng(1).choice(["stop", "boost"], len(frame))
    frame["y"] += frame["next"] == "boost"
    stages = [
        Stage("arm", ["age"], arms=["wait", "drug", "talk"], randomized=True),
        Stage("next", ["smoker"], arms=["stop", "boost"], randomized=True),
    ]
    results = results_of(Study(frame, "y", stages=stages), **QUICK)
    for view in VIEWS:
        blocks = unfolded(view(results))
        assert standings(blocks)[:2] == [
            ("talk then boost", "Best"),
            ("talk then stop", "Clearly worse"),
        ]
        titles = [block.title for block in blocks if isinstance(block, Chart)]
        assert len(set(titles)) == len(titles)
    assert "Against everyone on talk then boost" in next(comparison_view(results)).shown
    assert len(titled(unfolded(data_view(results)), "People on each path").shown) == 6


def test_a_pick_that_most_resampled_rules_reject_is_not_headlined(crossing):
    rule, person = crossing.mean.rule, pd.DataFrame({"age": [70], "smoker": [0]})
    assert next(person_view(rule, person, 1)).items[0].label == "Recommendation"
    opposite = Linear.of(-np.array(rule.stages[0].boundary.coefficients))
    unsteady = replace(rule, resampled=((opposite,) * 12,))
    assert next(person_view(unsteady, person, 1)).items[0].label == "What the rule would pick"


def test_selectors_open_on_the_arm_that_a_winning_rule_gives_most():
    random = np.random.default_rng(0)
    x, arm = random.normal(size=3000), random.integers(3, size=3000)
    # Arm 1 is better on average, through a few who gain much, and arm 2 is best for most people.
    effects = np.choose(arm, [0 * x, 4 * np.maximum(x, 0) - 0.5, 0.8 + 0 * x])
    frame = pd.DataFrame({"x": x, "a": arm, "y": effects + random.normal(size=3000)})
    results = results_of(Study(frame, "y", "a", ["x"], arms=range(3), randomized=True), **QUICK)
    assert results.entropy.verdict.kind == "personalise"
    assert results.entropy.standing.fixed[0].arms == (1,)
    selectors = [block for block in entropy_view(results) if isinstance(block, OneAtATime)]
    assert {each.options[each.first] for each in selectors} == {"a = 2 against a = 0"}
