"""Who benefits: false findings where the effect is constant, and the subgroups' intervals."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

import policylab
from benchmarks.validation import arms, rules, slips
from benchmarks.validation.cell import AT_LEAST_92, NEAR_95, Cell, covers
from policylab import Stage, Study


def sites(clusters_in_each, count, random):
    """The site is a covariate. It is also the cluster, or holds one cluster on each arm."""
    n = 60 * count
    site, cluster = np.arange(n) // 60, np.arange(n) * clusters_in_each // 60
    arm = (
        random.integers(2, size=n)
        if clusters_in_each == 1
        else (cluster + random.integers(2, size=count)[site]) % 2
    )
    frame = pd.DataFrame({"site": site, "cluster": cluster, "x": random.normal(size=n), "a": arm})
    frame["y"] = frame["x"] + arm / 2 + random.normal(size=n)[cluster] / 2 + random.normal(size=n)
    options = {"cluster": "cluster", "categorical": ["site"], "propensity": 0.5}
    return Study(frame, "y", "a", ["x", "site"], **options)


CONSTANT = {
    **{name: partial(design.study, 4000) for name, design in rules.CONSTANT_EFFECT.items()},
    "no effect": partial(rules.NO_EFFECT.study, 1000),
    "15 covariates, skewed": rules.skewed_noise,
    "100 covariates": rules.wide_noise,
    "a risk of 1.5%, with 10% treated": partial(rules.rare_noise, 3000, 0.1, 0.015),
    "a risk of 2%, with 20% treated": partial(rules.rare_noise, 3000, 0.2, 0.02),
    "40 treated clusters": rules.clustered_noise,
    **{f"clinics: {sizes}": partial(slips.clinics, sizes, 0) for sizes in slips.CLUSTER_SIZES},
    "30 sites as clusters and covariate": partial(sites, 1, 30),
    "20 matched pairs of clusters": partial(sites, 2, 20),
    "one age of 9999": partial(slips.mistyped_age, 9999, 1000, 0),
    **{f"two stages: {loss}": partial(slips.responders, loss, True) for loss in slips.LOSSES},
    **{
        f"{count} arms, {outcome}": partial(arms.equal_arms, count, outcome)
        for count, outcome, _ in arms.EQUAL
    },
}


def false_findings(name, random):
    """A withheld answer earns nothing: what it would have said is what counts."""
    effects = policylab.who_benefits(CONSTANT[name](random))
    rows = pd.concat([effects.subgroups.reset_index(), effects.by_risk.reset_index()])
    return {
        "false finding that it varies": effects.p_value < 0.05,
        "false flag on a subgroup": (rows["p_adjusted"] < 0.05).any(),
        "withholds": effects.verdict == "withheld",
        "control: unadjusted tests": (rows["p_interaction"] < 0.05).any(),
        **{f"test alone: {name}": p < 0.05 for name, p in effects.tests.iloc[0].items()},
    }


NAMED = ["age > 62", "smoker == 1"]
HORIZON = 3.0
OUTCOMES = {
    "a number": lambda index, noise: index + noise,
    "a skewed number": lambda index, noise: np.exp((index + noise) / 2),
    "a count": lambda index, noise: np.floor(np.exp(1 + (index + noise) / 3)),
    "yes or no": lambda index, noise: 1 * (index + 1.5 * noise > 1.5),
    "a survival time": lambda index, noise: np.minimum(np.exp(0.5 + (index + noise) / 2), HORIZON),
}


def _patients(n, outcome, count, random):
    """Covariates, and everyone's outcome under each of ``count`` arms: (arms, people)."""
    age, smoker, wealth = random.normal(size=n), 1 * (random.random(n) < 0.3), random.normal(size=n)
    frame = pd.DataFrame({"age": 55 + 10 * age, "smoker": smoker, "income": np.exp(0.6 * wealth)})
    effects = np.array([0 * age, 0.3 + 0.4 * age + 0.4 * smoker, 0.5 - smoker])[:count]
    index = 0.6 * (age + wealth) - 0.5 * smoker + effects
    return frame, OUTCOMES[outcome](index, random.normal(size=n))


@cache
def _truths(outcome, count, tau=None, time=None):
    """Each arm's value (arms, groups), for those without and with each named condition."""
    frame, outcomes = _patients(1_000_000, outcome, count, np.random.default_rng(0))
    outcomes = outcomes if time is None else outcomes <= time
    groups = [outcomes[:, frame.eval(text) == side] for text in NAMED for side in (False, True)]
    measure = partial(np.quantile, q=tau, method="lower") if tau else np.mean
    return np.transpose([measure(group, axis=1) for group in groups])


def _study(n, outcome, count, is_confounded, random):
    frame, outcomes = _patients(n, outcome, count, random)
    lean = is_confounded * ((frame["age"] - 55) / 20 - frame["smoker"] / 2)
    chances = softmax(np.outer([0, 1, -0.5][:count], lean), axis=0)
    arm = (random.random(n) > chances.cumsum(axis=0)[:-1]).sum(axis=0)
    covariates, options = list(frame), {"arms": range(count), "randomized": not is_confounded}
    frame = frame.assign(a=arm, y=outcomes[arm, np.arange(n)])
    if outcome == "a survival time":
        leaves = random.exponential(8 * expit((55 - frame["age"]) / 20) + 2)
        time = frame["y"].mask(frame["y"] == HORIZON, HORIZON + 1)
        frame = frame.assign(y=np.minimum(time, leaves), event=1 * (time <= leaves))
        options |= {"event": "event", "horizon": HORIZON}
    return Study(frame, "y", "a", covariates, **options)


def intervals(n, outcome, count, is_confounded, measure, random):
    """Coverage is among the runs that give an interval."""
    study = _study(n, outcome, count, is_confounded, random)
    table = policylab.who_benefits(study, NAMED, **measure).subgroups.query("planned")
    truth = _truths(outcome, count, **measure)
    effects = (truth[1:] - truth[0]).ravel()
    hits = {"": covers(table, effects).where(table["estimate"].notna())}
    if "ratio" in table:
        holds = covers(table, (truth[1:] / truth[0]).ravel(), "ratio_low", "ratio_high")
        hits["the ratio, "] = holds.where(table["ratio"].notna())
    measures = {
        f"covers {kind}{', '.join(map(str, key))}": hit
        for kind, own in hits.items()
        for key, hit in own.items()
    }
    if is_confounded and not measure:
        young = study.frame.query("age <= 62").groupby("a")["y"]
        error = young.mean().diff()[1] - effects[0]
        measures["control: confounding ignored"] = abs(error) < 1.96 * np.hypot(*young.sem()[:2])
    return measures | {"share with no interval": table["estimate"].isna().mean()}


def exploratory_rows(name, random):
    """With no effect, one row of each table is drawn at random, and so is a curve."""
    effects, measures = policylab.who_benefits(CONSTANT[name](random)), {}
    for table in ("subgroups", "by_risk", "calibration"):
        row = getattr(effects, table).dropna(subset="estimate").sample(random_state=random)
        measures[f"covers a row of {table}"] = covers(row, 0).item()
    curve = effects.curve(random.choice(effects.curve_covariates(1)))
    first = curve.iloc[: len(curve) // (len(effects.study.sample.arms[0]) - 1)]
    return measures | {"band covers": covers(first, 0, "band_low", "band_high").all()}


def curve_band(random):
    curve = policylab.who_benefits(_study(1000, "a number", 2, True, random)).curve("age")
    truth = 0.42 + 0.04 * (curve.index - 55)
    return {
        "band covers": covers(curve, truth, "band_low", "band_high").all(),
        "control: pointwise intervals": covers(curve, truth).all(),
    }


def two_stages(random):
    """The second arm adds 2 x2, so it is best where x2 > 0. The first raises x2 in the sick."""
    n = 1500
    frame = pd.DataFrame({name: random.integers(2, size=n) for name in ("sick", "a1", "a2")})
    frame["x2"] = frame["a1"] * frame["sick"] + random.normal(size=n)
    frame["y"] = frame["sick"] + frame["a2"] * 2 * frame["x2"] + random.normal(size=n)
    stages = [Stage("a1", ["sick"], propensity=0.5), Stage("a2", ["x2"], propensity=0.5)]
    table = policylab.who_benefits(Study(frame, "y", stages=stages), "sick").subgroups
    # 2 E max(x2, 0) is 0.7979 for a standard normal, and 2.1666 if its mean is 1.
    hits = covers(table.query("planned"), np.array([0, 2.1666 - 0.7979, 0, 1]))
    return {f"covers stage {stage}, sick = {sick}": hit for (stage, _, sick), hit in hits.items()}


INTERVALS = [
    (600, "a number", 2, True, {}),
    (200, "a number", 2, False, {}),
    (1200, "a number", 3, True, {}),
    (600, "a skewed number", 2, True, {}),
    (1000, "yes or no", 2, False, {}),
    (1000, "a survival time", 2, False, {}),
    (1000, "a survival time", 2, False, {"time": 1.5}),
    (1000, "a survival time", 2, False, {"tau": 0.25}),
    (1000, "a number", 2, True, {"tau": 0.25}),
    (600, "a skewed number", 2, False, {"tau": 0.5}),
    (1000, "a count", 2, False, {"tau": 0.5}),
]
NO_EFFECT = ("no effect", "15 covariates, skewed", "40 treated clusters", "3 arms, yes/no")
GROUPS = {
    "constant benefit": [
        Cell(f"who benefits, {name}", partial(false_findings, name), {"false": (0, 0.07)})
        for name in CONSTANT
    ],
    "subgroups": [
        *(
            Cell(
                f"subgroups of {outcome}, {count} arms, n = {n:,}"
                + "".join(f", {name} = {value}" for name, value in measure.items()),
                partial(intervals, n, outcome, count, is_confounded, measure),
                {"covers": AT_LEAST_92 if outcome == "a count" else NEAR_95, "control": (0, 0.92)},
            )
            for n, outcome, count, is_confounded, measure in INTERVALS
        ),
        Cell("subgroups at two stages", two_stages, {"covers": NEAR_95}),
        *(
            Cell(
                f"exploratory rows, {name}",
                partial(exploratory_rows, name),
                {"covers": NEAR_95, "band": AT_LEAST_92},
            )
            for name in NO_EFFECT
        ),
        Cell("the benefit along age", curve_band, {"band": NEAR_95, "control": (0, 0.92)}),
    ],
}
