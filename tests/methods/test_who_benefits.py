import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests

import policylab
from benchmarks.validation.subgroups import sites
from policylab import InputError, who_benefits
from policylab.methods.benefit.ceiling import upper_variance
from policylab.methods.benefit.groupings import _ranges
from policylab.stats.testing import holm, simes
from policylab.stats.units import Units
from tests.studies import arms_study, many_arms, shared_table, study_of, trial, true_effects

ACTG = "age wtkg karnof cd40 cd80 hemo homo drugs race gender str2 symptom"


@pytest.fixture(scope="module")
def effects():
    return who_benefits(study_of(trial(1500)), by=["site", "age >= 60"])


def scores_of(effects):
    return effects.study.frame.assign(score=effects.variation.decisions[0].effects[0])


def survival(n=1500):
    """The drug doubles the time of those over 50."""
    frame, random = trial(n), np.random.default_rng(1)
    time = random.exponential(10, n) * (1 + frame["arm"] * (frame["age"] > 50))
    leaves = random.uniform(5, 40, n)
    frame = frame.assign(y=np.minimum(time, leaves), died=1 * (time <= leaves))
    return study_of(frame, event="died")


def test_the_modifier_is_found_and_no_other(effects):
    flagged = effects.subgroups.query("flagged").index.unique("variable")
    assert (effects.verdict, list(flagged)) == ("varies", ["age >= 60", "age"])
    assert effects.p_value == who_benefits(effects.study).p_value < 1e-6


def test_predictions_follow_the_truth_and_keep_the_index(effects):
    people = trial(200, seed=5).set_axis(range(500, 700))
    predicted = effects.predict(people)
    assert (list(predicted), list(predicted.index)) == ([1], list(people.index))
    assert np.abs(predicted[1] - (people["age"] - 50) / 6).mean() < 0.15
    assert effects.predict(people.head(0)).shape == (0, 1)


def test_each_of_several_arms_is_predicted_against_the_reference():
    frame = many_arms(3000, arms=4)
    predicted = who_benefits(arms_study(frame)).predict(frame)
    assert list(predicted) == ["old", "young", "poor"]
    assert (predicted - true_effects(frame)[list(predicted)]).abs().mean().max() < 0.2


def test_subgroups_match_statsmodels(effects):
    fit = smf.ols("score ~ 0 + site", scores_of(effects)).fit(cov_type="HC2")
    rows = effects.subgroups.loc["site"]
    np.testing.assert_allclose(rows["estimate"], fit.params)
    np.testing.assert_allclose(rows["std_error"], fit.bse)
    equal = fit.wald_test(np.diff(np.eye(3), axis=0), scalar=True)
    assert rows["p_interaction"].iloc[0] == pytest.approx(equal.pvalue, rel=0.02)
    np.testing.assert_allclose(rows["value_arm"] - rows["value_reference"], rows["estimate"])


def test_only_exploratory_tests_are_adjusted(effects):
    tests = effects.subgroups.groupby("variable", sort=False).first()
    planned, explored = tests[tests["planned"]], tests[~tests["planned"]]
    assert list(planned.index) == ["site", "age >= 60"]
    assert planned["p_adjusted"].equals(planned["p_interaction"])
    every = pd.concat([explored, effects.by_risk.head(1)])
    adjusted = multipletests(every["p_interaction"], method="holm")[1]
    np.testing.assert_allclose(every["p_adjusted"], adjusted)


def test_the_overall_effect_is_the_one_on_the_method_pages(effects):
    theirs = policylab.mean_otr(effects.study).contrasts.loc["all - none"]
    np.testing.assert_allclose(effects.average.iloc[0][theirs.index], theirs)
    quartile = who_benefits(effects.study, tau=0.25).average.iloc[0]
    theirs = policylab.quantile_ope(effects.study, "all", 0.25).value.loc["all - none"]
    np.testing.assert_allclose(quartile[theirs.index[:4]], theirs.iloc[:4], rtol=1e-4)


def test_the_curve_matches_statsmodels(effects):
    frame, curve = scores_of(effects), effects.curve("age")
    frame["age"] = frame["age"].clip(*frame["age"].quantile([0.002, 0.998]))
    low, *inner, high = np.quantile(frame["age"], np.linspace(0.025, 0.975, 4), method="nearest")
    spline = f"cr(age, knots={list(map(float, inner))}, lower_bound={low}, upper_bound={high})"
    fit = smf.ols(f"score ~ 0 + {spline}", frame).fit(cov_type="HC3")
    theirs = fit.get_prediction(pd.DataFrame({"age": curve.index}))
    np.testing.assert_allclose(curve["estimate"], theirs.predicted_mean, atol=1e-8)
    np.testing.assert_allclose(curve["std_error"], theirs.se_mean, rtol=1e-6)
    assert (curve["band_low"] < curve["ci_low"]).all()


def test_the_risk_by_a_time_is_near_kaplan_meier():
    study = survival()
    rows = who_benefits(study, "age > 50", time=10).subgroups.loc["age > 50"]
    for group, is_older in (("no", False), ("yes", True)):
        own = study.frame[((study.frame["age"] > 50) == is_older) & (study.frame["arm"] == 1)]
        times = stats.CensoredData.right_censored(own["y"], own["died"] == 0)
        assert rows.loc[group, "value_arm"] == pytest.approx(
            stats.ecdf(times).cdf.evaluate(10), abs=0.015
        )
        assert rows.loc[group, "events_arm"] == own.eval("died == 1 and y <= 10").sum()
    assert rows["flagged"].all()


def test_one_ratio_for_everyone_gives_more_benefit_at_higher_risk():
    frame, random = trial(20_000), np.random.default_rng(2)
    risk = stats.norm.cdf((frame["age"] - 60) / 15) * np.where(frame["arm"], 0.5, 1)
    frame["y"] = 1 * (random.random(len(frame)) < risk)
    rows = who_benefits(study_of(frame, higher_is_better=False)).by_risk
    assert rows["estimate"].is_monotonic_decreasing
    assert rows["flagged"].all()
    assert rows["ratio_p_interaction"].iloc[0] > 0.01
    np.testing.assert_allclose(rows["ratio"], 0.5, atol=0.15)


def test_the_benefit_itself_is_not_taken_for_baseline_risk():
    frame = trial(4000)
    frame["y"] -= frame["weight"] / 20
    assert list(who_benefits(study_of(frame)).by_risk.index) == ["all"]


@pytest.mark.parametrize("clusters_in_each", [1, 2])
def test_a_site_with_a_cluster_or_two_is_not_tested(clusters_in_each):
    study = sites(clusters_in_each, 20, np.random.default_rng(0))
    assert who_benefits(study).subgroups.loc["site", "p_interaction"].isna().all()
    tested = policylab.mean_otr(study).effect_modification["p_adjusted"].dropna()
    assert list(tested.index) == ["x"]


def test_held_out_predictions_never_see_their_own_outcomes():
    frame = trial()
    first = who_benefits(study_of(frame)).variation.held_out[0]
    fold = first.folds[0]
    frame.loc[fold, "y"] += 5 * frame["arm"] * frame["weight"] / 75
    second = who_benefits(study_of(frame)).variation.held_out[0]
    np.testing.assert_array_equal(first.predicted[..., fold], second.predicted[..., fold])
    assert not np.allclose(first.predicted, second.predicted)


def test_a_u_shape_is_found_though_it_has_no_trend():
    frame = trial(1500)
    frame["y"] += frame["arm"] * (np.abs(frame["age"] - 50) / 6 - (frame["age"] - 50) / 6)
    effects = who_benefits(study_of(frame))
    assert effects.tests.loc[1, "all terms"] > 0.01
    assert effects.tests.loc[1, ["subgroups", "held out"]].max() < 1e-4
    assert effects.variation.leaned_on(0) == ["age"]


def test_the_upper_variance_inverts_the_noncentral_chi_square():
    random, n = np.random.default_rng(0), 200_000
    basis = random.normal(size=(6, n))
    values = 0.01 * basis[0] + random.normal(size=n)
    observed = n * ((basis @ values / n) ** 2).sum()
    limit = n * upper_variance(basis, values, Units(n))
    assert stats.ncx2.cdf(observed, 6, limit) == pytest.approx(0.05, abs=0.005)


def test_the_ceiling_follows_the_cost_and_not_the_direction(effects):
    assert 0.66 < effects.ceiling < 1.0  # the true gain is 0.665, and Scarf's bound 0.833
    assert effects.variation.ceiling(((0.0, 3.0),)) < effects.ceiling / 3
    frame = effects.study.frame
    turned = who_benefits(study_of(frame.assign(y=-frame["y"]), higher_is_better=False))
    assert turned.ceiling == pytest.approx(effects.ceiling, rel=0.01)


def test_there_is_no_ceiling_where_the_terms_cannot_hold_the_variation():
    frame = trial(1500)
    frame["y"] += frame["arm"] * (frame["age"] - 50) * (frame["weight"] - 87) / 72
    assert who_benefits(study_of(frame)).ceiling is None


def test_stages_have_their_own_subgroups_and_no_ceiling():
    study = policylab.simulation.designs.DESIGNS["two-stage"].study()
    effects = who_benefits(study, "x2 > 0")
    assert list(effects.subgroups.query("planned").index.unique("stage")) == [2]
    assert "a1" in effects.subgroups.loc[2].index.unique("variable")
    assert effects.ceiling is None
    assert max(effects.p_values) < 0.01
    assert effects.predict(study.frame, stage=2).shape == (len(study), 1)


def test_a_group_in_which_nobody_was_treated_has_no_estimate():
    frame = trial(1500)
    frame.loc[:39, ["site", "arm"]] = "D", 0
    rows = who_benefits(study_of(frame, propensity=None)).subgroups.loc["site"]
    assert list(rows["estimate"].isna()) == [False, False, False, True]


def test_missing_and_wild_values_have_a_group_of_their_own():
    frame = trial(1500)
    frame.loc[:99, "age"] = [9999, *[np.nan] * 99]
    table = who_benefits(study_of(frame), "age > 60").subgroups
    assert list(table.xs("missing", level="group")["people"]) == [100, 100]
    assert (table.groupby("variable")["people"].sum() == 1500).all()


def test_nothing_is_flagged_without_a_verdict():
    frame = trial(1500)
    effects = who_benefits(study_of(frame, propensity=0.9))
    assert (effects.verdict, effects.ceiling) == ("withheld", None)
    assert not effects.subgroups["flagged"].any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "y"}, "'y' is not one"),
        ({"by": ["arm == 1"]}, "'arm' is not one"),
        ({"by": "agee"}, "age"),
        ({"by": "site == 'Z'"}, "never occurs"),
        ({"by": [3]}, "by holds 3"),
        ({"tau": [0.2, 0.5]}, "one τ"),
        ({"time": 5}, "for survival"),
    ],
)
def test_bad_options_are_refused(effects, options, message):
    with pytest.raises(InputError, match=message):
        who_benefits(effects.study, **options)


def test_a_time_and_a_curve_must_suit_the_study(effects):
    with pytest.raises(InputError, match="period studied ends"):
        who_benefits(survival(), time=1000)
    with pytest.raises(InputError, match="Choose among 'age' and 'weight'"):
        effects.curve("site")


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.floats(-1e9, 1e9).map(lambda x: round(x, 3)) | st.just(0.0), min_size=1))
def test_a_label_says_exactly_who_is_in_its_group(values):
    labels, places = _ranges(np.array(values), 4)
    for value, place in zip(values, places, strict=True):
        words = labels[place].replace(",", "").replace("−", "-").split()
        if len(words) == 1:
            assert value == pytest.approx(float(words[0]), rel=1e-11)
        else:
            assert words[0] != "over" or value > float(words[1])
            assert "to" not in words or value <= float(words[-1])


def test_tests_that_could_not_be_made_do_not_count():
    p_values = np.array([0.01, np.nan, 0.04, 0.03])
    np.testing.assert_allclose(holm(p_values), [0.03, np.nan, 0.06, 0.06])
    assert simes(p_values) == pytest.approx(
        multipletests([0.01, 0.04, 0.03], method="fdr_bh")[1].min()
    )


def test_401k_shows_the_rise_with_income():
    names = ["age", "inc", "educ", "fsize", "marr", "twoearn", "db", "pira", "hown"]
    study = policylab.Study(shared_table("sipp1991_401k.csv"), "net_tfa", "e401", names)
    rows = who_benefits(study).subgroups.loc["inc"]
    assert rows["flagged"].all()
    assert rows["estimate"].iloc[0] < 6000 < 15_000 < rows["estimate"].iloc[-1]


def test_actg175_shows_age():
    frame = shared_table("ACTG175.txt")
    study = policylab.Study(frame, "cd420", "arms", ACTG.split(), arms=[2, 1], randomized=True)
    assert list(who_benefits(study).subgroups.query("flagged").index.unique("variable")) == ["age"]


def test_indomethacin_shows_no_harm_at_high_risk():
    frame = shared_table("formats/indo_rct_pep.dta")
    names = ["age", "gender", "risk", "sod", "pep", "recpancreatitis", "precut", "trainee"]
    roles = {"treated": "indomethacin", "good_outcome": "no", "higher_is_better": False}
    effects = who_benefits(
        policylab.Study(frame, "outcome", "group", names, randomized=True, **roles)
    )
    assert effects.verdict == "no-evidence"
    assert effects.predict(frame[frame["risk"] >= 3]).to_numpy().max() < 0
    assert effects.by_risk["estimate"].iloc[-1] < 0
