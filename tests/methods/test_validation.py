"""A quick, seeded part of the validation suite. A rate fails only on a binomial test at 0.001."""

import pytest
from scipy.stats import binomtest, ttest_1samp

from benchmarks.validation.__main__ import GROUPS

CELLS = {cell.name: cell for cells in GROUPS.values() for cell in cells}
QUICK = {
    "constant effect, noise scaled by X1": 100,
    "constant effect, treatment depends on X1": 60,
    "power: X1 adds 0.25 to the effect": 30,
    "quartile rule on wang2, n = 500": 100,
    "median rule on bent, n = 1,000": 50,
    "no effect, mean rule": 60,
    "wang2, quartile rule": 40,
    "t₂ outcome": 60,
    "zero-inflated outcome": 40,
    "40 treated clusters, no effect": 40,
    "everyone repeated five times": 5,
    "censoring that depends on covariates": 50,
    "outcomes missing at random": 40,
    "curved, n = 4,000": 10,
    "two-stage: share of the gain recovered": 20,
    "three-stage: intervals": 30,
    "tree on bent, n = 2,000": 10,
}


def outside(values, bound, side):
    if values.isin([0, 1]).all():
        return binomtest(int(values.sum()), len(values), min(max(bound, 0), 1), side).pvalue < 0.001
    return ttest_1samp(values, bound, alternative=side).pvalue < 0.001


@pytest.mark.parametrize(("name", "runs"), QUICK.items())
def test_cell(name, runs):
    cell = CELLS[name]
    results = cell.measure(runs)
    targets = {measure: cell.target(measure) for measure in results if cell.target(measure)}
    assert targets
    for measure, (low, high) in targets.items():
        values = results[measure]
        assert not outside(values, low, "less"), (measure, values.mean())
        assert not outside(values, high, "greater"), (measure, values.mean())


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
