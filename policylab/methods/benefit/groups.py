"""Average effects within groups of people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from policylab.base.arrays import Array, Floats
from policylab.methods.scores import Policy, follow_policy
from policylab.methods.tables import by_stage_and_arm
from policylab.nuisance.crossfit import Nuisance
from policylab.stats.estimates import Estimate, wald_table
from policylab.study.sample import Sample

FEWEST_IN_GROUP = 15  # a smaller group is too small for an honest interval, and gets no estimate


def group_means(scores: Floats, members: Array, sample: Sample) -> Estimate:
    """An entry per group: Σ mΓ / Σ m, for ``scores`` Γ and ``members`` m.

    Both are (versions, groups, people), and scores that all groups share have one row for them. The
    influence is the jackknife's within the group, as in ``influence_of_mean``.
    """
    units = sample.units
    in_unit = units.totals(members.astype(float))
    size = np.maximum(in_unit.sum(axis=2, keepdims=True).mean(axis=0), 1e-12)
    totals = units.totals(members * scores)
    means = totals.sum(axis=2, keepdims=True).mean(axis=0) / size
    count = np.maximum(np.count_nonzero(in_unit, axis=2, keepdims=True), 1)
    moves = (totals - means * in_unit) / np.maximum(size - in_unit, 1)
    return Estimate(means[:, 0], moves * np.sqrt(1 - 1 / count), sample.freedom)


def group_effects(effects: Floats, members: Array, sample: Sample) -> pd.DataFrame:
    """A row per group, with arguments as for ``group_means``."""
    estimate, usual = group_means(effects, members, sample), members.mean(axis=0)
    known = np.where(usual.sum(axis=1) >= FEWEST_IN_GROUP, 1.0, np.nan)
    freedom = np.clip(sample.units.effective_count(usual) - 1, 1, sample.freedom)
    return wald_table(estimate.value * known, estimate.std_error * known, freedom)


def effects_by_pick(nuisance: Nuisance, versions: Sequence[Policy]) -> pd.DataFrame:
    """Each arm's effect against the reference, among those "recommended" it and among the rest."""
    passes = [follow_policy(nuisance, nuisance.mean, policy) for policy in versions]
    tables: list[list[pd.DataFrame]] = []
    for index, stage in enumerate(nuisance.sample.stages):
        effects = np.array([done.scores[index].effects for done in passes])
        tables.append([])
        for arm in stage.arms.others:
            chosen = np.array([policy[index][arm] for policy in versions])
            members = np.stack([chosen, 1 - chosen], axis=1) * stage.decided
            table = group_effects(effects[:, arm - 1], members, nuisance.sample)
            table["share"] = members[:, :, stage.rows].mean(axis=(0, 2))
            tables[-1].append(table.set_axis(["recommended", "not recommended"]))
    return by_stage_and_arm(nuisance.sample, tables)
