"""A quick, seeded part of the validation suite.

A rate fails on a binomial test against its target at 0.001. Coverage must also be shown to be above
85%, which an interval that covers 85% manages under one time in forty.
"""

import pandas as pd
import pytest
from scipy.special import ndtri
from scipy.stats import binomtest, ttest_1samp

import policylab
from benchmarks.validation.__main__ import GROUPS
from benchmarks.validation.cell import NEAR_95, Cell
from benchmarks.validation.rules import TIGHT, width_over_need
from policylab.simulation.designs import DESIGNS

CELLS = {cell.name: cell for cells in GROUPS.values() for cell in cells}
TOO_LOW = 0.85
COVERAGE_RUNS = 250  # enough for an interval that covers 93% to show it 98 times in 100
QUICK = {
    "constant effect, noise scaled by X1": 100,
    "constant effect, treatment depends on X1": 60,
    "power: X1 adds 0.25 to the effect": 30,
    "everyone repeated five times": 5,
    "curved, n = 4,000": 10,
    "two-stage: share of the gain recovered": 20,
    "tree on bent, n = 2,000": 10,
    "designs, forms, budgets and costs": 150,
    "4 equal arms, continuous outcome, adjusted entropy": 100,
    "3 equal arms, survival outcome, mean tree": 40,
    "power: three-arm with effect 1, mean rule": 20,
    "renamed arms, adjusted entropy": 20,
    "renamed arms, mean rule": 20,
    "who benefits, no effect": 100,
    "ceiling, a common marker, n = 1,000": 40,
} | dict.fromkeys(
    [
        "quartile rule on wang2, n = 500",
        "median rule on bent, n = 1,000",
        "no effect, mean rule",
        "wang2, quartile rule",
        "t₂ outcome",
        "zero-inflated outcome",
        "40 treated clusters, no effect",
        "clusters: 12 of 60 and 28 of 5",
        "one age of 9999, n = 1,000, benefit rises with age",
        "censoring that depends on covariates",
        "outcomes missing at random",
        "two stages, missing: only responders",
        "three-stage: intervals",
        "three arms, confounded: written policy",
        "subgroups of a skewed number, 2 arms, n = 600",
    ],
    COVERAGE_RUNS,
)


def outside(values, bound, side, level=0.001):
    if values.isin([0, 1]).all():
        return binomtest(int(values.sum()), len(values), min(max(bound, 0), 1), side).pvalue < level
    return ttest_1samp(values, bound, alternative=side).pvalue < level


def misses(cell, results):
    """The measures that fail, with their averages."""
    targets = {measure: cell.target(measure) for measure in results if cell.target(measure)}
    assert targets
    missed = {}
    for measure, (low, high) in targets.items():
        values = results[measure].dropna()
        is_too_low = measure.startswith("covers") and not outside(values, TOO_LOW, "greater", 0.025)
        if is_too_low or outside(values, low, "less") or outside(values, high, "greater"):
            missed[measure] = values.mean()
    return missed


@pytest.mark.parametrize(("name", "runs"), QUICK.items())
def test_cell(name, runs):
    assert not misses(CELLS[name], CELLS[name].measure(runs, jobs=2))


def test_a_real_interval_fails_once_it_is_narrowed_to_85_percent():
    def run(random):
        result = policylab.quantile_ope(DESIGNS["linear"].study(500, random, folds=2), "all")
        effect = result.mean.loc["all - none"]
        errors = abs(effect["estimate"] - 0.4) / effect["std_error"]
        return {f"covers at {level}": errors < ndtri((1 + level) / 2) for level in (0.95, 0.85)}

    cell = Cell("narrowed", run, {"covers": NEAR_95})
    assert list(misses(cell, cell.measure(COVERAGE_RUNS))) == ["covers at 0.85"]


@pytest.mark.parametrize("runs", [20, 100, COVERAGE_RUNS, 1000])
def test_coverage_of_85_percent_fails_at_any_number_of_runs(runs):
    hits = pd.DataFrame({"covers": pd.RangeIndex(runs) < TOO_LOW * runs}, dtype=float)
    assert misses(Cell("made up", dict, {"covers": NEAR_95}), hits)


@pytest.mark.parametrize(("half_width", "met"), [(1.96, True), (3.5, False)])
def test_an_interval_that_is_too_wide_misses_its_target(half_width, met):
    errors = abs(ndtri((pd.RangeIndex(500) + 0.5) / 500))
    results = pd.DataFrame({"half-width, x": half_width, "absolute error, x": errors})
    row = Cell("made up", dict, TIGHT, summarise=width_over_need).judge(results).iloc[-1]
    assert (row["measure"], row["met"]) == ("width over need, x", met)
    assert row["mean"] == pytest.approx(half_width / 1.96, abs=0.02)


@pytest.mark.parametrize(
    ("name", "measure", "bound", "side"),
    [
        (
            "constant effect, Wager's design",
            "control: published first coefficient significant",
            0.07,
            "greater",
        ),
        (
            "censoring that depends on covariates",
            "control: censoring ignored, median",
            0.92,
            "less",
        ),
        ("40 treated clusters, no effect", "control: clusters ignored", 0.92, "less"),
    ],
)
def test_the_same_check_fails_a_wrong_method(name, measure, bound, side):
    assert outside(CELLS[name].measure(20)[measure], bound, side)
