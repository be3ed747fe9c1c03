"""Rewards that are steadier than the doubly robust scores, for growing a tree on.

A tree's value is nearly flat in most of its splits, so noise in the scores often picks them. A
regression finds a threshold with far more power, as it uses every arm's outcomes at once. The
outcome model is smooth, so a step function is fitted too, and the two are stacked.
"""

import numpy as np

from policylab.base.arrays import Floats, Indices
from policylab.methods.benefit.steps import grow_steps, own_outcomes
from policylab.methods.scores import StageScores
from policylab.stats.multinomial import expectation

# The correction keeps at least this share of its weight. All of it would add half to a tree's
# regret on most designs. Less than this does harm where neither model fits, as on a checkerboard.
LEAST_CORRECTION = 0.5
MODELS_WORTH = 2000  # people; beyond so many the share rises to 1, so a wrong model does no harm


def steady_rewards(scores: StageScores, rows: Indices, bins: Indices) -> Floats:
    """(arms, people): m + λ 1{arm} (g − m) / e, where m = w × steps + (1 − w) × the outcome model.

    w is the least-squares weight within 0 to 1, as in stacking (Breiman 1996) but in sample.
    λ is n / (n + MODELS_WORTH), or LEAST_CORRECTION if that is more.
    ``rows`` are the people who had the decision, and ``bins`` (terms, people) their binned terms.
    """
    (_, target, weight), given = own_outcomes(scores, rows), scores.stage.given[:, rows]
    smooth = scores.model[:, 0, rows]
    change = grow_steps(scores, rows, bins).predict(bins) - smooth
    own_change, residual = expectation(given, change), target - expectation(given, smooth)
    share = (weight * own_change) @ residual / ((weight * own_change) @ own_change + 1e-300)
    share = np.clip(share, 0, 1)
    correction = weight * (residual - share * own_change) / scores.received[rows]
    trust = max(len(rows) / (len(rows) + MODELS_WORTH), LEAST_CORRECTION)
    return smooth + share * change + trust * given * correction
