"""What a result must not depend on."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

import policylab
from tests.studies import study_of, trial

LEARNERS = {
    "entropy": lambda study: policylab.entropy_learning(study, n_boot=50),
    "quantile": lambda study: policylab.quantile_otr(study, 0.3),
    "mean": policylab.mean_otr,
    "tree": lambda study: policylab.mean_otr(study, form="tree"),
}
each_learner = pytest.mark.parametrize("learn", LEARNERS.values(), ids=LEARNERS)


@each_learner
def test_thread_count(learn):
    def tables(threads):
        with threadpool_limits(threads):
            fit = learn(study_of(trial(3000), propensity=None))
            return fit.table, fit.value, fit.curves

    for one, other in zip(tables(1), tables(2), strict=True):
        pd.testing.assert_frame_equal(one, other, check_exact=True)


@each_learner
def test_arm_labels_and_which_arm_is_called_treated(learn):
    frame = trial()
    plain = learn(study_of(frame, propensity=None))
    named = frame.assign(arm=frame["arm"].map({1: "Drug", 0: "None"}))
    swapped = learn(study_of(named, treated="None", propensity=None))
    assert ((swapped.rule.recommend(frame) == "Drug") == plain.rule.recommend(frame)).all()
    mirrored = swapped.value.loc[["rule", "none", "all"]]
    np.testing.assert_allclose(mirrored, plain.value.iloc[:3], rtol=1e-3)


@each_learner
def test_covariate_units(learn):
    frame = trial()
    rescaled = frame.eval("age = 365 * age + 1e6").eval("weight = weight / 1000")
    plain, other = learn(study_of(frame)), learn(study_of(rescaled))
    assert other.rule.recommend(rescaled).equals(plain.rule.recommend(frame))
    np.testing.assert_allclose(other.value["estimate"], plain.value["estimate"], atol=0.01)
    slopes = [fit.effect_modification.loc["age", "estimate"] for fit in (plain, other)]
    assert slopes[0] == pytest.approx(365 * slopes[1], rel=1e-4)


@each_learner
@pytest.mark.parametrize("kind", ["measured", "censored", "two stages"])
def test_an_offset_in_the_outcome(learn, kind):
    frame = trial().assign(seen=lambda f: f.index % 4 > 0, second=lambda f: f.index % 2)

    def fit(offset):
        shifted = frame.assign(y=frame["y"] + offset)
        if kind == "two stages":
            stages = [policylab.Stage(name, ["age"], propensity=0.5) for name in ("arm", "second")]
            return learn(policylab.Study(shifted, "y", stages=stages))
        return learn(study_of(shifted, event="seen" if kind == "censored" else None))

    near, far = fit(10), fit(1e9)
    assert far.verdict == near.verdict
    for part in ("table", "effect_modification", "groups"):
        pd.testing.assert_frame_equal(getattr(far, part), getattr(near, part), atol=1e-3)
    pd.testing.assert_frame_equal(far.value[-2:], near.value[-2:], atol=1e-3)


def test_row_order_matters_only_as_a_seed_does():
    frame = trial()

    def gain(rows, seed):
        return policylab.mean_otr(study_of(rows), seed=seed).value.loc["rule - all", "estimate"]

    by_seed = [gain(frame, seed) for seed in range(8)]
    by_order = [gain(frame.sample(frac=1, random_state=seed), 0) for seed in range(8)]
    assert abs(np.mean(by_seed) - np.mean(by_order)) < 2 * np.std(by_seed)
    assert np.std(by_order) < 3 * np.std(by_seed)


def test_the_order_of_reading_results():
    first = policylab.quantile_otr(study_of(trial()), 0.3)
    study = study_of(trial())
    assert len(policylab.entropy_learning(study).value) == len(policylab.quantile_otr(study).value)
    pd.testing.assert_frame_equal(
        policylab.quantile_otr(study, 0.3).value, first.value, check_exact=True
    )


def test_tau_refers_to_the_outcome_in_its_own_units():
    frame = policylab.simulate("wang4", 4000)
    roles = {"treatment": "a", "covariates": ["x1", "x2", "x3", "x4"]}
    gains = policylab.quantile_otr(policylab.Study(frame, "y", **roles), 0.25)
    pains = policylab.Study(frame.eval("pain = -y"), "pain", **roles, higher_is_better=False)
    mirror, wrong = (policylab.quantile_otr(pains, tau) for tau in (0.75, 0.25))
    assert (mirror.rule.recommend(frame) == gains.rule.recommend(frame)).mean() > 0.97
    assert (wrong.rule.recommend(frame) == gains.rule.recommend(frame)).mean() < 0.7
    assert mirror.value.loc["rule - all", "ci_high"] < 0
    assert mirror.verdict.kind == "personalise"


def test_importing_the_package_loads_no_plotting_or_pages():
    code = "import sys, policylab; print({'streamlit', 'plotly', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
