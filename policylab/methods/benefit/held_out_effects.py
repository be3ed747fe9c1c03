"""The benefit model's predictions for people whom it has not seen, and whether they hold up."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr

from policylab.base.arrays import Floats, Indices
from policylab.methods.benefit.decisions import ScoredDecision, scored_decisions
from policylab.methods.benefit.groupings import midranks
from policylab.methods.benefit.groups import group_effects, group_means
from policylab.methods.benefit.model import centred, effects_for_new_people, precision
from policylab.methods.learn.held_out import Round, by_version, rounds
from policylab.nuisance.crossfit import Nuisance
from policylab.stats.estimates import Estimate, influence_of_mean

QUARTERS = ("lowest quarter", "second quarter", "third quarter", "highest quarter")


@dataclass(frozen=True, eq=False)
class HeldOutEffects:
    """For one decision, from the rounds of sequential validation that also value a rule."""

    decision: ScoredDecision
    predicted: Floats  # (versions, arms − 1, people)
    folds: list[Indices]  # of those who had the decision

    def p_value(self) -> float:
        """For the observed effects rising with the predicted: Σᵢ wᵢ p̃ᵢ · Γ̃ᵢ > 0.

        w is the precision of a person's scores. The predictions p̃ are centred within their fold,
        which has a model of its own, and the scores Γ̃ over everyone. Both are centred over the
        arms too, so that none is special. With a constant effect each term then has mean zero. This
        follows the calibration test of Chernozhukov, Demirer, Duflo and Fernández-Val (2018), with
        the variance of a held-out value.

        The one-sided p-value is doubled. The folds learn from each other, and with one strong
        covariate that comes close to testing both of its directions.
        """
        decision, sample = self.decision, self.decision.sample
        chances = decision.nuisance.propensities[decision.index].chances
        weight = precision(chances) * decision.stage.decided
        observed = centred(decision.scores.by_arm[:, 0])
        observed -= np.average(observed, axis=1, weights=weight)[:, None]
        predicted = self.predicted.astype(float)
        for fold in self.folds:
            own = predicted[:, :, fold]
            predicted[:, :, fold] -= np.average(own, axis=2, weights=weight[fold])[:, :, None]
        # The scores sum to zero over the arms, so the predictions need no more centring.
        terms = weight * (predicted * observed[1:]).sum(axis=1, keepdims=True)
        total = Estimate(terms.mean(axis=(0, 2)), influence_of_mean(terms, sample.units), 0)
        statistic = total.value[0] / max(total.std_error[0], 1e-300)
        return min(2 * float(stdtr(sample.freedom, -statistic)), 1.0)

    def calibration(self) -> list[pd.DataFrame]:
        """For each arm, the ``predicted`` and observed effect, by quarter of the prediction."""
        sample, tables = self.decision.sample, []
        for place, observed in enumerate(self.decision.effects):
            predicted = self.predicted[:, place].astype(float)
            quarter = np.full(predicted.shape, -1)
            for fold in self.folds:
                quarter[:, fold] = [len(QUARTERS) * midranks(own[fold]) for own in predicted]
            members = quarter[:, None] == np.arange(len(QUARTERS))[:, None]
            table = group_effects(observed[None, None], members, sample)
            table.insert(0, "predicted", group_means(predicted[:, None], members, sample).value)
            table = table.set_axis(pd.Index(QUARTERS, name="group"))
            tables.append(table[members.any(axis=(0, 2))])
        return tables


def held_out_effects(nuisance: Nuisance) -> list[HeldOutEffects]:
    """By stage."""

    def predict(part: Round) -> list[Floats]:
        pairs = zip(scored_decisions(part.training), nuisance.sample.stages, strict=True)
        return [
            effects_for_new_people(part.training, seen.scores)(stage.history[part.held_out])
            for seen, stage in pairs
        ]

    by_stage = zip(*by_version(nuisance, predict), strict=True)
    folds = [part.held_out for part in rounds(nuisance) if part.version == 0]
    found = []
    for decision, versions in zip(scored_decisions(nuisance), by_stage, strict=True):
        own = [fold[decision.stage.decided[fold]] for fold in folds]
        found.append(HeldOutEffects(decision, np.array(versions), list(filter(len, own))))
    return found
