"""Decisions for each person from rules that were learned without them.

People are dealt into four folds set in a ring. Each fold is ranked by a rule learned on the one,
two and three folds before it, which gives three versions of the policy. Together these are four
rounds of sequential validation, one starting at each fold. The outcome models are refitted for
every rule: one that had seen a fold would pass its outcomes on to the rule.

The value must be that of the rule handed over, so these rules choose only *whom* to treat. *How
many* is the final rule's choice: each treats its top-ranked people, as many as the final rule
treats in that fold. A final rule that treats everyone thus has exactly the value of doing so.
"""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from policylab.core.arrays import Array, at_most, stream
from policylab.core.boundaries import Boundary
from policylab.core.learner import Learner
from policylab.core.resampling import assign_folds
from policylab.methods.evaluation import Policy
from policylab.methods.learning import learn
from policylab.methods.scores import match
from policylab.nuisance.crossfit import Nuisance

FOLDS = 4
MOST_TRAINING_ROWS = 50_000


class Round(NamedTuple):
    version: int
    training: Nuisance
    held_out: Array


@dataclass(frozen=True)
class Shifted:
    """A boundary moved to the margin ``cut``. People exactly on it are treated by lottery."""

    boundary: Boundary
    cut: float
    chance_on_cut: float

    @classmethod
    def to_treat(cls, boundary: Boundary, terms: Array, count: int) -> "Shifted":
        """Move ``boundary`` until it treats ``count`` of the people with these ``terms``."""
        if count in (0, len(terms)):
            return cls(boundary, -np.inf if count else np.inf, 0.0)
        margin = _margin(boundary, terms)
        if (margin > 0).sum() == count:
            return cls(boundary, 0.0, 0.0)
        cut = float(np.partition(margin, -count)[-count])
        return cls(boundary, cut, (count - (margin > cut).sum()) / (margin == cut).sum())

    def treats(self, terms: Array) -> Array:
        margin = _margin(self.boundary, terms)
        return np.where(margin == self.cut, self.chance_on_cut, margin > self.cut)


def _margin(boundary: Boundary, terms: Array) -> Array:
    return boundary.margin(terms).round(12)  # people who look alike must tie exactly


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


def validation_rule(
    nuisance: Nuisance, learner: Learner, picks: Sequence[Array], part: Round
) -> list[Shifted]:
    """One round's rule, by stage. ``picks`` says whom the final rule treats at each stage."""
    shifted = []
    # At a later stage, only those whose earlier arms followed the final rule show what it does.
    on_path = np.ones(len(nuisance.sample), dtype=bool)
    parts = zip(learn(part.training, learner), nuisance.sample.stages, picks, strict=True)
    for boundary, stage, treated in parts:
        rows = part.held_out[(on_path & stage.decided)[part.held_out]]
        if len(rows):
            shifted.append(Shifted.to_treat(boundary, stage.terms[rows], int(treated[rows].sum())))
        else:
            shifted.append(Shifted(boundary, 0.0, 0.0))
        on_path &= match(stage, treated) > 0
    return shifted


def held_out_policies(
    nuisance: Nuisance, learner: Learner, picks: Sequence[Array]
) -> tuple[Policy, ...]:
    """The versions that stand in for a final rule, which ``learner`` made and treats ``picks``."""

    def decide(part: Round) -> list[Array]:
        rules = validation_rule(nuisance, learner, picks, part)
        pairs = zip(rules, nuisance.sample.stages, strict=True)
        return [rule.treats(stage.terms[part.held_out]) for rule, stage in pairs]

    key = "held out", learner, hashlib.sha256(np.packbits(picks).tobytes()).digest()
    chances = nuisance.recent.get(key, lambda: by_version(nuisance, decide))
    return tuple(list(version) for version in chances)


def honest_split(nuisance: Nuisance) -> tuple[Nuisance, Array]:
    """Two thirds to grow a tree on, and who is left to measure its leaves."""

    def build() -> tuple[Nuisance, Array]:
        measuring = assign_folds(nuisance.sample, 3, stream(nuisance.seed, "leaves")) == 0
        return nuisance.refitted_on(np.flatnonzero(~measuring)), measuring

    return nuisance.shared.get("honest split", build)
