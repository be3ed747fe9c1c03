"""Finding the linear rule with the largest total reward. A search sees only terms and rewards.

``x`` is (people, terms) and a rule is (arms − 1, terms). A ``benefit`` (arms − 1, people) is each
arm's reward less the reference's.
"""

import numpy as np

from policylab.base.arrays import Floats, at_most
from policylab.rules.boundaries import Linear
from policylab.stats.multinomial import (
    contrast_metric,
    expectation,
    highest,
    indicators,
    orthogonal_contrasts,
    softmax,
    solve_multinomial,
    times,
)
from policylab.stats.units import Units

SMOOTH_RIDGE = 1e-4  # per person; a modelled benefit is often separable, and has no fit without it
# Without the search on unbiased rewards, a wrong outcome model multiplies the regret by 4 or more.
# Without the hurdle, noise doubles it where the model is right.
NOISE_HURDLE = 1.0
# In standard errors. Where the benefit jumps, resetting the intercepts lifts their intervals'
# coverage by about 5 points. Doing it always would add a quarter to the regret elsewhere.
JUMP_HURDLE = 2.0
# The ascent cuts the regret to a third where the benefit jumps, and its momentum saves up to a
# tenth more. Twice as many steps gain nothing.
ASCENT_STEPS, STEP_SIZE, MOMENTUM = 16, 0.3, 0.5
# The first bandwidth, wide enough to see past local peaks, and the last as a multiple of n^(−1/3).
WIDEST, NARROWEST = 0.4, 0.5
# These starts cut the regret by a third where a covariate's trend misleads, as both its ends gain.
SINGLE_TERM_STARTS = 2
# In standard errors. Among three arms the ascent stops with its intercepts half a standard error
# too high, and their intervals cover 86% without this hurdle. It leaves the regret as it is.
TREND_HURDLE = 2.0
MOST_SEARCH_ROWS = 200_000  # bounds the time


def best_line(
    x: Floats, modelled: Floats, unbiased: Floats, units: Units, budget: float | None = None
) -> Linear:
    """The best line for the ``modelled`` rewards, unless the ``unbiased`` ones show far more gain.

    Both are (arms, people). The first line has little variance, and is the best if the outcome
    model is right. The second is the best in any case, but noisy. It is taken when it beats the
    smooth fit, where both searches start, by more than searching pure noise would: about
    √(2 × coefficients + 4) standard errors.

    If only the first clearly beats the smooth fit, the benefit has a jump, which a smooth model
    misplaces. That line's intercepts are then set on the unbiased rewards.
    """
    benefits = np.array([rewards[1:] - rewards[0] for rewards in (modelled, unbiased)], dtype=float)
    price = budget_price(benefits[0], budget)
    benefits -= price

    def affordable(rule: Floats) -> Floats:
        return within_budget(x, rule, budget, spend_all=price > 0)

    smooth = affordable(smooth_fit(x, benefits[0]))
    on_modelled, on_unbiased = map(affordable, direct_search(x, benefits, smooth))

    def advantage(rule: Floats) -> float:
        gains = collected(x, rule, benefits[1]) - collected(x, smooth, benefits[1])
        return units.z_statistic(gains)

    if advantage(on_unbiased) > NOISE_HURDLE * np.sqrt(2 * smooth.size + 4):
        return as_boundary(x, on_unbiased)
    if advantage(on_modelled) > JUMP_HURDLE:
        return as_boundary(x, affordable(_best_intercepts(x, on_modelled, benefits[1])))
    return as_boundary(x, on_modelled)


def collected(x: Floats, rules: Floats, benefit: Floats) -> Floats:
    """(..., people): the benefit of the arm that each of ``rules`` (..., arms − 1, terms) picks."""
    return expectation(indicators(highest(times(rules, x.T)), len(benefit) + 1)[1:], benefit)


def budget_price(benefit: Floats, budget: float | None) -> float:
    """The least benefit that earns a place when only a share can be treated."""
    return 0.0 if budget is None else max(float(np.quantile(benefit.max(axis=0), 1 - budget)), 0.0)


def smooth_fit(x: Floats, benefit: Floats) -> Floats:
    """Multinomial regression of the best arm, weighted by its lead, at unit length."""
    arms, best = len(benefit) + 1, highest(benefit)
    if (best == best[0]).all():
        return _one_arm(int(best[0]), (arms - 1, x.shape[1]))
    rewards, is_best = np.vstack([np.zeros(len(x)), benefit]), indicators(best, arms)
    lead = rewards.max(axis=0) - np.where(is_best, -np.inf, rewards).max(axis=0)
    rows = at_most(np.arange(len(x)), MOST_SEARCH_ROWS)
    weights = (is_best * lead / (lead.mean() or 1))[None, :, rows]
    return unit(solve_multinomial(x[rows], weights, SMOOTH_RIDGE * len(rows), tolerance=1e-4)[0][0])


def direct_search(x: Floats, benefits: Floats, start: Floats) -> Floats:
    """For each of several ``benefits``, the unit-length rule that collects the most.

    Several starts climb Σᵢ Σₖ benefitᵢₖ softmaxₖ(2βxᵢ / h) together, by gradient ascent on the
    unit sphere, while the bandwidth h shrinks to order n^(−1/3). This is a weighted, many-arm form
    of the smoothed maximum-score estimator (Horowitz 1992). The best of them then has its
    intercepts set exactly.

    Least squares gives the best line exactly where the benefits are linear, so that trend stands
    unless the search collects clearly more.
    """
    rows = at_most(np.arange(len(x)), MOST_SEARCH_ROWS)
    x, benefits = x[rows], benefits[:, :, rows]
    benefits = benefits / (np.abs(benefits).mean(axis=(1, 2), keepdims=True) + 1e-300)
    trends = unit(np.linalg.solve(_gram(x), (benefits @ x).swapaxes(1, 2)).swapaxes(1, 2))
    starts = np.array(
        [
            [start, trend, *_single_term_cuts(x, benefit)]
            for trend, benefit in zip(trends, benefits, strict=True)
        ]
    )
    candidates, found = np.hstack([_climb(x, benefits, starts), starts]), []
    for benefit, trend, tried in zip(benefits, trends, candidates, strict=True):
        winner = tried[collected(x, tried, benefit).sum(axis=1).argmax()]
        winner = _best_intercepts(x, winner, benefit)
        gains = collected(x, winner, benefit) - collected(x, trend, benefit)
        found.append(winner if gains.sum() > TREND_HURDLE * np.linalg.norm(gains) else trend)
    return np.array(found)


def _climb(x: Floats, benefits: Floats, starts: Floats) -> Floats:
    """``starts`` and the result are (benefits, starts, arms − 1, terms)."""
    # With uncorrelated terms and orthogonal contrasts, one step size suits every direction.
    root = np.linalg.cholesky(_gram(x))
    whitening, contrasts = np.linalg.inv(root), orthogonal_contrasts(len(benefits[0]) + 1)
    rules = _normalised(np.linalg.solve(contrasts, starts @ root)).astype(np.float32)
    white, contrasts = (whitening @ x.T).astype(np.float32), contrasts.astype(np.float32)
    benefit, velocity = benefits.astype(np.float32)[:, None], np.zeros_like(rules)
    narrowest = min(NARROWEST * len(x) ** (-1 / 3), WIDEST / 2)
    for bandwidth in np.geomspace(WIDEST, narrowest, ASCENT_STEPS).tolist():
        chances = softmax(times((contrasts * (2 / bandwidth)) @ rules, white))
        weighted = chances * benefit
        chances *= weighted.sum(axis=-2, keepdims=True)
        weighted -= chances  # pₖ (bₖ − Σⱼ pⱼbⱼ), the derivative in arm k's score
        gradient = contrasts.T @ times(weighted, white.T)
        gradient -= rules * _inner(gradient, rules)
        velocity = MOMENTUM * velocity + _normalised(gradient)
        rules = _normalised(rules + STEP_SIZE * bandwidth * velocity)
    return contrasts @ rules @ whitening


def _single_term_cuts(x: Floats, benefit: Floats) -> list[Floats]:
    """The best few rules that cut one term at its mean."""
    rewards, terms = np.vstack([np.zeros(len(x)), benefit]), x.shape[1]
    above = (rewards @ (x > 0)).T  # (terms, arms)
    below = rewards.sum(axis=1) - above
    totals = above[:, :, None] + below[:, None]  # one arm above the cut, and another below
    totals[0] = totals[:, range(len(rewards)), range(len(rewards))] = -np.inf
    cuts = []
    for term in np.argsort(-totals.max(axis=(1, 2)), kind="stable")[:SINGLE_TERM_STARTS]:
        upper, lower = np.unravel_index(totals[term].argmax(), totals[term].shape)
        scores = np.zeros((len(rewards), terms))
        scores[[upper, lower], term] = 1, -1
        cuts.append(unit(scores[1:] - scores[0]))
    return cuts


def _best_intercepts(x: Floats, rule: Floats, benefit: Floats) -> Floats:
    """Each arm's in turn, by sorting people on how far it leads the best of the other arms.

    The rarest goes first and the commonest stays, so the arms' order and reference do not matter.
    An intercept moves only if that gains.
    """
    lines = np.vstack([np.zeros(x.shape[1]), rule])  # (arms, terms)
    rewards = np.vstack([np.zeros(len(x)), benefit])
    counts = np.bincount(highest(rule @ x.T), minlength=len(lines))
    for arm in np.argsort(counts, kind="stable")[:-1]:
        scores = lines @ x.T
        own = scores[arm] - lines[arm, 0]
        scores[arm] = -np.inf
        other = rewards[scores.argmax(axis=0), np.arange(len(x))]
        lead = own - scores.max(axis=0)
        order = np.argsort(-lead)
        edges = np.concatenate([[lead.max() + 1e-6], lead[order], [lead.min() - 1e-6]])
        totals = np.append(0, (rewards[arm] - other)[order].cumsum())
        totals[edges[:-1] - edges[1:] < 1e-9] = -np.inf  # no line parts people with equal scores
        cut, present = totals.argmax(), (lead + lines[arm, 0] > 0).sum()
        if totals[cut] > totals[present]:
            lines[arm, 0] = -(edges[cut] + edges[cut + 1]) / 2
    return unit(lines[1:] - lines[0])


def within_budget(x: Floats, rule: Floats, budget: float | None, spend_all: bool) -> Floats:
    """Move the intercepts together, so that at most the budget's share leave the reference."""
    if budget is None:
        return rule
    allowed, score = int(budget * len(x) + 1e-9), (rule @ x.T).max(axis=0)
    if allowed == len(x) or ((score > 0).sum() <= allowed and not spend_all):
        return rule
    first_refused = -np.partition(-score, allowed)[allowed]
    return unit(rule - (first_refused + 1e-9) * (np.arange(x.shape[1]) == 0))


def as_boundary(x: Floats, rule: Floats) -> Linear:
    """A line that misses everyone is reported as what it is: one arm for all."""
    chosen = highest(rule @ x.T)
    if (chosen == chosen[0]).all():
        rule = _one_arm(int(chosen[0]), rule.shape)
    return Linear.of(unit(rule) + 0.0)


def length(rules: Floats) -> Floats:
    """√(Σⱼ βⱼᵀMβⱼ) over the terms j, which is the same for any reference arm."""
    return np.sqrt(_inner(rules, contrast_metric(rules.shape[-2] + 1) @ rules))


def unit(rules: Floats) -> Floats:
    return rules / (length(rules) + 1e-30)


def _one_arm(arm: int, shape: tuple[int, ...]) -> Floats:
    intercepts, rule = np.arange(shape[0] + 1) == arm, np.zeros(shape)
    rule[:, 0] = 1.0 * intercepts[1:] - intercepts[0]
    return unit(rule)


def _gram(x: Floats) -> Floats:
    """XᵀX / n, kept invertible where part of a sample leaves a term constant."""
    return x.T @ x / len(x) + 1e-6 * np.eye(x.shape[1])


def _inner(first: Floats, second: Floats) -> Floats:
    return (first * second).sum(axis=(-2, -1), keepdims=True)


def _normalised(rules: Floats) -> Floats:
    return rules / (np.sqrt(_inner(rules, rules)) + 1e-30)
