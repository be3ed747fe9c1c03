"""Each check fires on the data that calls for it, and not on data that nearly does."""

import ast
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.naive_bayes import GaussianNB

import policylab
from benchmarks.validation.subgroups import sites
from policylab import Stage
from policylab.rules.saving import rule_bytes
from policylab.views.text.answers import REASONS
from tests.studies import codes, study_of, trial

FRAME = trial()
ROW, AGE, ARM, Y = FRAME.index, FRAME["age"], FRAME["arm"], FRAME["y"]
NOISE = np.random.default_rng(1).normal(size=len(FRAME))
TIME = np.random.default_rng(2).exponential(size=len(FRAME))


def median_rule(columns=(), tau=0.5, rows=None, **options):
    return policylab.quantile_otr(study_of(FRAME.assign(**dict(columns))[:rows], **options), tau)


def entropy(columns=(), method="adjusted", **options):
    return policylab.entropy_learning(study_of(FRAME.assign(**dict(columns)), **options), method)


def evaluated(policy, columns=(), study=(), **options):
    study = study_of(FRAME.assign(**dict(columns)), **dict(study))
    return policylab.quantile_ope(study, policy, **options)


def survival(flag, tau=0.5, name="died", time=TIME, **options):
    return median_rule({"y": time, name: flag}, tau, event=name, **options)


def steered(noise):
    return median_rule({"arm": (AGE + noise * NOISE > 50).astype(int)}, propensity=None)


def two_stages(lost):
    frame = FRAME.assign(second=np.where(NOISE > 0, ROW % 2, np.nan), y=Y.mask(lost))
    stages = [Stage(name, ["age"], propensity=0.5) for name in ("arm", "second")]
    return policylab.Study(frame, "y", stages=stages)


def saved(rule):
    with warnings.catch_warnings(action="ignore"):
        return policylab.load_rule(rule_bytes(rule))


def rule_of(frame):
    return policylab.mean_otr(study_of(frame)).rule


def bent(design):
    frame = policylab.simulate(design, 8000)
    return policylab.entropy_learning(policylab.Study(frame, "y", "a", ["x1", "x2"]), n_boot=0)


def swayed(age):
    """The benefit rises with age in everyone but one person, whose age is kept as it is."""
    columns = {"age": AGE.mask(ROW == 0, age), "y": Y.mask(ROW == 0, 9 - 12 * ARM)}
    return entropy(columns, real_values=["age"], covariates=["age", "weight"])


def rare_covariate(rows):
    return entropy({"rare": 1 * (rows > ROW)}, "published", covariates=["age", "rare"])


def short_of_follow_up(scale):
    leaves = np.where(FRAME["site"] == "A", scale, 50) * np.abs(NOISE)
    return survival(leaves >= TIME, time=np.minimum(TIME, leaves))


# By code: a function of one setting, a setting that raises the caveat, and one that does not.
WITHHOLD = {
    "propensity-contradicted": (lambda chance: median_rule(propensity=chance), 0.3, 0.5),
    "poor-overlap": (steered, 3, 30),
    "small-effective-size": (lambda n: median_rule(rows=n, covariates=["age"]), 26, 120),
    "extreme-tau": (lambda tau: median_rule(tau=tau), 0.005, 0.1),
    "point-mass": (lambda floor: median_rule({"y": np.maximum(Y, floor)}), 5.5, 2),
    "not-reached": (lambda tau: survival(TIME < 0.5, tau, time=TIME.clip(max=0.5)), 0.8, 0.2),
    "poor-follow-up": (short_of_follow_up, 0.1, 5),
    "covariate-reveals-outcome": (lambda sd: median_rule({"weight": Y + sd * NOISE}), 0.01, 1),
    "covariate-reveals-arm": (
        lambda sd: median_rule({"weight": ARM + sd * NOISE}, propensity=None),
        0.05,
        1,
    ),
    "few-per-term": (lambda n: median_rule(rows=n), 28, 150),
    "matched-clusters": (
        lambda clusters: policylab.mean_otr(sites(clusters, 20, np.random.default_rng(0))),
        2,
        1,
    ),
    "few-clusters": (
        lambda n: median_rule({"ward": np.where(ARM, ROW % n, n + ROW % 40)}, cluster="ward"),
        3,
        20,
    ),
    "few-events": (lambda q: median_rule({"y": 1 * (Y.quantile(q) < Y)}), 0.99, 0.8),
    "missing-outcome": (lambda share: median_rule({"y": Y.mask(600 * share > ROW)}), 0.6, 0),
    "filter-uses-outcome": (lambda where: median_rule(where=where), "y > 3", "weight > 60"),
    "wild-outcome": (lambda value: median_rule({"y": Y.mask(ROW == 3, value)}), 1e6, 15),
    "dependent-rows": (
        lambda wards: median_rule({"ward": wards}),
        2 * (ROW % 20) + ARM,
        ROW % 40,
    ),
    "event-direction": (lambda name: survival(NOISE > -1, name=name), "censored", "died"),
    "empty-events": (lambda no: survival(np.where(NOISE > -1, 1, no)), np.nan, 0),
    "missing-times": (
        lambda blank: survival(NOISE > -1, time=np.where(blank, np.nan, TIME)),
        NOISE <= -1,
        ROW % 6 == 0,
    ),
    "left-or-no-decision": (two_stages, NOISE < -1, ROW % 5 == 0),
    "rule-falls-short": (swayed, 1e5, 80),
    "policy-outside-covariates": (
        lambda names: evaluated("weight > 75", study={"covariates": names}),
        ["age"],
        ["age", "weight"],
    ),
    "policy-uses-treatment": (lambda x: evaluated((x > x.mean()).rename(None)), ARM, AGE),
    "policy-knows-outcome": (lambda x: evaluated((x > x.mean()).rename(None)), Y, FRAME["weight"]),
    "policy-learned-here": (lambda f: evaluated(rule_of(f).recommend(FRAME)), FRAME, trial(seed=1)),
    "condition-divides-nobody": (evaluated, "age > 500", "age > 50"),
    "rule-origin-unknown": (lambda rows: evaluated(saved(rule_of(FRAME[:rows]))), 599, 600),
    "direct-estimator": (lambda name: evaluated("all", estimator=name), "direct", "ipw"),
}
INFORM = {
    "policy-source-unknown": (lambda f: evaluated(f(FRAME["age"] > 50)), pd.get_dummies, pd.Series),
    "observational": (lambda chance: median_rule(propensity=chance), None, 0.5),
    "censored": (
        lambda event: median_rule({"y": TIME, "died": NOISE > 0}, event=event),
        "died",
        None,
    ),
    "clipped-propensity": (
        lambda rows: (
            median_rule(
                {"arm": 1 * ((AGE + 3 * NOISE > 50) ^ (AGE.rank() <= rows))}, propensity=None
            )
            if rows
            else steered(30)
        ),
        2,
        0,
    ),
    "missing-treatment": (lambda n: median_rule({"arm": ARM.mask(n > ROW)}), 1, 0),
    "missing-covariate": (lambda n: median_rule({"age": AGE.mask(n > ROW)}), 1, 0),
    "wild-covariate": (lambda age: median_rule({"age": AGE.mask(ROW == 0, age)}), 9999, 105),
    "rare-levels": (lambda n: median_rule({"site": FRAME["site"].mask(n > ROW, "D")}), 4, 5),
    "labels-differ-in-case": (
        lambda a: median_rule({"site": FRAME["site"].replace("C", a)}),
        "a",
        "c",
    ),
    "constant-column": (lambda weight: median_rule({"weight": weight}), 70, 70 + NOISE),
    "collinear-column": (lambda sd: median_rule({"weight": 2 * AGE + sd * NOISE}), 0, 1),
    "policy-undecided": (lambda n: evaluated("age > 50", {"age": AGE.mask(n > ROW)}), 1, 0),
    "held-out": (lambda frame: evaluated(rule_of(frame)), FRAME, trial(seed=1)),
    "rule-from-other-data": (lambda frame: evaluated(rule_of(frame)), trial(seed=1), FRAME),
    "separation": (rare_covariate, 1, 100),
    "separated-resamples": (rare_covariate, 5, 100),
    "unplaced-coefficients": (lambda lift: median_rule({"y": Y + lift * ARM}), 20, 0),
    "outcome-shifted": (lambda shift: entropy({"y": Y + shift}, "published"), -10, 10),
    "direct-search-better": (bent, "bent", "linear"),
    "lottery-better": (
        lambda name: policylab.mean_otr(
            study_of(FRAME.assign(y=Y + 5 * ARM), covariates=[name]), form="tree", budget=0.1
        ),
        "site",
        "age",
    ),
    "outcome-model-not-saved": (
        lambda model: saved(median_rule(outcome_model=model).rule).evidence(),
        LinearRegression(),
        "linear",
    ),
    "propensity-model-not-saved": (
        lambda model: saved(median_rule(propensity=None, propensity_model=model).rule).evidence(),
        GaussianNB(),
        "logistic",
    ),
}


@pytest.mark.parametrize("code", WITHHOLD | INFORM)
def test_a_caveat_is_raised_only_where_it_applies(code):
    build, raising, sparing = (WITHHOLD | INFORM)[code]
    result = build(raising)
    assert {c.withholds for c in result.caveats if c.code == code} >= {code in WITHHOLD}
    if code in WITHHOLD and not isinstance(result, policylab.Study):
        assert result.verdict.kind == "withheld"
        assert not getattr(result, "highlighted", pd.Series()).any()
    assert code not in codes(build(sparing))


def test_every_code_that_a_result_can_carry_is_tested_and_has_its_phrase():
    package = Path(policylab.__file__).parent
    calls = (
        node
        for folder in ("study", "rules", "nuisance", "methods")
        for path in (package / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("Caveat", "Question")
    )
    found = {call.args[0].value for call in calls if isinstance(call.args[0], ast.Constant)}
    found |= {f"{kind}-model-not-saved" for kind in ("propensity", "outcome")}
    assert found == {*WITHHOLD, *INFORM}
    assert set(REASONS) == set(WITHHOLD)


def test_a_clean_trial_has_no_caveats_and_a_verdict():
    for fit in (
        policylab.entropy_learning(study_of(FRAME)),
        policylab.quantile_otr(study_of(FRAME)),
    ):
        assert fit.caveats == ()
        assert fit.verdict.kind == "personalise"
        assert fit.highlighted[fit.highlighted].index.tolist() == ["age"]


def test_arms_that_follow_a_covariate_contradict_randomisation():
    fit = median_rule({"arm": 1 * (AGE + 15 * NOISE > 50)}, propensity=None, randomized=True)
    assert "propensity-contradicted" in codes(fit)


def test_a_series_that_nobody_meets_is_like_its_condition():
    assert "condition-divides-nobody" in codes(evaluated(AGE > 500))


def test_a_filter_that_keeps_more_of_one_randomised_arm_withholds_the_verdict():
    uneven, even = (
        median_rule({"completed": NOISE + lean * ARM > -1}, where="completed") for lean in (-1, 0)
    )
    assert (uneven.verdict.kind, even.verdict.kind) == ("withheld", "personalise")
    assert "filter-uses-outcome" in codes(uneven)


def test_separation_is_reported_by_name():
    frame = FRAME.assign(rare=((FRAME["arm"] == 1) & (FRAME.index < 20)).astype(int))
    fit = policylab.entropy_learning(study_of(frame, covariates=["age", "rare"]), "published")
    assert any(caveat.code == "separation" and "'rare'" in caveat.message for caveat in fit.caveats)
    assert np.isnan(fit.table.loc["rare", "p_value"])
    assert np.isfinite(fit.table.loc["age", "p_value"])


def test_a_rule_that_treats_everyone_never_beats_treating_everyone():
    fit = policylab.entropy_learning(
        study_of(FRAME.eval("y = y + 20 * arm"), covariates=["site"]), n_boot=0
    )
    assert fit.value.loc["rule - all", ["estimate", "p_value"]].tolist() == [0, 1]
    assert (fit.verdict.kind, fit.verdict.best) == ("one-arm", "all")
