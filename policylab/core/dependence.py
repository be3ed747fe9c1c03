"""Noticing rows that belong together, such as one person's visits, when no cluster says so."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from policylab.core import limits, names
from policylab.core.arrays import Array
from policylab.core.questions import Question, Reply
from policylab.core.roles import Roles
from policylab.core.sample import Sample

LEAST_REPEATED = 0.05  # a smaller share of repeated rows hardly changes a standard error
# P-values for likeness within groups. A column with no telling name needs more, since a table may
# have thousands of them.
NAMED, UNNAMED = 1e-3, 1e-6
SHARED_ARM = 0.8  # the intraclass correlation of the arm at which groups were treated as wholes
LEAST_INFLATION = 1.25  # a variance understated by this factor turns 95% coverage into 92%


@dataclass(frozen=True, eq=False)
class _Groups:
    """``group`` numbers each row's group from 0."""

    group: Array
    treated: Array
    outcome: Array

    def likeness(self, values: Array) -> tuple[float, float]:
        """The intraclass correlation, 1 − within-group variance / variance, and its F test."""
        seen = ~np.isnan(values)
        group, values = pd.factorize(self.group[seen])[0], values[seen] - values[seen].mean()
        sizes = np.bincount(group)
        between, total = (np.bincount(group, values) ** 2 / sizes).sum(), values @ values
        between_freedom, within_freedom = len(sizes) - 1, len(values) - len(sizes)
        if not (between_freedom and within_freedom and total):
            return 0.0, 1.0
        within = max(total - between, 1e-12 * total) / within_freedom
        ratio = between / between_freedom / within
        correlation = 1 - within / (total / (len(values) - 1))
        return correlation, float(fdtrc(between_freedom, within_freedom, ratio))

    def are_dependent(self, words: str) -> bool:
        """``words`` is the name of the column that makes the groups."""
        sizes = np.bincount(self.group)
        if len(sizes) > (1 - LEAST_REPEATED) * len(self.group):
            return False
        arm_likeness, arm_p = self.likeness(self.treated.astype(float))
        is_named = bool(names.ANY_ID.search(words) or names.GROUP.search(words))
        # A dose, or a finer coding of the arms, also fixes the arm, but with few groups in one.
        is_treated = np.bincount(self.group, self.treated) > sizes / 2
        in_each_arm = np.bincount(is_treated[sizes > 1], minlength=2).min()
        if arm_likeness > SHARED_ARM and arm_p < UNNAMED and in_each_arm >= (2 if is_named else 4):
            return True
        if not is_named:
            return False
        outcome_likeness, outcome_p = self.likeness(self.outcome)
        if names.PERSON_ID.search(words):
            return min(arm_p, outcome_p) < NAMED
        # Moulton's factor. A trial randomised within each site has arm_likeness 0, and is right.
        inflation = 1 + (sizes @ sizes / sizes.sum() - 1) * arm_likeness * outcome_likeness
        return max(arm_p, outcome_p) < NAMED and inflation > LEAST_INFLATION


def dependence_question(frame: pd.DataFrame, roles: Roles, sample: Sample) -> Question | None:
    """``frame`` has the analysed rows. Where there are clusters, one row stands for each."""
    if roles.independent:
        return None
    cluster, stage = sample.units.cluster, sample.stages[0]
    rows = slice(None) if cluster is None else np.unique(cluster, return_index=True)[1]
    arm_means = np.array([np.nanmean(sample.outcome[stage.arm == arm]) for arm in (0, 1)])
    treated, outcome = stage.treated[rows], (sample.outcome - arm_means[stage.arm])[rows]
    unrelated = Reply.setting("They are independent", roles, "independent", True)
    overstates = "Counting them as independent would overstate the certainty."

    for name, group in _groupings(frame, roles, rows):
        if not _Groups(group, treated, outcome).are_dependent(names.name_words(name)):
            continue
        count = frame[name].nunique()
        text = (
            f"'{name}' repeats: {len(frame):,} rows share {count:,} values, and rows with the same "
            f"value are alike, as one person's visits or one clinic's patients are. {overstates} "
        )
        if count < limits.FEWEST_CLUSTERS:
            text += (
                f"A verdict needs {limits.FEWEST_CLUSTERS} such clusters in each arm. If the rows "
                "are unrelated after all, say so."
            )
            return Question("dependent-rows", text, (unrelated,))
        text += f"Make '{name}' the cluster, or keep one row for each with a filter."
        clustered = Reply.setting(f"Make '{name}' the cluster", roles, "cluster", name)
        return Question("dependent-rows", text, (clustered, unrelated))

    # Equal for rows whose covariates are all equal, and in practice for no others.
    history = stage.history[rows]
    group = pd.factorize((history @ np.sqrt(np.arange(2, history.shape[1] + 2))).round(11))[0]
    if history.shape[1] > 2 and _Groups(group, treated, outcome).are_dependent(""):
        text = (
            f"{len(group) - group.max() - 1:,} rows repeat another row's covariates and its arm, "
            f"as copies of a row or one person's visits do. {overstates} Remove the copies, or "
            "add a column that identifies each person and make it the cluster."
        )
        return Question("dependent-rows", text, (unrelated,))
    return None


def _groupings(
    frame: pd.DataFrame, roles: Roles, rows: Array | slice
) -> Iterator[tuple[str, Array]]:
    """Each column that could name a person or a cluster, those that are called so first."""
    covariates, with_role = roles.history(0), roles.columns
    ranked = []
    for place, name in enumerate(frame.columns):
        words = names.name_words(name)
        is_named = bool(names.ANY_ID.search(words) or names.GROUP.search(words))
        if isinstance(name, str) and (name not in with_role or (is_named and name in covariates)):
            ranked.append((not is_named, place, name))
    for is_unnamed, place, name in sorted(ranked):
        column = frame.iloc[rows, place]
        is_measurement = column.dtype.kind == "f" and (column.head(100) % 1 > 0).any()
        if (is_unnamed and is_measurement) or not _is_hashable(column):
            continue
        group, distinct = pd.factorize(column)
        blank = group < 0  # each stands alone
        group[blank] = len(distinct) + np.arange(blank.sum())
        yield name, group


def _is_hashable(column: pd.Series) -> bool:
    """False of a column of lists or the like, which is carried along unused."""
    return column.dtype != object or bool(column.map(pd.api.types.is_hashable).all())
