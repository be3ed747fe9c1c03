"""A small regression tree with a mean for each arm, for outcomes that change in steps."""

from dataclasses import dataclass

import numpy as np

from policylab.base.arrays import Floats, Indices, at_most
from policylab.methods.scores import StageScores

DEPTH = 4  # no step function adds a tenth to a tree's regret where the benefit has steps
SPLIT_PENALTY = 1.3  # splitting on noise adds half to a tree's regret where the benefit is smooth
MOST_ROWS = 20_000  # bounds the time; with more, the doubly robust scores are steady enough


@dataclass(frozen=True, eq=False)
class Steps:
    """A leaf, or a split of a ``term`` into the ``sides`` up to the bin ``cut`` and beyond it."""

    means: Floats  # (arms,)
    term: int = 0
    cut: int = 0
    sides: tuple["Steps", ...] = ()

    def predict(self, bins: Indices) -> Floats:
        """(arms, people), from the people's binned terms (terms, people)."""
        if not self.sides:
            return np.broadcast_to(self.means[:, None], (len(self.means), bins.shape[1]))
        return np.where(bins[self.term] <= self.cut, *(side.predict(bins) for side in self.sides))


def own_outcomes(scores: StageScores, rows: Indices) -> tuple[Indices, Floats, Floats]:
    """For ``rows``: the arm received, what followed it, and the weight for having stayed."""
    weight = np.ones(len(rows)) if scores.staying is None else scores.staying.weight[rows]
    return np.maximum(scores.stage.arm[rows], 0), scores.after.score[0, rows].astype(float), weight


def grow_steps(scores: StageScores, rows: Indices, bins: Indices) -> Steps:
    """Split ``rows`` greedily, on their binned terms ``bins`` (terms, people).

    A split's χ² is the sum over arms and sides of (Σ residuals)² / count, over the residual
    variance. It must pass a multiple of arms + 2 log(8 × terms), which is about the most that
    chance gives. Each mean counts its parent's as one more person, so an empty arm has one.
    """
    arm, y, weight = own_outcomes(scores, rows)
    arms, terms, size = len(scores.stage.arms), len(bins), int(bins.max(initial=0)) + 1
    hurdle = SPLIT_PENALTY * (arms + 2 * np.log(8 * max(terms, 1)))

    def grow(node: Indices, depth: int, parent: Floats) -> Steps:
        own, w = arm[node], weight[node]
        means = (np.bincount(own, w * y[node], arms) + parent) / (np.bincount(own, w, arms) + 1)
        residual = y[node] - means[own]
        if depth == DEPTH or not terms or not (w @ residual**2 > 0):
            return Steps(means)
        cells = ((np.arange(terms)[:, None] * arms + own) * size + bins[:, node]).ravel()
        count, total = (
            np.bincount(cells, np.tile(each, terms), terms * arms * size)
            .reshape(terms, arms, size)
            .cumsum(axis=2)
            for each in (w, w * residual)
        )
        above = (total[:, :, -1:] - total) ** 2 / (count[:, :, -1:] - count + 1)
        statistic = (total**2 / (count + 1) + above).sum(axis=1) * w.sum() / (w @ residual**2)
        term, cut = np.unravel_index(statistic.argmax(), statistic.shape)
        if not statistic[term, cut] > hurdle:
            return Steps(means)
        is_below = bins[term, node] <= cut
        sides = tuple(grow(side, depth + 1, means) for side in (node[is_below], node[~is_below]))
        return Steps(means, int(term), int(cut), sides)

    overall = np.full(arms, (weight @ y + y.mean()) / (weight.sum() + 1))
    return grow(at_most(np.arange(len(y)), MOST_ROWS), 0, overall)
