"""Learned rules: regret, coefficient intervals, highlighting and held-out values."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

import policylab
from benchmarks.validation.cell import AT_LEAST_92, NEAR_95, Cell, covers
from policylab.lab.truth import best_linear_rule, population, validation_strategies
from policylab.methods.evaluate.evaluation import Evaluation
from policylab.methods.scores import policy_of
from policylab.simulation.designs import DESIGNS as NAMED_DESIGNS
from policylab.simulation.designs import get_design

DESIGNS = {**NAMED_DESIGNS, "randomised tutorial": get_design("tutorial", confounding=0)}
NO_EFFECT = get_design("linear", effect=0, heterogeneity=0)
CONSTANT_EFFECT = {
    "Wager's design": get_design("wager"),
    "noise scaled by X1": get_design("wager", spread=1),
    "treatment depends on X1": get_design("wager", confounding=1),
}
LEARNERS = {
    "adjusted entropy": partial(policylab.entropy_learning, n_boot=0),
    "published entropy": partial(policylab.entropy_learning, method="published", n_boot=0),
    "mean rule": policylab.mean_otr,
    "published mean rule": partial(policylab.mean_otr, method="published"),
    "median rule": policylab.quantile_otr,
    "quartile rule": partial(policylab.quantile_otr, tau=0.25),
    "published quartile rule": partial(policylab.quantile_otr, tau=0.25, method="published"),
    "mean tree": partial(policylab.mean_otr, form="tree"),
    "median tree": partial(policylab.quantile_otr, form="tree"),
}


@cache
def best(name, objective):
    return best_linear_rule(DESIGNS[name], objective)


def net_of_cost(design, people, costs):
    """``costs`` has an entry for each arm, which is paid at every stage."""
    paid = sum(np.take(costs, people.columns[stage.treatment]) for stage in design.roles.stages)
    return replace(people, center=people.center - paid)


def term_names(table):
    return [f"{key[1]}, arm {key[0]}" if isinstance(key, tuple) else key for key in table.index]


def accuracy(name, n, learner, random):
    """Coverage, width and error are those of the runs that give the term an interval."""
    design = DESIGNS[name]
    fit = LEARNERS[learner](design.study(n, random))
    truth, table = best(name, fit.objective), fit.table
    exact = truth.coefficients[0].to_numpy().ravel()
    half_width = (table["ci_high"] - table["ci_low"]) / 2
    by_term = {
        "covers": covers(table, exact).where(half_width.notna()),
        "share with no interval,": half_width.isna(),
        "half-width,": half_width,
        "absolute error,": (table["estimate"] - exact).abs().where(half_width.notna()),
    }
    measures = {"regret": truth.value - fit.objective.truth(population(design, fit.stages))}
    for label, values in by_term.items():
        pairs = zip(term_names(table), values, strict=True)
        measures |= {f"{label} {term}": value for term, value in pairs}
    return measures


def width_over_need(results):
    """By term, the mean half-width over the 95th percentile of the absolute error.

    The second is the half-width that would just cover 95% of the time.
    """
    widths, errors = (results.filter(like=label) for label in ("half-width", "absolute error"))
    ratios = widths.mean().to_numpy() / errors.quantile(0.95).to_numpy()
    names = widths.columns.str.replace("half-width", "width over need")
    return dict(zip(names, ratios, strict=True))


def entropy_errors(name, n, random):
    """Against the same estimator on a very large sample."""
    table = policylab.entropy_learning(DESIGNS[name].study(n, random), n_boot=200).table
    hits = zip(term_names(table), covers(table, entropy_limit(name)), strict=True)
    return {f"covers {term}": hit for term, hit in hits}


@cache
def entropy_limit(name):
    return policylab.entropy_learning(DESIGNS[name].study(400_000), n_boot=0).table["estimate"]


def modification(design, n, random):
    study = design.study(n, random)
    fit = LEARNERS["adjusted entropy"](study)
    published = LEARNERS["published entropy"](study).table
    return {
        "flags a covariate": (fit.effect_modification["p_adjusted"] < 0.05).any(),
        "joint test rejects": fit.joint_p_values[0] < 0.05,
        "control: published first coefficient significant": published["p_value"].iloc[1] < 0.05,
    }


def quantile_highlights(design, n, random):
    fit = policylab.quantile_otr(design.study(n, random))
    flagged = fit.highlighted.any() or (fit.effect_modification["p_adjusted"] < 0.05).any()
    return {"flags a covariate": flagged, "highlights a coefficient": fit.highlighted.any()}


def validation_rules(fit):
    """The policy that the held-out value is about: a lottery among the validation rules."""
    strategies = validation_strategies(fit)
    return lambda index, frame: np.mean([each(index, frame) for each in strategies], axis=0)


def held_out(design, n, learner, random):
    fit = LEARNERS[learner](design.study(n, random))
    objective, value = fit.objective, fit.value
    target = objective.truth(design.population(validation_rules(fit)))
    final = objective.truth(population(design, fit.stages))
    picks = policy_of(fit.study.sample, [part.boundary for part in fit.stages])
    in_sample = objective.point(Evaluation(fit.nuisance, (picks,)))
    measures = {"says personalise": fit.verdict.kind == "personalise"}
    measures["covers the value"] = covers(value.loc["rule"], target)
    for rival in ("all", "none"):
        gain = target - objective.truth(population(design, [rival]))
        measures[f"covers the gain on {rival}"] = covers(value.loc[f"rule - {rival}"], gain)
    measures["holds the final rule's value"] = covers(value.loc["rule"], final)
    measures["bias"] = value.loc["rule", "estimate"] - target
    measures["control: in-sample bias"] = in_sample - final
    return measures


def tree_against_line(random):
    design = DESIGNS["bent"]
    study = design.study(2000, random)
    measures = {}
    for name in ("mean", "median"):
        tree = LEARNERS[f"{name} tree"](study)
        value = tree.objective.truth(population(design, tree.stages))
        measures[f"gain over the best line, {name}"] = value - best("bent", tree.objective).value
    return measures


def leaves(random):
    """With no effect, every leaf's true effect is zero."""
    table = LEARNERS["mean tree"](NO_EFFECT.study(1000, random)).table.dropna(subset="estimate")
    return {"covers": covers(table.iloc[random.integers(len(table))], 0)}


def qini(learner, random):
    return {
        "band covers": covers(
            LEARNERS[learner](NO_EFFECT.study(1000, random)).qini, 0, "band_low", "band_high"
        ).all()
    }


def skewed_noise(random):
    """Pure noise with a skewed outcome, few people and fifteen covariates."""
    frame = NO_EFFECT.sample(400, random)
    for number in range(4, 16):
        frame[f"x{number}"] = (
            random.exponential(size=400) if number % 2 else random.random(400) < 0.15
        )
    frame["y"] = np.exp(frame["y"] / 2)
    return policylab.Study(frame, "y", "a", frame.filter(like="x").columns)


def many_covariates(random):
    fit = LEARNERS["adjusted entropy"](skewed_noise(random))
    return {
        "flags a covariate": fit.highlighted.any(),
        "joint test rejects": fit.joint_p_values[0] < 0.05,
        "says personalise": fit.verdict.kind == "personalise",
    }


def wide_noise(random):
    """A hundred covariates, none of which changes the effect."""
    frame = NO_EFFECT.sample(1000, random)
    extra = pd.DataFrame(random.exponential(size=(1000, 97))).add_prefix("xx")
    frame = pd.concat([frame, extra], axis=1)
    return policylab.Study(frame, "y", "a", frame.filter(like="x").columns)


def wide(random):
    fit = LEARNERS["adjusted entropy"](wide_noise(random))
    return {
        "flags a covariate": (fit.effect_modification["p_adjusted"] < 0.05).any(),
        "joint test rejects": fit.joint_p_values[0] < 0.05,
    }


def rare_noise(n, treated, risk, random):
    """A yes/no outcome, a small treated arm, two uncommon covariates and no effect."""
    chances = {"u": 0.1, "v": 0.1, "a": treated, "y": risk}
    frame = pd.DataFrame({name: random.random(n) < chance for name, chance in chances.items()})
    return policylab.Study(frame, "y", "a", ["u", "v"], randomized=True)


def rare_events(n, treated, risk, random):
    fit = LEARNERS["adjusted entropy"](rare_noise(n, treated, risk, random))
    return {
        "flags a covariate": fit.highlighted.any(),
        "claims any difference": fit.verdict.kind in ("personalise", "one-arm"),
        "withholds": fit.verdict.kind == "withheld",
    }


def clustered_noise(random):
    """Forty clusters of 25, treated as wholes, that share an outcome shock. There is no effect."""
    frame = NO_EFFECT.sample(1000, random).assign(site=np.repeat(np.arange(40), 25))
    frame["a"] = np.repeat(random.permutation(40) % 2, 25)
    frame["y"] += np.repeat(random.normal(size=40), 25)
    frame["x3"] = np.repeat(random.normal(size=40), 25)
    return policylab.Study(frame, "y", "a", ["x1", "x2", "x3"], propensity=0.5, cluster="site")


def clustered(random):
    study = clustered_noise(random)
    ignored = policylab.Study.from_roles(study.frame, replace(study.roles, cluster=None))
    fit, result = LEARNERS["adjusted entropy"](study), policylab.quantile_ope(study, "all")
    return {
        "flags a covariate": fit.highlighted.any(),
        "says personalise": fit.verdict.kind == "personalise",
        "covers the mean effect": covers(result.mean.loc["all - none"], 0),
        "covers the median effect": covers(result.value.loc["all - none"], 0),
        "control: clusters ignored": covers(
            policylab.quantile_ope(ignored, "all").mean.loc["all - none"], 0
        ),
    }


def repeated(random):
    design = DESIGNS["linear"]
    frame = design.sample(500, random).assign(person=range(500))
    once = policylab.Study.from_roles(frame, design.roles)
    copies = policylab.Study.from_roles(
        frame.loc[frame.index.repeat(5)], replace(design.roles, cluster="person")
    )

    def errors(study):
        entropy, median = (
            policylab.entropy_learning(study, n_boot=200),
            policylab.quantile_otr(study),
        )
        tables = {
            "entropy": entropy.table,
            "effect modification": entropy.effect_modification,
            "held-out value": entropy.value,
            "quantile rule": median.table,
            "quantiles": policylab.quantile_ope(study, "x1 > 0", [0.25, 0.5, 0.75]).table,
        }
        return {name: table["std_error"].mean() for name, table in tables.items()}

    before, after = errors(once), errors(copies)
    return {f"ratio, {name}": after[name] / before[name] for name in before}


def accuracy_cell(name, n, learner, intervals, regret=None, runs=500):
    targets = {**intervals, **({"regret": (-1, regret)} if regret else {})}
    run = partial(accuracy, name, n, learner)
    return Cell(f"{learner} on {name}, n = {n:,}", run, targets, runs, width_over_need)


VALID = {"covers": AT_LEAST_92}
TIGHT = {"covers": NEAR_95, "width over need": (0, 1.3)}  # where the benefit is smooth
RARELY = {"flags": (0, 0.07), "joint": (0, 0.07), "highlights": (0, 0.07), "says": (0, 0.05)}
MODIFIED = get_design("wager", heterogeneity=0.25)
GROUPS = {
    "regret": [
        accuracy_cell("wang2", 500, "quartile rule", TIGHT, 0.034, 1000),
        accuracy_cell("wang4", 1000, "quartile rule", TIGHT, 0.033),
        accuracy_cell("bent", 1000, "median rule", VALID, 0.12),
        accuracy_cell("bent", 20_000, "median rule", VALID, 0.02),
        accuracy_cell("curved", 1000, "median rule", TIGHT),
        accuracy_cell("curved", 1000, "mean rule", VALID),
        accuracy_cell("heavy", 1000, "median rule", TIGHT),
        accuracy_cell("linear", 1000, "quartile rule", TIGHT),
        accuracy_cell("randomised tutorial", 1000, "quartile rule", TIGHT),
        accuracy_cell("wang2", 500, "published quartile rule", VALID),
        accuracy_cell("wang4", 1000, "published quartile rule", VALID),
        accuracy_cell("linear", 1000, "published mean rule", VALID),
        *(
            Cell(
                f"adjusted entropy on {name}, n = 1,000",
                partial(entropy_errors, name, 1000),
                {"covers": AT_LEAST_92},
            )
            for name in ("linear", "curved")
        ),
    ],
    "highlighting": [
        *(
            Cell(f"constant effect, {name}", partial(modification, design, 4000), RARELY, 2000)
            for name, design in CONSTANT_EFFECT.items()
        ),
        *(
            Cell(
                f"constant effect, median rule, {name}",
                partial(quantile_highlights, design, 4000),
                RARELY,
            )
            for name, design in CONSTANT_EFFECT.items()
        ),
        Cell("no effect, 15 covariates, n = 400", many_covariates, RARELY),
        Cell("no effect, 100 covariates, n = 1,000", wide, RARELY),
        *(
            Cell(
                f"no effect, {treated:.0%} treated, risk {risk:.1%}",
                partial(rare_events, 3000, treated, risk),
                {**RARELY, "claims": (0, 0.07)},
            )
            for treated, risk in ((0.1, 0.015), (0.2, 0.02))
        ),
        Cell(
            "power: X1 adds 0.25 to the effect",
            partial(modification, MODIFIED, 4000),
            {"flags": (0.5, 1)},
        ),
        Cell(
            "power: median rule on linear",
            partial(quantile_highlights, DESIGNS["linear"], 1000),
            {"flags": (0.5, 1)},
        ),
    ],
    "held-out": [
        *(
            Cell(
                f"no effect, {name}",
                partial(held_out, NO_EFFECT, 1000, name),
                {"says": (0, 0.05), "covers": NEAR_95, "bias": (-0.01, 0.01)},
            )
            for name in ("adjusted entropy", "mean rule", "median rule", "mean tree")
        ),
        *(
            Cell(
                f"{design}, {name}",
                partial(held_out, DESIGNS[design], None, name),
                {"covers": NEAR_95},
            )
            for design, name in (
                ("wang2", "quartile rule"),
                ("curved", "adjusted entropy"),
                ("heavy", "median rule"),
            )
        ),
    ],
    "clusters": [
        Cell("40 treated clusters, no effect", clustered, {**RARELY, "covers": NEAR_95}),
        Cell("everyone repeated five times", repeated, {"ratio": (0.85, 1.15)}),
    ],
    "trees": [
        Cell("tree on bent, n = 2,000", tree_against_line, {"gain": (0, 1)}),
        Cell("leaf effects, no effect", leaves, {"covers": NEAR_95}, 1000),
        *(
            Cell(f"Qini curve, no effect, {name}", partial(qini, name), {"band": AT_LEAST_92})
            for name in ("mean rule", "median rule")
        ),
    ],
}
