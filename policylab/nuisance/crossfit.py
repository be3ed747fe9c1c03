"""All of a study's nuisance models, cross-fitted on first use and then shared by every method.

Each person's predictions come from models that were fitted to the other folds (Chernozhukov and
others 2018).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from policylab.base import limits
from policylab.base.arrays import Floats, Indices, Mask, at_most, stream
from policylab.base.memo import cached, kept
from policylab.nuisance.observation import Observation, fit_observation
from policylab.nuisance.outcome.grid import Grid
from policylab.nuisance.outcome.models import (
    OutcomeModels,
    Predictor,
    design_effect,
    outcome_models,
)
from policylab.nuisance.outcome.targets import Targets
from policylab.nuisance.propensity import (
    MOST_TRAINING_ROWS,
    Propensity,
    Splits,
    estimate_propensity,
)
from policylab.stats.multinomial import indicators
from policylab.study.arms import REFERENCE
from policylab.study.sample import Decision, Sample
from policylab.study.study import Study

PREDICTION_ROWS = 2_000  # only bounds memory: pieces that stay in cache
MOST_ROWS_KEPT = 5_000  # only bounds memory: a kept training set holds all its candidate features

Costs = tuple[tuple[float, ...], ...]  # by stage and arm; empty if nothing costs anything
TrainingSet = tuple[OutcomeModels, Indices, Floats]  # with its rows and their weights
Fitter = Callable[[OutcomeModels, Indices, Floats], Predictor]


@dataclass(frozen=True, eq=False)
class Nuisance:
    """``costs`` are charged against the outcome for the arms received."""

    sample: Sample
    splits: Splits
    propensities: tuple[Propensity, ...]
    observation: Observation
    outcome_model: Any  # a name or a regressor
    costs: Costs
    seed: int

    @cached
    def outcome(self) -> Floats:
        """Net of cost. A missing outcome has no weight, so any value can hold its place."""
        outcome = self.sample.outcome.astype(float)
        for costs, stage in zip(self.costs, self.sample.stages, strict=False):
            outcome -= self.sample.direction * (np.array(costs) @ stage.given)
        missing = np.isnan(outcome)
        if missing.any():
            outcome[missing] = np.resize(outcome[~missing], missing.sum())
        return outcome

    def limit(self, arms: Mask | slice = slice(None)) -> float:
        """The survival time, net of cost, beyond which nothing is known under some ``arms``."""
        if not self.costs:
            return self.sample.horizon
        return self.sample.horizon - (self.sample.direction * np.array(self.costs[0]))[arms].max()

    @cached
    def grid(self) -> Grid:
        return Grid.of(self.outcome)

    @cached
    def observed_outcome(self) -> Floats:
        """(1, people), corrected for censoring."""
        if self.observation.censoring is None:
            return self.outcome[None]
        # Measured from the earliest time, so that where the clock starts changes nothing.
        start = self.outcome.min()
        return self.observation.uncensored(self.outcome[None] - start) + start

    def observed_steps(self) -> Floats:
        """(knots, people): whether each outcome is at most each knot, corrected for censoring."""
        return self.observation.uncensored(self.reached(self.grid.knots).astype(np.float32))

    @cached
    def mean(self) -> Targets:
        if len(self.splits) == 1:  # a part of the people, who are predicted in sample
            model = self._predictions(-1, [self.mean_for_new_people])
        else:
            model = self._cross_fit(self._fit_mean, self.observation.recorded)
        return Targets(self.observed_outcome, model)

    @cached
    def cdf(self) -> Targets:
        model = self._cross_fit(self._cdf_fitter(), self.observation.complete)
        return Targets(self.observed_steps(), model)

    def reached(self, places: Indices) -> Mask:
        """(places, people): whether each outcome is at most each of some values in the support."""
        return self.grid.place <= places[:, None]

    def expected(self, index: int, values: Floats) -> Floats:
        """Model ``values`` (targets, people) that follow a decision, under each of its arms."""

        def train(fold: int) -> Predictor:
            is_small = len(self.splits[fold][0]) <= MOST_ROWS_KEPT
            prepare = self._kept_training_set if is_small else self._earlier_training_set
            models, rows, weight = prepare(index, fold)
            return models.expected(values[:, rows], weight)

        return self._predictions(index, map(train, range(len(self.splits))))

    @cached
    def mean_for_new_people(self) -> Predictor:
        """The last stage's model of the mean, trained on everyone."""
        everyone = np.arange(len(self.sample))
        return self._fit_mean(*self._training_set(-1, everyone, self.observation.recorded))

    def expected_for_new_people(self, index: int, values: Floats) -> Predictor:
        """The model behind ``expected``, trained on everyone."""
        everyone, staying = np.arange(len(self.sample)), self.observation.staying_weight(index)
        models, rows, weight = self._training_set(index, everyone, staying)
        return models.expected(values[:, rows], weight)

    @cached
    def cdf_for_new_people(self) -> Predictor:
        everyone = np.arange(len(self.sample))
        return self._cdf_fitter()(*self._training_set(-1, everyone, self.observation.complete))

    def refitted_on(self, rows: Indices) -> "Nuisance":
        """Outcome models that have seen only ``rows``, to learn a rule that others will score."""
        sample, everyone = self.sample.take(rows), np.arange(len(rows))
        return replace(
            self,
            sample=sample,
            splits=[(everyone, everyone)],
            propensities=tuple(propensity.take(rows) for propensity in self.propensities),
            observation=self.observation.take(sample, rows),
        )

    def _fit_mean(self, models: OutcomeModels, rows: Indices, weight: Floats) -> Predictor:
        return models.mean(self.observed_outcome[0, rows], weight)

    def _cdf_fitter(self) -> Fitter:
        y, thresholds = self.grid.modelling_scale(stream(self.seed, "ties"))
        tied = self.grid.is_tied
        return lambda models, rows, weight: models.cdf(y[rows], weight, thresholds, tied)

    def _training_set(self, index: int, rows: Indices, weight: Floats) -> TrainingSet:
        """Those of ``rows`` who had the decision and whose outcome counts, with their weights.

        A small training set may have nobody like that. Everyone then counts equally, which gives
        a poor model but leaves the doubly robust score unbiased.
        """
        stage = self.sample.stages[index]
        usable = stage.decided[rows] & (weight[rows] > 0)
        if usable.sum() < 2:
            usable, weight = np.ones(len(rows), dtype=bool), np.ones(len(weight))
        rows = at_most(rows[usable], MOST_TRAINING_ROWS)
        given = indicators(np.maximum(stage.arm[rows], REFERENCE), len(stage.arms))
        x, units = stage.history[rows], self.sample.units.take(rows)
        clustering = design_effect(x, given, self.outcome[rows], units)
        models = outcome_models(self.outcome_model, self.seed, x, given, clustering)
        return models, rows, weight[rows]

    def _earlier_training_set(self, index: int, fold: int) -> TrainingSet:
        weight = self.observation.staying_weight(index)
        return self._training_set(index, self.splits[fold][0], weight)

    @kept(limits.STAGES * limits.FOLDS)
    def _kept_training_set(self, index: int, fold: int) -> TrainingSet:
        """Earlier stages are modelled afresh for every policy, on the same features."""
        return self._earlier_training_set(index, fold)

    def _cross_fit(self, fit: Fitter, weight: Floats) -> Floats:
        """A model at the last stage."""
        models = (fit(*self._training_set(-1, train, weight)) for train, _ in self.splits)
        return self._predictions(-1, models)

    def _predictions(self, index: int, models: Iterable[Predictor]) -> Floats:
        """(arms, targets, people), from a model for each fold."""
        table = np.empty(0)
        for (_, test), predict in zip(self.splits, models, strict=True):
            for piece in np.array_split(test, len(test) // PREDICTION_ROWS + 1):
                values = predict(self.sample.stages[index].history[piece])
                if not table.size:
                    table = np.empty((*values.shape[:2], len(self.sample)), dtype=values.dtype)
                table[:, :, piece] = values
        return table


def nuisance_of(study: Study, seed: int, costs: Costs = ()) -> Nuisance:
    limits.require_count("seed", seed, 0, 2**32 - 1)
    return _with_costs(study, seed, costs) if costs else _without_costs(study, seed)


@kept(2)
def _without_costs(study: Study, seed: int) -> Nuisance:
    sample, roles = study.sample, study.roles
    count = min(roles.folds, sample.units.count)
    fold = sample.folds(count, stream(seed, "folds"))
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]
    propensities = tuple(
        _propensity(stage, splits, roles.propensity_model, seed) for stage in sample.stages
    )
    observation = fit_observation(sample, splits, seed)
    return Nuisance(sample, splits, propensities, observation, roles.outcome_model, (), seed)


@kept(2)
def _with_costs(study: Study, seed: int, costs: Costs) -> Nuisance:
    """A cost changes the outcome, and so only the outcome's models."""
    return replace(_without_costs(study, seed), costs=costs)


def _propensity(stage: Decision, splits: Splits, model: object, seed: int) -> Propensity:
    if stage.stated_chances is not None:
        return Propensity.known(stage.stated_chances, stage.given, "stated")
    if stage.randomized:
        shares = np.broadcast_to(stage.shares[:, None], stage.given.shape)
        return Propensity.known(shares, stage.given, "randomized")
    estimated = estimate_propensity(stage.history, stage.given, splits, model, seed)
    if stage.stated_received is None:
        return estimated
    # The weights need only the chance that was recorded. Checking overlap needs every arm's.
    return Propensity(estimated.chances, stage.stated_received, "recorded")
