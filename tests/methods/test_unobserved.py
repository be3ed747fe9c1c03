"""Outcomes that are missing or censored in awkward ways, where there is no effect to find."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import brentq

import policylab
from policylab import Stage
from tests.studies import codes, settled

N = 8000


def people(**more):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.integers(2, size=N) for name in ("x", "a", "b")})
    return frame.assign(u=random.random(N), e=random.normal(size=N), **more), random


def near(row, truth):
    return abs(row["estimate"] - truth) <= 3.3 * row["std_error"]


def test_people_who_leave_between_stages_are_not_taken_for_responders():
    frame, random = people()
    responds = random.random(N) < 0.3
    frame["y"] = 50 + 3 * frame["x"] + 10 * responds + frame["e"]
    frame["b"] = frame["b"].mask(responds)
    frame.loc[frame["u"] < 0.1 + 0.2 * frame["a"] + 0.2 * frame["x"], ["b", "y"]] = np.nan
    stages = [Stage(name, ["x"], propensity=0.5) for name in "ab"]
    result = policylab.quantile_ope(policylab.Study(frame, "y", stages=stages), "all")
    assert near(result.mean.loc["all"], 54.5)
    assert near(result.mean.loc["all - none"], 0)
    assert near(result.value.loc["all - none"], 0)


@pytest.mark.parametrize(
    ("chance", "blanked"),
    [
        (lambda f: 0.4, ["y"]),
        (lambda f: 0.6 * f["responded"], ["y"]),
        (lambda f: 0.5 * (1 - f["responded"]), ["y", "b"]),
        (lambda f: 0.2 + 0.3 * f["x"], ["y", "b", "responded"]),
    ],
    ids=["at random", "only responders", "before a decision that was due", "between stages"],
)
def test_missing_outcomes_over_two_stages_leave_the_mean_right(chance, blanked):
    frame, random = people()
    frame["responded"] = 1.0 * (random.random(N) < 0.5)
    frame["y"] = 10 * frame["responded"] + 2 * frame["x"] + frame["e"]
    frame["b"] = frame["b"].mask(frame["responded"] == 1)
    frame.loc[frame["u"] < chance(frame), blanked] = np.nan
    stages = [Stage("a", ["x"], propensity=0.5), Stage("b", ["responded"], propensity=0.5)]
    result = policylab.quantile_ope(policylab.Study(frame, "y", stages=stages), "all")
    assert near(result.mean.loc["all"], 6)
    assert result.verdict.kind != "withheld"


def test_where_nothing_shows_who_responded_the_user_is_asked():
    frame, random = people()
    responds = random.random(N) < 0.5
    frame["y"] = (10 * responds + frame["e"]).mask(responds & (frame["u"] < 0.6))
    frame["b"] = frame["b"].mask(responds)
    study = policylab.Study(frame, "y", stages=[Stage(name, propensity=0.5) for name in "ab"])
    assert policylab.quantile_ope(study, "all").verdict.kind == "withheld"
    left, stayed = (
        policylab.quantile_ope(settled(study, k), "all").mean.loc["all"] for k in (0, 1)
    )
    assert near(stayed, 5) and not near(left, 5)


def test_a_risk_and_its_interval_stay_between_zero_and_one():
    frame, _ = people()
    frame = frame[:200].assign(y=lambda f: 1 * ((f["a"] == 0) & (f["u"] < 0.3)))
    for outcome in (frame["y"], 1 - frame["y"]):
        study = policylab.Study(frame.assign(y=outcome), "y", "a", ["e"], propensity=0.5)
        row = policylab.mean_otr(study).value.loc["all"]
        assert 0 <= row["ci_low"] <= row["estimate"] <= row["ci_high"] <= 1
        assert row["ci_high"] - row["ci_low"] > 0.02


def test_no_decision_earns_nothing_when_the_last_reward_is_the_outcome():
    frame, _ = people(first=50.0)
    frame["last"] = (10 + frame["e"]).mask(frame["u"] < 0.3)
    frame["b"] = frame["b"].mask(frame["u"] < 0.3)
    stages = [Stage("a", reward="first"), Stage("b", reward="last")]
    assert near(
        policylab.quantile_ope(policylab.Study(frame, "last", stages=stages), "all").mean.loc[
            "all"
        ],
        57,
    )


def survival(leaves, **options):
    frame, random = people()
    time, leaves = random.exponential(2 + 6 * frame["x"]), leaves(frame, random)
    frame = frame.assign(y=np.minimum(time, leaves), seen=time <= leaves)
    return policylab.Study(frame, "y", "a", ["x"], propensity=0.5, event="seen", **options)


@pytest.mark.parametrize(
    "leaves",
    [
        lambda frame, random: random.exponential(np.where(frame["x"] == frame["a"], 4, 40)),
        lambda frame, _: np.where(frame["u"] < 0.2 + 0.5 * frame["x"], 1, 6),
    ],
    ids=["opposite in the two arms", "at scheduled visits"],
)
def test_censoring_leaves_the_median_right(leaves):
    median = brentq(lambda t: np.exp(-t / 2) + np.exp(-t / 8) - 1, 1, 5)
    value = policylab.quantile_ope(survival(leaves), "all").value
    assert near(value.loc["all"], median)
    assert near(value.loc["all - none"], 0)


def test_a_kind_of_person_who_is_never_followed_withholds_the_verdict():
    study = survival(lambda frame, random: random.exponential(np.where(frame["x"], 0.2, 50)))
    assert "poor-follow-up" in codes(policylab.quantile_ope(study, "all"))


def test_a_cost_does_not_shorten_the_follow_up_of_the_untreated():
    study = survival(lambda *_: 3.0)
    free, costly = (policylab.quantile_otr(study, cost=cost).value for cost in (0, 1))
    assert near(costly.loc["none"], free.loc["none", "estimate"])


def test_an_event_on_the_last_day_is_reached():
    frame, random = people()
    time = random.geometric(0.25, N)
    frame = frame.assign(y=np.minimum(time, 3), seen=time <= 3)
    study = policylab.Study(frame, "y", "a", propensity=0.5, event="seen")
    np.testing.assert_equal(
        policylab.quantile_ope(study, "all", [0.5, 0.7]).table["estimate"].tolist(), [3, np.nan]
    )


def test_a_group_whose_treated_outcomes_are_all_missing_withholds_the_verdict():
    frame, _ = people()
    frame["site"] = frame["u"] < 0.2
    frame["y"] = frame["e"].mask(frame["site"] & (frame["a"] == 1))
    result = policylab.quantile_ope(
        policylab.Study(frame, "y", "a", ["site"], propensity=0.5), "none"
    )
    assert {caveat.policy for caveat in result.caveats if caveat.withholds} == {"all"}


def test_single_precision_columns_keep_their_decimals():
    frame, _ = people(h=np.resize(np.float32([6.0, 6.1, 6.2, 99.9]), N))
    study = policylab.Study(frame, "e", "a", ["h"], missing_codes={"h": [99.9]})
    assert policylab.quantile_ope(study, "h >= 6.1").share_treated == (0.5,)
