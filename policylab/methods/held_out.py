"""Decisions for each person from rules that were learned without them.

People are dealt into four folds set in a ring. Each fold is decided by a rule learned on the one,
two and three folds before it, which gives three versions of the policy. Together these are four
rounds of sequential validation, one starting at each fold. The outcome models are refitted for
every rule: one that had seen a fold would pass its outcomes on to the rule.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from policylab.core.arrays import Array, at_most, stream
from policylab.core.learner import Learner
from policylab.core.resampling import assign_folds
from policylab.methods.evaluation import Policy
from policylab.methods.learning import learn
from policylab.nuisance.crossfit import Nuisance

FOLDS = 4
MOST_TRAINING_ROWS = 50_000


class Round(NamedTuple):
    version: int
    training: Nuisance
    held_out: Array


def rounds(nuisance: Nuisance) -> list[Round]:
    def build() -> list[Round]:
        fold = assign_folds(nuisance.sample, FOLDS, stream(nuisance.seed, "validation"))
        return [
            Round(version, nuisance.refitted_on(at_most(training, MOST_TRAINING_ROWS)), held_out)
            for k in range(FOLDS)
            for held_out in [np.flatnonzero(fold == k)]
            for version in range(FOLDS - 1)
            for training in [np.flatnonzero((k - fold - 1) % FOLDS <= version)]
        ]

    return nuisance.shared.get("rounds", build)


def by_version(nuisance: Nuisance, answer: Callable[[Round], Sequence[Array]]) -> Array:
    """Collect what each round says of its held-out people, by version, stage and person."""
    sample = nuisance.sample
    answers = np.empty((FOLDS - 1, len(sample.stages), len(sample)), dtype=np.float32)
    for part in rounds(nuisance):
        answers[part.version][:, part.held_out] = answer(part)
    return answers


def held_out_policies(nuisance: Nuisance, learner: Learner) -> tuple[Policy, ...]:
    def decide(part: Round) -> list[Array]:
        pairs = zip(learn(part.training, learner), nuisance.sample.stages, strict=True)
        return [boundary.treats(stage.terms[part.held_out]) for boundary, stage in pairs]

    decided = nuisance.recent.get(("held out", learner), lambda: by_version(nuisance, decide) > 0)
    return tuple(list(version) for version in decided)


def honest_split(nuisance: Nuisance) -> tuple[Nuisance, Array]:
    """Two thirds to grow a tree on, and who is left to measure its leaves."""

    def build() -> tuple[Nuisance, Array]:
        measuring = assign_folds(nuisance.sample, 3, stream(nuisance.seed, "leaves")) == 0
        return nuisance.refitted_on(np.flatnonzero(~measuring)), measuring

    return nuisance.shared.get("honest split", build)
