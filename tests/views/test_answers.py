"""The first sentence of each view says what the evidence supports, and no more."""

import numpy as np
import pytest

from policylab import entropy_learning, simulate
from policylab.analysis import OpeOptions, OtrOptions, StagePolicy
from policylab.study.study import Study
from policylab.views.blocks import Answer, Chart, Metrics, Table, Text
from policylab.views.entropy import entropy_view
from policylab.views.evidence import evidence_view
from policylab.views.ope import ope_view
from policylab.views.otr import otr_view
from policylab.views.text.notes import caveats
from tests.views.reading import html_of, results_of, simulated, titled, trial, unfolded

VIEWS = [entropy_view, otr_view, ope_view]


def with_effect(effect, **roles):
    return trial(
        lambda x, treated, random: treated * effect(x) + random.normal(size=len(x)), **roles
    )


def rule_in_words(blocks):
    return next(b.text for b in blocks if isinstance(b, Text) and "give " in b.text.lower())


@pytest.fixture(scope="module")
def crossing():
    return with_effect(lambda x: (x.age - 55) / 5)


@pytest.mark.parametrize("view", VIEWS)
def test_the_answer_comes_first_then_a_picture_then_a_table(view, crossing):
    blocks = unfolded(view(results_of(crossing)))
    kinds = [type(block) for block in blocks]
    assert kinds[:2] == [Answer, Chart]
    assert kinds.count(Answer) == 1 and Table in kinds
    assert blocks[0].text.startswith("Personalising helps") and "95% interval" in blocks[0].text


def test_only_a_rule_that_helps_reads_as_advice(crossing):
    assert rule_in_words(unfolded(entropy_view(results_of(crossing)))).startswith("Give drug when")
    blocks = unfolded(entropy_view(results_of(with_effect(lambda x: 0))))
    assert blocks[0].text.startswith("Cannot tell")
    assert "leaves room for a rule" in blocks[0].detail
    assert rule_in_words(blocks).startswith("It would give")
    assert "not a recommendation" in html_of(blocks)


def test_a_benefit_that_varies_but_always_favours_one_arm_says_both():
    answer = next(entropy_view(results_of(with_effect(lambda x: 2 + 2 * x.smoker))))
    assert answer.text.startswith("One arm for everyone: putting everyone on drug raises the mean")
    assert "does vary with smoker" in answer.detail
    assert "no evidence that personalising does better" in answer.detail


def test_lower_is_better_is_read_the_right_way_round():
    study = with_effect(lambda x: 3 + (x.age - 55) / 20, higher_is_better=False)
    blocks = unfolded(entropy_view(results_of(study)))
    assert "putting everyone on placebo lowers the mean of y by " in blocks[0].text
    assert "−" not in blocks[0].text
    assert "age changes the benefit: for each 10 more in age, it shrinks by 0." in html_of(blocks)


def test_cannot_tell_names_the_rival_that_was_not_beaten():
    results = simulated("wang2", otr=OtrOptions(tau=0.25))
    fit, answer = results.otr, next(otr_view(results))
    unsure = (
        "all"
        if fit.value.loc["rule - all", "ci_low"] < fit.value.loc["rule - none", "ci_low"]
        else "none"
    )
    assert f"compared with everyone on a = {int(unsure == 'all')}" in answer.text


@pytest.mark.parametrize("view", VIEWS)
def test_a_withheld_verdict_gives_its_reason_once_and_no_headline_figure(view):
    results = simulated("tutorial")
    blocks = unfolded(view(results))
    assert blocks[0].kind == "withheld" and blocks[0].text.startswith("No verdict")
    assert "almost never got" in blocks[0].detail
    assert html_of(blocks).count("Under giving everyone A = 1") == 1
    assert "no verdict" in next(block.title for block in blocks if isinstance(block, Table))
    assert not any(isinstance(block, Metrics) for block in blocks)
    assert not any(any(block.highlight) for block in blocks if isinstance(block, Table))


def test_a_supported_policy_keeps_its_value_when_its_rivals_lack_overlap():
    policy = (StagePolicy(text="S1 + S2 > 0"),)
    supported = next(ope_view(simulated("tutorial", ope=OpeOptions(policy=policy))))
    unsupported = next(
        ope_view(simulated("tutorial", ope=OpeOptions(policy=(StagePolicy(text="all"),))))
    )
    assert "own value is not affected" in supported.detail
    assert "the median of R is " in supported.text and "95% interval" in supported.text
    assert unsupported.text == "No verdict: too many people have no one like them in another arm."


def test_with_a_budget_the_rival_is_a_lottery_and_values_are_net_of_cost():
    study = with_effect(lambda x: 2 + (x.age - 55) / 8)
    blocks = unfolded(
        otr_view(results_of(study, otr=OtrOptions(objective="mean", budget=0.2, cost=0.5)))
    )
    assert "compared with 20% treated at random" in blocks[0].text
    assert "mean of y net of cost" in blocks[0].text
    assert "Everyone on drug (over budget)" in titled(blocks, "Held-out mean").shown.index
    assert "Qini" in html_of(blocks)


@pytest.mark.parametrize("view", VIEWS)
def test_a_yes_no_outcome_speaks_in_risks_and_has_no_quantile_plot(view):
    study = trial(
        lambda x, treated, random: (random.random(len(x)) < 0.5 - 0.25 * treated).astype(int),
        higher_is_better=False,
    )
    results = results_of(study)
    blocks = unfolded(view(results))
    text = html_of(blocks)
    assert "risk of y" in blocks[0].text and "percentage points" in text
    assert "Outcome quantiles" not in text and "median" not in text
    if view is entropy_view:
        needed = np.ceil(-1 / results.entropy.effect_modification["estimate"].iloc[0])
        assert f"to treat is {needed:.0f} (" in text


@pytest.mark.parametrize("view", VIEWS)
def test_survival_has_curves_and_no_number_for_a_quantile_beyond_follow_up(view):
    study = trial(lambda x, treated, random: random.exponential(1 + 2 * treated))
    frame = study.frame.assign(
        seen=(study.frame.y < 1.2).astype(int), y=study.frame.y.clip(upper=1.2)
    )
    study = Study(frame, **{**vars(study.roles), "event": "seen"})
    text = html_of(unfolded(view(results_of(study))))
    assert "Survival under each policy" in text
    assert ("restricted mean" if view is entropy_view else "<td>not reached</td>") in text
    assert "nan" not in text.split() and "∞" not in text


def test_a_policy_that_is_clearly_worse_is_called_so():
    nobody = OpeOptions(policy=(StagePolicy(text="none"),))
    answer = next(ope_view(results_of(with_effect(lambda x: 2), ope=nobody)))
    assert "worse than with everyone on drug" in answer.text


def test_treating_everyone_is_not_said_to_fall_short_of_itself():
    everyone = OpeOptions(policy=(StagePolicy(text="all"),))
    answer = next(ope_view(results_of(with_effect(lambda x: 2), ope=everyone)))
    assert answer.text.endswith("the same as with everyone on drug.")


def test_a_rationed_rule_is_never_said_to_beat_treating_everyone():
    study = with_effect(lambda x: 4 + (x.age - 55) / 5)
    results = results_of(study, otr=OtrOptions(objective="mean", budget=0.205))
    assert results.otr.value.loc["rule - all", "ci_high"] < 0
    assert "beat both treating nobody and treating at random" in results.otr.rule.short_verdict
    assert "at most 20.5%" in next(evidence_view(results.otr.rule)).detail
    assert "which that budget rules out" in next(ope_view(results)).detail


def test_an_arm_is_called_best_only_for_the_rules_own_measure():
    results = results_of(with_effect(lambda x: 2, higher_is_better=False), otr=OtrOptions(tau=0.75))
    verdict = next(evidence_view(results.otr.rule)).text
    assert verdict.endswith("placebo is the choice for a lower 75th percentile of y.")


def test_a_rule_beaten_by_direct_search_says_where_the_better_one_is():
    fit = entropy_learning(
        Study(simulate("bent", 8000), "y", "a", ["x1", "x2"], propensity=0.5), n_boot=0
    )
    assert any("Quantile OTR page" in note.message for note in caveats(fit, "value"))
