"""Whether the average benefit varies. Every page reads this one answer, so they agree."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from policylab.base.arrays import at_most, computed, repeatable, stream
from policylab.base.caveats import Caveat
from policylab.base.memo import kept
from policylab.methods.benefit.ceiling import Ceiling
from policylab.methods.benefit.decisions import ScoredDecision, scored_decisions
from policylab.methods.benefit.effect_modification import Projection, project
from policylab.methods.benefit.groupings import Groupings
from policylab.methods.benefit.held_out_effects import HeldOutEffects, held_out_effects
from policylab.methods.benefit.measures import mean_outcome
from policylab.methods.benefit.model import Predictor, effects_for_new_people
from policylab.methods.benefit.subgroups import subgroup_tables
from policylab.methods.checks.data import data_caveats
from policylab.methods.checks.values import arm_caveats
from policylab.nuisance.crossfit import Costs, Nuisance, nuisance_of
from policylab.stats.estimates import ALPHA
from policylab.stats.testing import holm, simes
from policylab.study.study import Study

Finding = Literal["varies", "no-evidence", "withheld"]
Tables = list[list[pd.DataFrame]]  # by stage, then by arm but the reference

PEOPLE_TO_SHUFFLE = 1000  # only bounds time
LEANED_ON = (
    0.25  # of the most that shuffling any covariate moves the predictions; less is not named
)


@dataclass(frozen=True, eq=False)
class Variation:
    study: Study
    seed: int

    @computed
    def nuisance(self) -> Nuisance:
        return nuisance_of(self.study, self.seed)

    @computed
    def decisions(self) -> tuple[ScoredDecision, ...]:
        return scored_decisions(self.nuisance)

    @computed
    def groupings(self) -> list[Groupings]:
        return [Groupings(self.study, decision) for decision in self.decisions]

    @computed
    def by_covariate(self) -> Tables:
        """Subgroups of every covariate, for the mean."""
        return [
            subgroup_tables(own.decision, mean_outcome(own.decision), [*own.by_covariate.values()])
            for own in self.groupings
        ]

    @computed
    def by_risk(self) -> Tables:
        return [
            subgroup_tables(own.decision, mean_outcome(own.decision), [own.by_risk])
            for own in self.groupings
        ]

    @computed
    def held_out(self) -> list[HeldOutEffects]:
        return held_out_effects(self.nuisance)

    @computed
    def projections(self) -> list[Projection]:
        return [project(each.effects, each.stage, self.study.sample) for each in self.decisions]

    @computed
    def models(self) -> list[Predictor]:
        return [effects_for_new_people(self.nuisance, each.scores) for each in self.decisions]

    @computed
    def tests(self) -> pd.DataFrame:
        """By stage, four p-values for a constant effect. Each finds what the others can miss.

        They are for a linear trend in all the terms, a trend in any one term, a difference between
        any subgroups, and the benefit model's predictions for held-out people.
        """
        rows = []
        for index, projection in enumerate(self.projections):
            slopes = pd.concat(projection.tables)["p_adjusted"]
            groups = holm(interactions([*self.by_covariate[index], *self.by_risk[index]]))
            rows.append(
                {
                    "all terms": projection.joint_p_value,
                    "one term": slopes.min(),
                    "subgroups": pd.Series(groups, dtype=float).min(),
                    "held out": self._held_out_test(index),
                }
            )
        return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="stage"))

    @computed
    def p_values(self) -> tuple[float, ...]:
        """By stage."""
        return tuple(map(simes, self.tests.to_numpy()))

    @property
    def p_value(self) -> float:
        return simes(self.p_values)

    @computed
    def caveats(self) -> tuple[Caveat, ...]:
        return (*data_caveats(self.study, self.seed), *arm_caveats(self.nuisance))

    @property
    def is_withheld(self) -> bool:
        return any(caveat.withholds for caveat in self.caveats)

    @property
    def finding(self) -> Finding:
        if self.is_withheld:
            return "withheld"
        return "varies" if self.p_value < ALPHA else "no-evidence"

    @repeatable
    def ceiling(self, costs: Costs = ()) -> float | None:
        """The most that personalising could add to the mean, net of ``costs``.

        An early arm can be worth giving for what it sets up later, so several stages have none.
        """
        if self.is_withheld or len(self.decisions) > 1 or not self._has_terms(0):
            return None
        return self._ceiling.gain(costs[0] if costs else ())

    @kept(6)
    @repeatable
    def leaned_on(self, index: int) -> list[str]:
        """The covariates whose shuffling most changes the benefit model's predictions."""
        stage, predict = self.decisions[index].stage, self.models[index]
        x = stage.history[at_most(np.flatnonzero(stage.decided), PEOPLE_TO_SHUFFLE)]
        encoding, before = stage.history_encoding, predict(x)
        shuffled, moved = stream(self.seed, "shuffle").permutation(x), {}
        for item in encoding.covariates:
            uses = [any(f.column == item.name for f in term.factors) for term in encoding.terms]
            moved[item.name] = np.var(predict(np.where([False, *uses], shuffled, x)) - before)
        least = LEANED_ON * max(moved.values(), default=0)
        return [
            name for name in sorted(moved, key=lambda name: -moved[name]) if moved[name] > least
        ]

    @computed
    def _ceiling(self) -> Ceiling:
        return Ceiling(self.decisions[0], self.models[0])

    def _held_out_test(self, index: int) -> float:
        """None is made if a term marks out a few clusters, as in matched pairs.

        A held-out cluster's score and its prediction would then both carry its partner's noise.
        """
        if not self._has_terms(index) or self.projections[index].tables[0]["std_error"].hasnans:
            return np.nan
        return self.held_out[index].p_value()

    def _has_terms(self, index: int) -> bool:
        return bool(self.decisions[index].stage.history_encoding.terms)


@kept(2)
def variation_of(study: Study, seed: int) -> Variation:
    return Variation(study, seed)


def interactions(tables: list[pd.DataFrame]) -> np.ndarray:
    """The p-value of each variable of each table, in order."""
    firsts = (table["p_interaction"].to_numpy()[starts(table)] for table in tables)
    return np.concatenate([[], *firsts])


def starts(table: pd.DataFrame) -> np.ndarray:
    """Whether each row is its variable's first."""
    return ~table.index.get_level_values("variable").duplicated()
