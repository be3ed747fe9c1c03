import re

import numpy as np
import pytest

import policylab
from benchmarks.validation.subgroups import sites
from policylab.analysis import BenefitOptions, OtrOptions
from policylab.export.text import blocks_text
from policylab.views.benefit import benefit_view
from policylab.views.blocks import Forest
from policylab.views.entropy import entropy_view
from policylab.views.ope import ope_view
from policylab.views.otr import otr_view
from tests.methods.test_who_benefits import survival
from tests.views.reading import arms_trial, html_of, results_of, simulated, titled, trial, unfolded


def with_benefit(benefit, n=1500, **roles):
    return trial(lambda f, treated, r: treated * benefit(f) + r.normal(size=len(f)), n, **roles)


def answer_of(view, study, **options):
    answer = next(view(results_of(study, **options)))
    return f"{answer.text} {answer.detail}"


def test_the_answer_says_with_what_and_from_how_much_to_how_much():
    text = answer_of(benefit_view, with_benefit(lambda f: 1 + f["smoker"]))
    found = re.match(
        r"The benefit varies with smoker.*: the effect of drug on the mean of y goes "
        r"from (\S+) where smoker is 0 to (\S+) where it is 1",
        text,
    )
    assert list(map(float, found.groups())) == pytest.approx([1, 2], abs=0.2)


def test_a_constant_benefit_is_no_evidence_and_little_to_gain():
    study = with_benefit(lambda f: 1)
    assert answer_of(benefit_view, study).startswith(
        "There is no evidence that the average benefit varies"
    )
    for view in (benefit_view, entropy_view):
        assert "There is little to gain" in answer_of(view, study)
    for view in (otr_view, ope_view):
        assert "a quantile could gain more" in answer_of(view, study)
    assert "no rule" not in answer_of(otr_view, study, otr=OtrOptions(budget=0.3))


def test_cannot_tell_and_little_to_gain_are_different_answers():
    small, large = (answer_of(entropy_view, with_benefit(lambda f: 0, n)) for n in (200, 60_000))
    assert small.startswith("Cannot tell whether personalising helps")
    assert "leaves room" in small
    assert large.startswith("There is little to gain from personalising")


def test_a_method_page_does_not_deny_what_the_subgroups_show():
    results = results_of(with_benefit(lambda f: np.abs(f["age"] - 55) / 5))
    assert next(benefit_view(results)).text.startswith("The benefit varies with age")
    text = html_of(unfolded(entropy_view(results)))
    assert "Its subgroups differ" in text
    assert "The average benefit does vary with age" in text
    assert "no evidence of a steady trend" not in text


def test_harm_to_a_few_is_never_called_little_to_gain():
    study = with_benefit(lambda f: np.where(f["age"] >= 75, -2, 1), 4000)
    text = answer_of(benefit_view, study, benefit=BenefitOptions(by=("age >= 75",)))
    assert "seems to do worse for another" in text
    assert "little to gain" not in text


def test_the_answer_owns_up_to_a_quantile_that_is_shaded_below_it():
    study = with_benefit(lambda f: 2 * f["smoker"] * np.random.default_rng(1).normal(size=len(f)))
    text = answer_of(benefit_view, study, benefit=BenefitOptions(tau=0.9))
    assert "The effect on the 90th percentile of y differs by smoker" in text


def test_named_groupings_stand_apart():
    options = BenefitOptions(by=("age >= 65",))
    blocks = unfolded(benefit_view(results_of(with_benefit(lambda f: 1), benefit=options)))
    named, explored = titled(blocks, "Subgroups named"), titled(blocks, "Exploratory")
    assert list(named.shown.index) == ["Everyone", "age >= 65", "no", "yes"]
    assert "age >= 65" not in explored.shown.index
    assert "Interaction p, adjusted" in explored.shown
    assert "age &gt;= 65" in html_of([named])


@pytest.mark.parametrize(
    ("options", "column", "sides"),
    [
        ({}, "Effect", ("arm = 0 better", "arm = 1 better")),
        ({"time": 10}, "Effect, points", ("arm = 1 better", "arm = 0 better")),
    ],
)
def test_a_longer_time_is_good_and_a_higher_risk_by_a_time_is_not(options, column, sides):
    results = results_of(survival(), benefit=BenefitOptions(**options))
    forest = titled(unfolded(benefit_view(results)), "Exploratory")
    assert forest.sides == sides
    assert forest.shown[column].iloc[0][0] == ("−" if options else "+")


def test_a_bar_is_drawn_where_its_numbers_say():
    forest = titled(unfolded(benefit_view(results_of(with_benefit(lambda f: 1)))), "Exploratory")
    drawn = np.array(re.findall(r'"pl-dot" style="left:([\d.]+)%', html_of([forest])), dtype=float)
    values = np.interp(drawn, [0, 100], [min(forest.ticks), max(forest.ticks)])
    np.testing.assert_allclose(values[1:], forest.data["estimate"], atol=0.005)


STUDIES = {
    "no covariates": lambda: results_of(with_benefit(lambda f: 1, covariates=())),
    "one yes/no covariate": lambda: results_of(with_benefit(lambda f: 1, covariates=["smoker"])),
    "tiny": lambda: results_of(with_benefit(lambda f: 1, 24, covariates=["age"])),
    "four arms": lambda: results_of(
        arms_trial({"A": 0, "B": 1, "C": lambda f: f["smoker"], "D": 0})
    ),
    "three stages": lambda: simulated("three-stage", benefit=BenefitOptions(tau=0.25)),
    "no overlap": lambda: simulated("tutorial"),
    "an unreached quantile": lambda: results_of(survival(), benefit=BenefitOptions(tau=0.95)),
    "sites as clusters": lambda: results_of(sites(1, 20, np.random.default_rng(0))),
    "rare events": lambda: results_of(trial(lambda f, treated, r: 1 * (r.random(len(f)) < 0.02))),
}


@pytest.mark.parametrize("name", STUDIES)
def test_every_kind_of_study_is_shown_in_full(name):
    results = STUDIES[name]()
    blocks = unfolded(benefit_view(results))
    assert any(isinstance(block, Forest) for block in blocks)
    assert not re.search(r"\b(nan|inf|None)\b", html_of(blocks) + blocks_text(blocks))
    assert "Subgroups" in repr(results.benefit)
    for figure in policylab.figures(results.benefit).values():
        type(figure)(figure.to_dict())  # Plotly's validation
