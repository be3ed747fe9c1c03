"""Tree rules, grown on most of the people so that the rest can measure their leaves."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from policylab.base.arrays import Floats, Mask, stream
from policylab.base.errors import InputError
from policylab.base.memo import kept
from policylab.methods.benefit.groups import group_effects
from policylab.methods.learn.learner import Learner, final_rule
from policylab.methods.learn.subsamples import refits
from policylab.methods.learn.tree_rewards import steady_rewards
from policylab.methods.learn.tree_search import TreeSearch, candidate_thresholds
from policylab.methods.objectives import reward_sign
from policylab.methods.scores import StageScores, follow_policy, policy_of
from policylab.methods.tables import by_stage
from policylab.nuisance.crossfit import Nuisance
from policylab.rules.boundaries import Boundary, Resampled, Tree
from policylab.rules.stage_rule import StageRule

FEWEST_IN_LEAF = 10  # costs little regret, and no rule then singles out a handful of people
LEAST_LEAF_SHARE = 0.05  # smaller leaves chase noise, which adds a sixth to the regret
# One part in so many measures the leaves. With 3, their intervals are an eighth narrower and the
# regret is about a fifth higher.
PARTS = 4


@dataclass(frozen=True)
class BestTree(Learner):
    budget: float | None
    depth: int
    min_leaf: int | None

    def learn(self, nuisance: Nuisance) -> tuple[Boundary, ...]:
        return self.objective.optimise(nuisance, lambda s: self.grow(nuisance, s, nuisance))

    def learn_final(self, nuisance: Nuisance) -> tuple[Boundary, ...]:
        growing, _ = honest_split(nuisance)
        return self.objective.optimise(growing, lambda s: self.grow(growing, s, nuisance))

    def grow(self, growing: Nuisance, scores: StageScores, whole: Nuisance) -> Tree:
        """One stage's tree, whose budget holds in the ``whole`` sample."""
        stage, counted = scores.stage, whole if self.budget else growing
        rows = np.arange(len(stage.arm))[stage.rows]
        x, thresholds = stage.terms[rows], _thresholds(counted, scores.index, self.budget)
        search = TreeSearch(x, thresholds, self.depth, self._min_leaf(len(x)))
        if self.budget:
            everyone = counted.sample.stages[scores.index]
            search.limit(self.budget, everyone.terms[everyone.rows])
        sign = reward_sign(growing, self.objective)
        return search.best(sign * steady_rewards(scores, rows, search.bins))

    def table(self, nuisance: Nuisance, n_boot: int) -> pd.DataFrame:
        """A row per leaf: the effect of an ``arm`` among the people whom the tree never saw.

        That arm is the leaf's own or, if that is the reference, the one that came nearest.
        """
        sample, trees = nuisance.sample, final_rule(nuisance, self)
        _, measuring = honest_split(nuisance)
        done, tables = follow_policy(nuisance, nuisance.mean, policy_of(sample, trees)), []
        for scores, tree in zip(done.scores, trees, strict=True):
            assert isinstance(tree, Tree)
            stage, effects = scores.stage, scores.effects[:, 0]
            inside = np.array([leaf.holds(stage.terms) & stage.decided for leaf in tree.leaves])
            nearest = (sample.direction * (inside & ~measuring) @ effects.T).argmax(axis=1) + 1
            arms = [leaf.arm or int(arm) for leaf, arm in zip(tree.leaves, nearest, strict=True)]
            table = group_effects(
                effects[None, np.array(arms) - 1], (inside & measuring)[None], sample
            )
            table["people"] = inside.sum(axis=1)
            table["recommendation"] = [stage.arms.label(leaf.arm) for leaf in tree.leaves]
            table["arm"] = list(map(stage.arms.label, arms))
            rule = StageRule(stage.arms, stage.encoding, tree)
            tables.append(table.set_axis(list(map(rule.describe_leaf, tree.leaves))))
        return by_stage(tables)

    def resampled(self, nuisance: Nuisance, n_boot: int) -> Resampled:
        return refits(nuisance, self, n_boot).rules

    def draws(self, nuisance: Nuisance, n_boot: int) -> list[Floats]:
        raise InputError("A tree has no coefficients to resample. See its stability instead.")

    def _min_leaf(self, people: int) -> int:
        """Never too many for the budget to treat."""
        half_the_budget = max(int((self.budget or 1) * people / 2), 1)
        usual = max(FEWEST_IN_LEAF, int(LEAST_LEAF_SHARE * people + 1e-9))
        return self.min_leaf or min(usual, half_the_budget)


@kept(1)
def honest_split(nuisance: Nuisance) -> tuple[Nuisance, Mask]:
    """The people to grow a tree on, and who is left to measure it (Athey and Imbens 2016)."""
    measuring = nuisance.sample.folds(PARTS, stream(nuisance.seed, "leaves")) == 0
    return nuisance.refitted_on(np.flatnonzero(~measuring)), measuring


@kept(12)
def _thresholds(nuisance: Nuisance, index: int, budget: float | None) -> list[Floats]:
    stage = nuisance.sample.stages[index]
    return candidate_thresholds(stage.terms[stage.rows], stage.encoding, budget)
