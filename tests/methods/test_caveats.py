"""Each check fires on the data that calls for it, and a clean trial raises none."""

import numpy as np
import pytest

import policylab
from tests.studies import codes, study_of, trial

FRAME = trial()
NOISE = np.random.default_rng(1).normal(size=len(FRAME))


def test_a_clean_trial_has_no_caveats_and_a_verdict():
    for fit in (
        policylab.entropy_learning(study_of(FRAME)),
        policylab.quantile_otr(study_of(FRAME)),
    ):
        assert fit.caveats == ()
        assert fit.verdict.kind == "personalise"
        assert fit.highlighted[fit.highlighted].index.tolist() == ["age"]


@pytest.mark.parametrize(
    ("code", "frame", "options", "tau"),
    [
        ("propensity-contradicted", FRAME, {"propensity": 0.3}, 0.5),
        (
            "propensity-contradicted",
            FRAME.assign(arm=(FRAME["age"] + 15 * NOISE > 50).astype(int)),
            {"propensity": None, "randomized": True},
            0.5,
        ),
        (
            "poor-overlap",
            FRAME.assign(arm=(FRAME["age"] + 3 * NOISE > 50).astype(int)),
            {"propensity": None},
            0.5,
        ),
        ("extreme-tau", FRAME, {}, 0.005),
        ("point-mass", FRAME.assign(y=np.maximum(FRAME["y"] - 5.5, 0)), {}, 0.5),
        ("covariate-reveals-outcome", FRAME.assign(weight=FRAME["y"] * 2 + NOISE / 50), {}, 0.5),
        (
            "covariate-reveals-arm",
            FRAME.assign(weight=FRAME["arm"] + NOISE / 20),
            {"propensity": None},
            0.5,
        ),
        ("few-per-term", FRAME.head(28), {"covariates": ["age", "weight", "site"]}, 0.5),
        ("filter-uses-outcome", FRAME, {"where": "y > 3"}, 0.5),
        (
            "few-clusters",
            FRAME.assign(ward=np.where(FRAME["arm"], FRAME.index % 3, 3 + FRAME.index % 40)),
            {"cluster": "ward"},
            0.5,
        ),
        (
            "few-events",
            FRAME.assign(y=(FRAME["y"] > FRAME["y"].quantile(0.99)).astype(int)),
            {},
            0.5,
        ),
    ],
)
def test_the_verdict_is_withheld_with_its_reason(code, frame, options, tau):
    fit = policylab.quantile_otr(study_of(frame, **options), tau)
    assert code in {caveat.code for caveat in fit.caveats if caveat.withholds}
    assert fit.verdict.kind == "withheld"
    assert not fit.highlighted.any()


def test_separation_is_reported_by_name():
    frame = FRAME.assign(rare=((FRAME["arm"] == 1) & (FRAME.index < 20)).astype(int))
    fit = policylab.entropy_learning(study_of(frame, covariates=["age", "rare"]), "published")
    assert any(caveat.code == "separation" and "'rare'" in caveat.message for caveat in fit.caveats)
    assert np.isnan(fit.table.loc["rare", "p_value"])
    assert np.isfinite(fit.table.loc["age", "p_value"])


def test_entropy_learning_says_when_direct_search_beats_it():
    frame = policylab.simulate("bent", 8000)
    study = policylab.Study(frame, "y", "a", ["x1", "x2"], propensity=0.5)
    assert "direct-search-better" in codes(policylab.entropy_learning(study, n_boot=0))


def test_a_rule_that_treats_everyone_never_beats_treating_everyone():
    fit = policylab.entropy_learning(
        study_of(FRAME.eval("y = y + 20 * arm"), covariates=["site"]), n_boot=0
    )
    assert fit.value.loc["rule - all", ["estimate", "p_value"]].tolist() == [0, 1]
    assert (fit.verdict.kind, fit.verdict.best) == ("one-arm", "all")
