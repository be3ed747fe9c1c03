"""The model of each arm's benefit.

It stacks two parts (Breiman 1996). The first is the outcome model's difference between the arms,
which is shrunk towards a constant. The second is the average of a few step functions, which counts
only as far as it predicts the doubly robust scores of people whom it has not seen.
"""

from collections.abc import Callable

import numpy as np

from policylab.base.arrays import Floats, Indices, at_most, stream
from policylab.methods.benefit.steps import MOST_ROWS, Steps, grow_steps
from policylab.methods.scores import StageScores
from policylab.nuisance.crossfit import Nuisance

BINS = 32  # cuts tried for each term
FOLDS = 3  # each costs a step function, and more gain nothing
# The steps' share is measured on single functions that lack a fold, which are noisier than their
# average. A higher factor suits a benefit in steps, and a lower one a smooth benefit.
SHARE_FACTOR = 1.5

Predictor = Callable[[Floats], Floats]  # from a history (people, terms) to (arms − 1, people)


def effects_for_new_people(nuisance: Nuisance, scores: StageScores) -> Predictor:
    """Each arm's effect on the mean, against the reference, from models trained on everyone."""
    if scores.index == len(nuisance.sample.stages) - 1:
        outcome_model = nuisance.mean_for_new_people
    else:
        outcome_model = nuisance.expected_for_new_people(scores.index, scores.after.modelled)
    stage = scores.stage
    rows = at_most(np.arange(len(stage.arm))[stage.rows], MOST_ROWS)
    cuts = np.sort(stage.history[rows].T[1:])[:, np.arange(1, BINS) * len(rows) // BINS]
    steps, share = _stacked_steps(nuisance, scores, rows, _binned(stage.history[rows], cuts))

    def predict(history: Floats) -> Floats:
        means = outcome_model(history)[:, 0]
        if share:
            bins = _binned(history, cuts)
            means = means + share * (np.mean([own.predict(bins) for own in steps], axis=0) - means)
        return means[1:] - means[0]

    return predict


def _stacked_steps(
    nuisance: Nuisance, scores: StageScores, rows: Indices, bins: Indices
) -> tuple[list[Steps], float]:
    """The step functions, and their share: a multiple of Σ w (t − m)(Γ − m) / Σ w (t − m)².

    m is the outcome model, t the function that did not see a person, and w the ``precision``. All
    three are centred over the arms, so that only the effects count.
    """
    steps = [grow_steps(scores, rows, bins)]
    fold = nuisance.sample.folds(FOLDS, stream(nuisance.seed, "steps"))[rows]
    if not steps[0].sides or len(np.unique(fold)) < FOLDS:
        return [], 0.0
    model = scores.model[:, 0, rows]
    held_out = np.empty(model.shape)
    for k in range(FOLDS):
        steps.append(grow_steps(scores, rows[fold != k], bins[:, fold != k]))
        held_out[:, fold == k] = steps[-1].predict(bins[:, fold == k])
    change, residual = centred(held_out - model), scores.by_arm[:, 0, rows] - model
    weight = precision(nuisance.propensities[scores.index].chances[:, rows])
    share = (weight * change * residual).sum() / ((weight * change**2).sum() + 1e-300)
    return steps, float(np.clip(SHARE_FACTOR * share, 0, 1))


def _binned(history: Floats, cuts: Floats) -> Indices:
    """(terms, people): the first of its ``cuts`` that each term is at or below."""
    terms = history.T[1:]
    bins = [np.searchsorted(*pair) for pair in zip(cuts, terms, strict=True)]
    return np.array(bins, np.int8).reshape(terms.shape)


def centred(by_arm: Floats) -> Floats:
    """Less the mean over the arms, so that no arm is special."""
    return by_arm - by_arm.mean(axis=0, dtype=float)


def precision(chances: Floats) -> Floats:
    """(people,): 1 / Σₖ (1 / eₖ), in proportion to the precision of a difference between scores."""
    return 1 / (1 / np.maximum(chances, 1e-6)).sum(axis=0)
