"""Ordinary slips and ordinary designs, on which a confident wrong answer is easy to give."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import policylab
from benchmarks.validation.cell import AT_LEAST_92, Cell, covers
from policylab import Stage, Study

CONFIDENT = ("personalise", "one-arm")
TARGETS = {"false": (0, 0.07), "covers": AT_LEAST_92}
CLUSTER_SIZES = {
    "4 of 150 and 36 of 5": lambda _: [150] * 4 + [5] * 36,
    "one of 1,000 and 39 of 15": lambda _: [1000] + [15] * 39,
    "12 of 60 and 28 of 5": lambda _: [60] * 12 + [5] * 28,
    "60 of log-normal size": lambda random: np.ceil(random.lognormal(2.3, 1, 60)).astype(int),
}


def clinics(sizes, effect, random):
    """Clinics are randomised as wholes and share a shock. The effect is the same for everyone."""
    sizes = CLUSTER_SIZES[sizes](random)
    count, clinic = len(sizes), np.repeat(np.arange(len(sizes)), sizes)
    frame = pd.DataFrame({"clinic": clinic, "x": random.normal(size=len(clinic))})
    frame["a"] = random.permutation(np.arange(count) % 2)[clinic]
    shock = 0.5 * random.normal(size=count)[clinic]
    frame["y"] = effect * frame["a"] + shock + random.normal(size=len(clinic))
    return Study(frame, "y", "a", ["x"], cluster="clinic", propensity=0.5)


def unequal_clusters(sizes, effect, random):
    study = clinics(sizes, effect, random)
    fit = policylab.mean_otr(study)
    kind = fit.verdict.kind
    if effect:
        return {"finds the better arm": kind == "one-arm", "withholds": kind == "withheld"}
    ignored = Study(study.frame, "y", "a", ["x"], propensity=0.5)
    naive = policylab.quantile_ope(ignored, "all").mean.loc["all - none"]
    return {
        "false verdict": kind in CONFIDENT,
        "false even if not withheld": fit.standing.verdict.kind in CONFIDENT,
        "false flag on the covariate": fit.effect_modification["p_adjusted"].iloc[1] < 0.05,
        "withholds": kind == "withheld",
        "covers the mean effect": covers(fit.contrasts.loc["all - none"], 0),
        "covers the treated mean": covers(fit.contrasts.loc["all"], 0),
        "covers the median effect": covers(
            policylab.quantile_ope(study, "all").value.loc["all - none"], 0
        ),
        "asks when no cluster is named": bool(ignored.questions),
        "control: clusters ignored": covers(naive, 0),
    }


def _patients(n, slope, random):
    frame = pd.DataFrame({"age": random.normal(50, 10, n).round(), "bmi": random.normal(26, 4, n)})
    benefit = 0.3 + slope * (frame["age"] - 50) / 10
    frame["a"] = random.integers(2, size=n)
    return frame.assign(y=frame["a"] * benefit + random.normal(size=n)), benefit


def mistyped_age(age, n, slope, random):
    frame, _ = _patients(n, slope, random)
    frame.loc[0, "age"] = age
    return Study(frame, "y", "a", ["age", "bmi"], randomized=True)


def wild_age(age, n, slope, random):
    """One age is mistyped. A verdict is false if the rule handed over gains nothing."""
    study = mistyped_age(age, n, slope, random)
    people, benefit = _patients(20_000, slope, random)

    def measure(**options):
        roles = replace(study.roles, **options)
        fit = policylab.entropy_learning(Study.from_roles(study.frame, roles), n_boot=0)
        return fit, (benefit * fit.stages[0].choose(people)).mean() - benefit.mean()

    (fit, gain), (kept, kept_gain) = measure(), measure(real_values=["age"])
    return {
        "false verdict": fit.verdict.kind == "personalise" and gain <= 0,
        "false verdict if kept as real": kept.verdict.kind == "personalise" and kept_gain <= 0,
        "says personalise": fit.verdict.kind == "personalise",
        "names the value": any(caveat.code == "wild-covariate" for caveat in fit.caveats),
        "covers the mean effect": covers(fit.contrasts.loc["all - none"], 0.3),
        "covers the slope": covers(fit.effect_modification.loc["age"], slope / 10),
        "true gain": gain,
        "control: true gain if kept as real": kept_gain,
    }


# Each gives the chance of having no outcome, and who then has no record or decision at stage 2.
LOSSES = {
    "40% completely at random": lambda f: (0.4, False),
    "only responders": lambda f: (0.5 * f["responded"], False),
    "responders on one arm": lambda f: (0.6 * f["responded"] * f["a1"], False),
    "leaving between stages": lambda f: (0.1 + 0.2 * f["a1"] + 0.2 * (f["x"] > 0), True),
}


def responders(loss, is_recorded, random):
    """Responders do far better and have no second decision. No treatment has any effect."""
    n = 1500
    frame = pd.DataFrame({"x": random.normal(size=n)})
    for name in ("responded", "a1", "a2"):
        frame[name] = random.integers(2, size=n).astype(float)
    frame["a2"] = frame["a2"].mask(frame["responded"] == 1)
    frame["y"] = 10 * frame["responded"] + frame["x"] + random.normal(size=n)
    chance, leaves = LOSSES[loss](frame)
    frame.loc[random.random(n) < chance, ["y", "a2", "responded"] if leaves else "y"] = np.nan
    stages = [
        Stage("a1", ["x"], propensity=0.5),
        Stage("a2", ["x", "a1", "responded"] if is_recorded else ["x", "a1"], propensity=0.5),
    ]
    return Study(frame, "y", stages=stages)


def lost_over_two_stages(loss, is_recorded, random):
    study = responders(loss, is_recorded, random)
    result, kind = (
        policylab.quantile_ope(study, "all", 0.25),
        policylab.mean_otr(study).verdict.kind,
    )
    return {
        "false verdict": kind in CONFIDENT,
        "withholds": kind == "withheld",
        "covers the mean": covers(result.mean.loc["all"], 5),
        "covers the effect": covers(result.mean.loc["all - none"], 0),
        "covers the lower quartile": covers(result.table.iloc[0], 0),
        "bias": result.mean.loc["all", "estimate"] - 5,
    }


GROUPS = {
    "slips": [
        *(
            Cell(f"clusters: {sizes}", partial(unequal_clusters, sizes, 0), TARGETS)
            for sizes in CLUSTER_SIZES
        ),
        Cell(
            "power: an effect of 0.8 in 60 clusters of log-normal size",
            partial(unequal_clusters, "60 of log-normal size", 0.8),
            {"finds": (0.5, 1)},
        ),
        *(
            Cell(f"one age of {age}, n = {n:,}, {kind}", partial(wild_age, age, n, slope), TARGETS)
            for age, n, slope, kind in (
                (9999, 1000, 1, "benefit rises with age"),
                (9999, 1000, 0, "same benefit for all"),
                (520, 300, 1, "benefit rises with age"),
            )
        ),
        *(
            Cell(f"two stages, missing: {loss}", partial(lost_over_two_stages, loss, True), TARGETS)
            for loss in LOSSES
        ),
        Cell(
            "two stages, missing: 40% completely at random, response not recorded",
            partial(lost_over_two_stages, "40% completely at random", False),
            TARGETS,
        ),
    ]
}
