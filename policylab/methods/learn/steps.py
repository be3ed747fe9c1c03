"""Rewards that are steadier than the doubly robust scores, for growing a tree on.

A tree's value is nearly flat in most of its splits, so noise in the scores often picks them. A
regression finds a threshold with far more power, as it uses every arm's outcomes at once. The
outcome model is smooth, so a step function is fitted too, and the two are stacked.
"""

import numpy as np

from policylab.base.arrays import Floats, Indices, at_most
from policylab.methods.scores import StageScores
from policylab.stats.multinomial import expectation

# The correction keeps at least this share of its weight. All of it would add half to a tree's
# regret on most designs. Less than this does harm where neither model fits, as on a checkerboard.
LEAST_CORRECTION = 0.5
MODELS_WORTH = 2000  # people; beyond so many the share rises to 1, so a wrong model does no harm
DEPTH = 4  # no step function adds a tenth to the regret where the benefit has steps
SPLIT_PENALTY = 1.3  # splitting on noise adds half to the regret where the benefit is smooth
MOST_ROWS = 20_000  # bounds the time; with more, the doubly robust scores are steady enough


def steady_rewards(scores: StageScores, rows: Indices, bins: Indices) -> Floats:
    """(arms, people): m + λ 1{arm} (g − m) / e, where m = w × steps + (1 − w) × the outcome model.

    w is the least-squares weight within 0 to 1, as in stacking (Breiman 1996) but in sample.
    λ is n / (n + MODELS_WORTH), or LEAST_CORRECTION if that is more.
    ``rows`` are the people who had the decision, and ``bins`` (terms, people) their binned terms.
    """
    arm, given = np.maximum(scores.stage.arm[rows], 0), scores.stage.given[:, rows]
    target, smooth = scores.after.score[0, rows].astype(float), scores.model[:, 0, rows]
    weight = np.ones(len(rows)) if scores.staying is None else scores.staying.weight[rows]
    change = _step_function(bins, arm, len(given), target, weight) - smooth
    own_change, residual = expectation(given, change), target - expectation(given, smooth)
    share = (weight * own_change) @ residual / ((weight * own_change) @ own_change + 1e-300)
    share = np.clip(share, 0, 1)
    correction = weight * (residual - share * own_change) / scores.received[rows]
    trust = max(len(rows) / (len(rows) + MODELS_WORTH), LEAST_CORRECTION)
    return smooth + share * change + trust * given * correction


def _step_function(bins: Indices, arm: Indices, arms: int, y: Floats, weight: Floats) -> Floats:
    """(arms, people): a greedy regression tree with a mean for each arm in each leaf.

    A split's χ² is the sum over arms and sides of (Σ residuals)² / count, over the residual
    variance. It must pass a multiple of arms + 2 log(8 × terms), which is about the most that
    chance gives. Each mean counts its parent's as one more person, so an empty arm has one.
    """
    terms, size = len(bins), int(bins.max(initial=0)) + 1
    fitted, is_used = np.empty((arms, len(y))), np.zeros(len(y), dtype=bool)
    is_used[at_most(np.arange(len(y)), MOST_ROWS)] = True
    hurdle = SPLIT_PENALTY * (arms + 2 * np.log(8 * max(terms, 1)))

    def grow(node: Indices, depth: int, parent: Floats) -> None:
        rows = node[is_used[node]]
        own, w = arm[rows], weight[rows]
        means = (np.bincount(own, w * y[rows], arms) + parent) / (np.bincount(own, w, arms) + 1)
        fitted[:, node] = means[:, None]
        residual = y[rows] - means[own]
        if depth == DEPTH or not terms or not (w @ residual**2 > 0):
            return
        cells = ((np.arange(terms)[:, None] * arms + own) * size + bins[:, rows]).ravel()
        count, total = (
            np.bincount(cells, np.tile(each, terms), terms * arms * size)
            .reshape(terms, arms, size)
            .cumsum(axis=2)
            for each in (w, w * residual)
        )
        above = (total[:, :, -1:] - total) ** 2 / (count[:, :, -1:] - count + 1)
        statistic = (total**2 / (count + 1) + above).sum(axis=1) * w.sum() / (w @ residual**2)
        term, cut = np.unravel_index(statistic.argmax(), statistic.shape)
        if statistic[term, cut] > hurdle:
            is_below = bins[term, node] <= cut
            for side in (node[is_below], node[~is_below]):
                grow(side, depth + 1, means)

    grow(np.arange(len(y)), 0, np.full(arms, (weight @ y + y.mean()) / (weight.sum() + 1)))
    return fitted
