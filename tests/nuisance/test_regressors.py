import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import policylab
from policylab.nuisance.crossfit import nuisance_of
from policylab.simulation.designs import DESIGNS
from tests.studies import codes, study_of, trial


def test_the_mean_is_the_regressors_own_in_each_arm_and_fold():
    study = study_of(trial(), outcome_model=LinearRegression())
    nuisance, stage = nuisance_of(study, 0), study.sample.stages[0]
    train, test = nuisance.splits[0]
    for arm in (0, 1):
        rows = train[stage.arm[train] == arm]
        slopes = np.linalg.lstsq(stage.history[rows], study.sample.outcome[rows])[0]
        np.testing.assert_allclose(nuisance.mean.model[arm, 0, test], stage.history[test] @ slopes)


def test_a_random_regressor_repeats_and_is_left_unfitted():
    forest = ExtraTreesRegressor(5)
    first, second = (
        policylab.mean_otr(DESIGNS["two-stage"].study(400, outcome_model=forest)).value
        for _ in range(2)
    )
    assert first.equals(second)
    assert not hasattr(forest, "estimators_")


def test_quantiles_keep_the_default_model():
    own, usual = study_of(trial(), outcome_model=LinearRegression()), study_of(trial())
    assert policylab.quantile_ope(own, "all").table.equals(
        policylab.quantile_ope(usual, "all").table
    )


def test_a_rule_saves_without_its_regressor_and_says_so(tmp_path):
    frame = trial()
    rule = policylab.mean_otr(study_of(frame, outcome_model=LinearRegression())).rule
    with pytest.warns(UserWarning, match="outcome model, a LinearRegression"):
        rule.save(tmp_path / "rule.json")
    saved = policylab.load_rule(tmp_path / "rule.json")
    assert saved.recommend(frame).equals(rule.recommend(frame))
    assert "outcome-model-not-saved" in codes(saved.evidence())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearRegression, "with its brackets"),
        (LogisticRegression(), "is a classifier"),
        (KNeighborsRegressor(500), "could not be fitted"),
    ],
)
def test_an_unsuitable_model_is_refused(model, message):
    with pytest.raises(policylab.InputError, match=message):
        str(policylab.mean_otr(study_of(trial(), outcome_model=model)))
