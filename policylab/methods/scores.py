"""The doubly robust score, passed backwards through the stages.

For a function g of the outcome, with mₖ(x) its modelled mean in arm k and e the chance of the arm
received, the score of arm k is

    Γₖ = mₖ(x) + 1{arm = k} / e × (g − mₖ(x)),

and that of a policy π is Σₖ πₖ(x) Γₖ (Dudík, Langford and Li 2011). With several stages, a stage's
score under the policy is the g of the stage before (Jiang and Li 2016). Learning and evaluation,
for means and for quantiles, all go through ``backward``.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from policylab.base.arrays import Array, Floats
from policylab.base.memo import cached
from policylab.nuisance.crossfit import Nuisance
from policylab.nuisance.observation import Staying
from policylab.nuisance.outcome.targets import Targets
from policylab.rules.boundaries import Boundary
from policylab.stats.multinomial import expectation
from policylab.study.sample import Decision, Sample

# By stage, each person's chance of each arm: (arms, people), or (arms, 1) if everyone's is alike.
Policy = Sequence[Array]


class Chooses(Protocol):
    def policy(self, terms: Floats) -> Array:
        """Each person's chance of each arm: (arms, people) or (arms, targets, people)."""


Choice = TypeVar("Choice", bound=Chooses)


@dataclass(frozen=True, eq=False)
class Decided:
    """Choices that are already made."""

    chances: Array

    def policy(self, terms: Floats) -> Array:
        return self.chances


class Value(NamedTuple):
    """Each person's unbiased ``score`` and ``modelled`` value, both (targets, people)."""

    score: Floats
    modelled: Floats


def match(stage: Decision, chances: Array, kind: type = float) -> Floats:
    """A policy's chance of giving the arm that each person received; 1 if there was none."""
    return expectation(stage.given, chances.astype(kind, copy=False)) + ~stage.decided


@dataclass(frozen=True, eq=False)
class StageScores:
    """One decision, given the policy at all later ones."""

    index: int
    stage: Decision
    received: Floats  # (people,): e
    model: Floats  # (arms, targets, people): m
    after: Value  # what follows this decision; its score is g
    staying: Staying | None = None

    @cached
    def correction(self) -> Floats:
        """(targets, people): (g − m) / e in the arm received, weighted for any who left."""
        residual = self.after.score - expectation(self.stage.given, self.model)
        if self.staying is not None:
            residual *= self.staying.weight
        return residual / self.received.astype(residual.dtype, copy=False)

    @property
    def by_arm(self) -> Floats:
        """(arms, targets, people): Γ."""
        return self.model + self.stage.given[:, None] * self.correction

    @property
    def effects(self) -> Floats:
        """(arms − 1, targets, people): each arm's score less the reference's."""
        scores = self.by_arm
        return scores[1:] - scores[0]

    def follow(self, chances: Array) -> Value:
        """Σₖ πₖ Γₖ and Σₖ πₖ mₖ. Someone with no decision passes on what follows unchanged."""
        # Taken from the reference, so that chances which are rounded cannot scale a large offset.
        modelled = self.model[0] + expectation(chances[1:], self.model[1:] - self.model[0])
        score = modelled + match(self.stage, chances, self.correction.dtype.type) * self.correction
        if (decided := self.stage.decided).all():
            return Value(score, modelled)
        after = self.after
        return Value(
            np.where(decided, score, after.score), np.where(decided, modelled, after.modelled)
        )


@dataclass(frozen=True, eq=False)
class Pass(Generic[Choice]):
    """The scores met and the choices made at each stage, first stage first."""

    scores: tuple[StageScores, ...]
    choices: tuple[Choice, ...]

    def value(self) -> Value:
        """Under all the choices."""
        first = self.scores[0]
        return first.follow(self.choices[0].policy(first.stage.terms))


def backward(
    nuisance: Nuisance,
    targets: Targets,
    choose: Callable[[StageScores], Choice],
    models: Sequence[Floats] | None = None,
    received: Sequence[Floats] | None = None,
) -> Pass[Choice]:
    """Choose at the last stage, then at the one before it given that choice, and so on.

    An earlier stage's m is the regression of the next stage's modelled value on the history.
    ``models`` and ``received``, by stage, replace the fitted outcome models and propensities.
    """
    done: Pass[Choice] = Pass((), ())
    for index, stage in reversed(list(enumerate(nuisance.sample.stages))):
        after = done.value() if done.scores else Value(targets.observed, targets.observed)
        if models:
            model = models[index]
        else:
            model = nuisance.expected(index, after.modelled) if done.scores else targets.model
        chance = received[index] if received else nuisance.propensities[index].received
        staying = nuisance.observation.staying[index]
        scores = StageScores(index, stage, chance, model, after, staying)
        done = Pass((scores, *done.scores), (choose(scores), *done.choices))
    return done


def no_models(sample: Sample) -> list[Floats]:
    """m = 0 at every stage, which turns the score into inverse-probability weighting."""
    return [np.zeros((len(stage.arms), 1, 1), dtype=np.float32) for stage in sample.stages]


def policy_of(sample: Sample, boundaries: Sequence[Boundary]) -> Policy:
    return [part.policy(stage.terms) for part, stage in zip(boundaries, sample.stages, strict=True)]


def even_lottery(sample: Sample) -> Policy:
    """Every arm with the same chance."""
    return [np.full((len(stage.arms), 1), 1 / len(stage.arms)) for stage in sample.stages]


def follow_policy(nuisance: Nuisance, targets: Targets, policy: Policy) -> Pass[Decided]:
    return backward(nuisance, targets, lambda scores: Decided(policy[scores.index]))


def policy_weight(nuisance: Nuisance, policy: Policy, start: int = 0) -> Floats:
    """(people,): how many people each stands for under a policy, ∏ π(arm received) / e.

    The product runs over the stages from ``start`` on.
    """
    parts = list(zip(nuisance.sample.stages, nuisance.propensities, policy, strict=True))[start:]
    factors = [match(stage, chances) / fit.received for stage, fit, chances in parts]
    return np.prod([np.ones(len(nuisance.sample)), *factors], axis=0)
