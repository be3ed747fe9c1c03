"""Searches for lines and trees, against brute force and planted optima."""

from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import policylab
from policylab.methods.learn.line_search import best_line, direct_search, smooth_fit
from policylab.methods.learn.tree_search import TreeSearch
from policylab.stats.units import Units
from tests.studies import study_of, trial

SEEDS = st.integers(0, 10**6)


def with_intercept(x):
    return np.column_stack([np.ones(len(x)), x])


def brute_force(x, rewards, cuts, depth, least, rows):
    best = rewards[:, rows].sum(axis=1).max()
    for term, cut in product(range(1, x.shape[1]), cuts) if depth else ():
        sides = [rows & (x[:, term] > cut), rows & (x[:, term] <= cut)]
        if min(side.sum() for side in sides) >= least:
            best = max(best, sum(brute_force(x, rewards, cuts, depth - 1, least, s) for s in sides))
    return best


@settings(max_examples=80, deadline=None, derandomize=True)
@given(SEEDS, st.integers(2, 5), st.integers(1, 3), st.integers(1, 2), st.integers(1, 12))
def test_tree_search_equals_brute_force(seed, arms, terms, depth, least):
    random = np.random.default_rng(seed)
    x, rewards = (
        with_intercept(random.integers(5, size=(40, terms))),
        random.normal(size=(arms, 40)),
    )
    cuts = np.arange(4) + 0.5
    tree = TreeSearch(x, [cuts] * terms, depth, least).best(rewards)
    best = brute_force(x, rewards, cuts, depth, least, np.ones(40, dtype=bool))
    assert rewards[tree.policy(x)].sum() == pytest.approx(best)
    sizes = [leaf.holds(x).sum() for leaf in tree.leaves]
    assert sum(sizes) == 40
    assert min(sizes) >= least


def side_options(x, rewards, rows, cuts, depth, least):
    """For every tree of this depth on ``rows``, how many it treats and what it collects."""
    yield from ((rows.sum() * bool(arm), own[rows].sum()) for arm, own in enumerate(rewards))
    for term, cut in product(range(1, x.shape[1]), cuts) if depth else ():
        sides = [rows & (x[:, term] > cut), rows & (x[:, term] <= cut)]
        if min(side.sum() for side in sides) >= least:
            options = [list(side_options(x, rewards, s, cuts, depth - 1, least)) for s in sides]
            yield from ((a + c, b + d) for (a, b), (c, d) in product(*options))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(SEEDS, st.integers(2, 3), st.integers(1, 2), st.integers(1, 4), st.sampled_from([4, 10, 20]))
def test_a_budgeted_tree_is_the_best_affordable_one(seed, arms, depth, least, allowed):
    random = np.random.default_rng(seed)
    x, rewards = with_intercept(random.integers(4, size=(40, 2))), random.normal(size=(arms, 40))
    rewards[0] -= 0.5
    cuts = np.arange(3) + 0.5
    search = TreeSearch(x, [cuts] * 2, depth, least)
    search.limit(allowed / 40, x)
    policy = search.best(rewards).policy(x)
    options = side_options(x, rewards, np.ones(40, dtype=bool), cuts, depth, least)
    assert policy[1:].sum() <= allowed
    assert rewards[policy].sum() == pytest.approx(max(v for n, v in options if n <= allowed))


def test_a_planted_tree_is_found():
    frame = trial(4000).assign(age=lambda frame: 5 * (frame["age"] // 5))
    helped = np.where(frame["site"] == "B", frame["age"] <= 55, frame["age"] > 45)
    frame["y"] = np.random.default_rng(1).normal(size=4000) + frame["arm"] * np.where(helped, 2, -2)
    for learn in (policylab.mean_otr, partial(policylab.quantile_otr, tau=0.25)):
        fit = learn(study_of(frame), form="tree", min_leaf=20)
        assert (fit.rule.recommend(frame) == helped).all()
        assert "site is B and age ≤ 55" in fit.table.index
        assert (np.sign(fit.table["estimate"]) == 2 * fit.table["recommendation"] - 1).all()


def test_direct_search_finds_a_planted_line_that_the_smooth_fit_misses():
    x = with_intercept(np.random.default_rng(0).normal(size=(5000, 3)))
    along = (x[:, 1] + x[:, 2]) / np.sqrt(2)
    benefit = np.select([along > 0.8, along < -1.2], [2.5, 1.0], -0.4)
    smooth = smooth_fit(x, benefit[None])
    found = direct_search(x, benefit[None, None], smooth)[0]
    assert ((found @ x.T > 0) == (along > 0.8)).mean() > 0.99
    assert ((smooth @ x.T > 0) == (along > 0.8)).mean() < 0.8


def test_linear_benefits_among_three_arms_give_their_own_line():
    x = with_intercept(np.random.default_rng(0).normal(size=(1500, 2)))
    line = np.array([[0.5, 1, -0.5], [0.2, -0.4, 1]])
    benefit = line @ x.T
    found = direct_search(x, benefit[None], smooth_fit(x, benefit))[0]
    assert found / found[0, 1] == pytest.approx(line, abs=1e-4)


@pytest.mark.parametrize("arms", [2, 3])
def test_the_default_search_survives_a_wrong_outcome_model(arms):
    random = np.random.default_rng(0)
    x = with_intercept(random.normal(size=(5000, 3)))
    true = np.array([0 * x[:, 1], x[:, 1], x[:, 2]])[:arms]
    wrong = np.outer(np.arange(arms), x[:, 3])
    rule = best_line(x, wrong, true + 2**0.5 * random.normal(size=true.shape), Units(5000))
    assert (rule.choose(x) == true.argmax(axis=0)).mean() > 0.9


def test_a_tree_outgrows_a_wrong_outcome_model():
    """A small group is harmed, and a model that ignores the covariates says that all gain."""
    frame = trial(30_000)
    harmed = (frame["age"] > 50) & (frame["weight"] > 85)
    noise = np.random.default_rng(1).normal(size=len(frame))
    frame["y"] = noise + frame["arm"] * np.where(harmed, -0.4, 2)
    fit = policylab.mean_otr(study_of(frame, outcome_model="constant"), form="tree")
    assert (fit.stages[0].choose(frame) == ~harmed).mean() > 0.97


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.floats(0.01, 1),
    st.sampled_from(["linear", "tree"]),
    st.sampled_from([policylab.mean_otr, policylab.quantile_otr]),
    st.sampled_from([["site"], ["age", "site"], ["age", "weight"]]),
)
def test_a_budget_is_never_exceeded(budget, form, learn, covariates):
    frame = trial(300).eval("y = y + 2 * arm")
    fit = learn(study_of(frame, covariates=covariates), budget=budget, form=form)
    assert fit.rule.recommend(frame).mean() <= budget


def test_a_budget_goes_to_those_who_gain_most():
    frame = trial(2000).eval("y = y + 5 * arm")
    fit = policylab.mean_otr(study_of(frame), budget=0.2)
    assert (fit.rule.recommend(frame) == (frame["age"] > frame["age"].quantile(0.8))).mean() > 0.95
    assert fit.verdict.kind == "personalise"
    assert (fit.qini["estimate"] > fit.qini["random"]).iloc[:-1].all()


@pytest.mark.parametrize("learn", [policylab.mean_otr, policylab.quantile_otr])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_cost_moves_the_boundary_to_where_the_benefit_pays_it(learn, sign):
    frame = trial(3000).eval(f"y = {sign} * y")
    fit = learn(study_of(frame, higher_is_better=sign > 0), cost=1.0)
    assert (fit.rule.recommend(frame) == (frame["age"] > 56)).mean() > 0.95
    assert sign * fit.contrasts.loc["all - none", "estimate"] == pytest.approx(-1, abs=0.25)
