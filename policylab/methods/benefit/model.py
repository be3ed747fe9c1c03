"""The model of each arm's benefit.

It stacks two parts (Breiman 1996). The first is the outcome model's difference between the arms,
which is shrunk towards a constant, and is smooth unless the evidence for a step is strong. The
second is a few trees grown on the doubly robust scores. They find weaker steps, and do not need the
outcome model to be right.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policylab.base import limits
from policylab.base.arrays import Floats, Indices, at_most, stream
from policylab.base.memo import kept
from policylab.methods.benefit.steps import Binned, Steps, grow_steps
from policylab.methods.scores import StageScores
from policylab.nuisance.crossfit import Nuisance

FOLDS = 3  # each costs a tree, and more gain nothing
# The trees' share is measured on single trees that lack a fold, which are far noisier than their
# average. At 1, a benefit in steps has a quarter more error; much higher, a smooth one suffers.
SHARE_FACTOR = 3.0
MOST_ROWS = 20_000  # bounds the time; with more, the outcome model finds the steps itself

Predictor = Callable[[Floats], Floats]  # from a history (people, terms) to (arms − 1, people)


@dataclass(frozen=True, eq=False)
class BenefitModel:
    """The outcome model m, with its differences moved a ``share`` of the way to the ``trees``'."""

    trees: tuple[Steps, ...] = ()
    share: float = 0.0

    @classmethod
    def fit(cls, nuisance: Nuisance, scores: StageScores) -> "BenefitModel":
        """For the first target. With t the tree that did not see a person, and all three centred
        over the arms, the share is a multiple of Σ w (t − m)(Γ − m) / Σ w (t − m)², within 0 to 1.

        The weight w is the scores' ``precision``.
        """
        rows, binned, fold, chances = _training_set(nuisance, scores.index)
        model, history = scores.model[:, 0, rows], scores.stage.history[rows]
        smooth = centred(model)
        residual = scores.by_arm[:, 0, rows] - model
        unbiased, scaled = smooth + residual, np.sqrt(chances) * residual
        # Totals by cluster, where they are the larger, allow for noise that a cluster shares.
        by_unit = nuisance.sample.units.take(rows).totals(scaled)
        noise = max((scaled**2).sum(), (by_unit**2).sum()) / scaled.size

        def grow(people: Indices) -> Steps:
            return grow_steps(binned, people, unbiased, chances, noise)

        trees = [grow(np.arange(len(rows)))]
        if not trees[0].sides or len(np.unique(fold)) < FOLDS:
            return cls()
        held_out = np.empty(smooth.shape)
        for k in range(FOLDS):
            trees.append(grow(np.flatnonzero(fold != k)))
            held_out[:, fold == k] = trees[-1].predict(history[fold == k])
        change, weight = centred(held_out) - smooth, precision(chances)
        share = (weight * change * residual).sum() / ((weight * change**2).sum() + 1e-300)
        return cls(tuple(trees), float(np.clip(SHARE_FACTOR * share, 0, 1)))

    def predict(self, history: Floats, outcome_model: Floats) -> Floats:
        """(arms, people), from the ``outcome_model`` (arms, people) at that ``history``."""
        if not self.share:
            return outcome_model
        steps = np.mean([tree.predict(history) for tree in self.trees], axis=0)
        return outcome_model + self.share * centred(steps - outcome_model)


def effects_for_new_people(nuisance: Nuisance, scores: StageScores) -> Predictor:
    """Each arm's effect on the mean, against the reference, from models trained on everyone."""
    if scores.index == len(nuisance.sample.stages) - 1:
        outcome_model = nuisance.mean_for_new_people
    else:
        outcome_model = nuisance.expected_for_new_people(scores.index, scores.after.modelled)
    model = BenefitModel.fit(nuisance, scores)

    def predict(history: Floats) -> Floats:
        means = model.predict(history, outcome_model(history)[:, 0])
        return means[1:] - means[0]

    return predict


class _TrainingSet(NamedTuple):
    rows: Indices
    binned: Binned
    fold: Indices
    chances: Floats  # (arms, people)


@kept(limits.STAGES)
def _training_set(nuisance: Nuisance, index: int) -> _TrainingSet:
    stage = nuisance.sample.stages[index]
    rows = at_most(np.arange(len(stage.arm))[stage.rows], MOST_ROWS)
    fold = nuisance.sample.folds(FOLDS, stream(nuisance.seed, "steps"))[rows]
    chances = np.maximum(nuisance.propensities[index].chances[:, rows], 1e-6)
    return _TrainingSet(rows, Binned.of(stage.history[rows]), fold, chances)


def centred(by_arm: Floats) -> Floats:
    """Less the mean over the arms, so that no arm is special."""
    return by_arm - by_arm.mean(axis=0, dtype=float)


def precision(chances: Floats) -> Floats:
    """(people,): 1 / Σₖ (1 / eₖ), in proportion to the precision of a difference between scores."""
    return 1 / (1 / np.maximum(chances, 1e-6)).sum(axis=0)
