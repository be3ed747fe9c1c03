"""The benefit model beside grf and policytree, the ceiling, and the verdict on hard nulls."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit

import policylab
from benchmarks.validation import reference
from benchmarks.validation.cell import Cell
from benchmarks.validation.rules import LEARNERS
from policylab import Study

TWO_ARM = ["sine", "hinges", "wide", "ring", "checker", "corner"]


@cache
def _new_people(name):
    return reference.draw(name, 5000, 999)[:2]


def _on_design(name, random):
    """Measures that grf's table of results has go by their names there."""
    study, (people, means) = reference.study(name, 1000, random), _new_people(name)
    effects, regret = policylab.who_benefits(study), partial(reference.designs().regret, means)
    predicted, truth = effects.predict(people)[1].to_numpy(), means[:, 1] - means[:, 0]
    tree, line = LEARNERS["mean tree"](study), LEARNERS["mean rule"](study)
    offered = line.better_form or line
    return {
        "forest_regret": regret(predicted > 0),
        "effect_rmse": np.sqrt(np.mean((predicted - truth) ** 2)),
        "tree_regret": regret(tree.stages[0].choose(people)),
        "finds_variation": effects.p_value < 0.05,
        "says_personalise": offered.verdict.kind == "personalise",
        "the line says personalise": line.verdict.kind == "personalise",
        "the tree says personalise": tree.verdict.kind == "personalise",
        **_ceiling_measures(effects, means.T),
    }


def against_peers(random):
    """A ratio is of the averages over the six designs."""
    ours = pd.DataFrame({name: _on_design(name, random) for name in TWO_ARM}, dtype=float).T
    theirs = reference.results().loc[TWO_ARM].mean()
    ratios = (ours.mean() / theirs).dropna().add_prefix("ratio, ")
    return dict(ratios) | {f"{name}: {key}": value for (name, key), value in ours.stack().items()}


def _ceiling_measures(effects, means):
    """``means`` are (arms, people), for very many new people."""
    gain, ceiling = means.max(axis=0).mean() - means.mean(axis=1).max(), effects.ceiling
    return {
        "shows a ceiling": ceiling is not None,
        "holds the true gain": np.nan if ceiling is None else ceiling >= gain,
        "ceiling": np.nan if ceiling is None else ceiling,
        "true gain": gain,
    }


# Each takes the covariates (15, people), and gives the effect of each arm but the reference.
BENEFITS = {
    "constant": lambda x: [0.3 + 0 * x[0]],
    "a weak slope": lambda x: [0.05 + 0.2 * x[1]],
    "a strong slope": lambda x: [0.3 + 0.6 * x[1]],
    "many small slopes": lambda x: [0.08 * x[:10].sum(axis=0)],
    "a common marker": lambda x: [0.8 * x[10] - 0.4],
    "a rare harm": lambda x: [0.3 - 1.5 * x[14]],
    "a U": lambda x: [0.3 * (x[1] ** 2 - 1)],
    "a step": lambda x: [np.where(x[1] > 0.3, 0.5, -0.3)],
    "a product": lambda x: [0.4 * x[1] * x[2]],
    "three arms": lambda x: [0.2 + 0.3 * x[1], 0.5 * x[10] - 0.1],
}
# Nobody is harmed, so no rule can beat treating everyone.
HARD_NULLS = {
    "half gain nothing": lambda x: [1.0 * (x[1] > 0)],
    "nine in ten gain nothing": lambda x: [2.0 * (x[1] > 1.28)],
}


def _population(name, n, is_yes_no, random):
    """Ten normal and five yes/no covariates, and everyone's mean outcome under each arm."""
    x = random.normal(size=(15, n))
    x[10:] = x[10:] > np.array([0, 0, 0.5, 1, 1.64])[:, None]
    means = x[0] + x[2] / 2 + np.array([0 * x[0], *(BENEFITS | HARD_NULLS)[name](x)])
    return pd.DataFrame(x.T).add_prefix("x"), expit(means - 1) if is_yes_no else means


def _trial(name, n, is_yes_no, random):
    frame, means = _population(name, n, is_yes_no, random)
    arm = random.integers(len(means), size=n)
    own = means[arm, np.arange(n)]
    y = 1 * (random.random(n) < own) if is_yes_no else own + random.normal(size=n)
    arms = range(len(means))
    return Study(frame.assign(a=arm, y=y), "y", "a", frame.columns, arms=arms, randomized=True)


@cache
def _true_means(name, is_yes_no):
    return _population(name, 100_000, is_yes_no, np.random.default_rng(0))[1]


def ceiling(name, n, is_yes_no, random):
    effects = policylab.who_benefits(_trial(name, n, is_yes_no, random))
    return _ceiling_measures(effects, _true_means(name, is_yes_no))


def hard_null(name, random):
    study = _trial(name, 1000, False, random)
    return {
        f"says personalise, {learner}": LEARNERS[learner](study).verdict.kind == "personalise"
        for learner in ("adjusted entropy", "mean rule", "mean tree")
    }


CEILINGS = [
    *((name, 1000, False) for name in BENEFITS),
    ("a common marker", 300, False),
    ("a common marker", 5000, False),
    ("a strong slope", 2000, True),
]
GROUPS = {
    "benefit model": [
        Cell(
            "six designs, against grf and policytree",
            against_peers,
            runs=30,
            skipped=reference.WHY_SKIPPED,
        ),
        *(Cell(name, partial(hard_null, name), {"says": (0, 0.05)}) for name in HARD_NULLS),
    ],
    "ceiling": [
        Cell(
            f"ceiling, {name}, {'yes/no, ' if is_yes_no else ''}n = {n:,}",
            partial(ceiling, name, n, is_yes_no),
            {"holds": (0.93, 1)},
        )
        for name, n, is_yes_no in CEILINGS
    ],
}
