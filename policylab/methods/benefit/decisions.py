"""Each decision's scores, if every later decision gives people the arm that looks best for them."""

from dataclasses import dataclass

import numpy as np

from policylab.base.arrays import Floats
from policylab.base.memo import cached, kept
from policylab.methods.scores import Decided, Policy, StageScores, backward, policy_weight
from policylab.nuisance.crossfit import Nuisance
from policylab.stats.multinomial import indicators
from policylab.study.sample import Decision, Sample


@dataclass(frozen=True, eq=False)
class ScoredDecision:
    """``scores`` are for the mean, and later decisions follow ``policy``."""

    nuisance: Nuisance
    scores: StageScores
    policy: Policy

    @property
    def index(self) -> int:
        return self.scores.index

    @property
    def stage(self) -> Decision:
        return self.scores.stage

    @property
    def sample(self) -> Sample:
        return self.nuisance.sample

    @cached
    def effects(self) -> Floats:
        """(arms − 1, people): Γₖ − Γ₀."""
        return self.scores.effects[:, 0]

    @cached
    def weights(self) -> Floats:
        """(arms, people): the weight on a person's own outcome in each arm's score."""
        nuisance, index = self.nuisance, self.index
        stages = range(index, len(self.policy))
        staying = np.prod([nuisance.observation.staying_weight(k) for k in stages], axis=0)
        later = policy_weight(nuisance, self.policy, index + 1)
        return self.stage.given * (later * staying / self.scores.received)


@kept(1)
def scored_decisions(nuisance: Nuisance) -> tuple[ScoredDecision, ...]:
    def best_arm(scores: StageScores) -> Decided:
        rewards = nuisance.sample.direction * scores.model[:, 0]
        return Decided(indicators(rewards.argmax(axis=0), len(rewards)))

    done = backward(nuisance, nuisance.mean, best_arm)
    policy = [choice.chances for choice in done.choices]
    return tuple(ScoredDecision(nuisance, scores, policy) for scores in done.scores)
