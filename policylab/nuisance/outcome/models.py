"""Models of the outcome under each arm, fitted on one training set."""

from collections.abc import Callable
from typing import Any

import numpy as np

from policylab.base.arrays import Floats, Mask
from policylab.base.errors import InputError
from policylab.nuisance.estimators import fitted_copy
from policylab.nuisance.features import Candidates, bounded
from policylab.nuisance.outcome.conditional_quantiles import (
    ConditionalCdf,
    fit_linear_quantiles,
)
from policylab.nuisance.outcome.location_scale import fit_location_scale
from policylab.nuisance.outcome.network import fit_network
from policylab.nuisance.outcome.point_masses import recalibrated
from policylab.nuisance.outcome.regression import fit_by_arm, winsorised
from policylab.stats.multinomial import expectation
from policylab.stats.newton import weighted_grams
from policylab.stats.units import Units

Predictor = Callable[[Floats], Floats]  # from (people, terms) to (arms, targets, people)
CDF_MODELS = {
    "quantiles": fit_location_scale,
    "network": fit_network,
    "linear": fit_linear_quantiles,
    "constant": fit_linear_quantiles,
}
# Over √n, the share of residuals pulled in at each end. It more than halves a heavy tail's error.
WINSORISED = 0.2
# A mean may pass the outcomes seen by this share of their range. That stops a curve running away at
# a wild covariate, while a limit of 0 would cut off real trends.
REACH = 0.5
# Quantiles of the index. A distribution function is S-shaped in it: a line has twice the error.
INDEX_KNOTS = np.linspace(0, 1, 9)[1:-1]
# In each arm of a training set. Many regressors fail on fewer, so the default model stands in.
FEWEST_FOR_REGRESSOR = 10


class OutcomeModels:
    """Fits models of the kind ``name`` to some people's history ``x`` (people, terms).

    ``given`` (arms, people) says which arm each received.
    """

    def __init__(self, name: str, x: Floats, given: Mask, design_effect: float = 1.0) -> None:
        self._name = name
        self._terms = slice(1) if name == "constant" else slice(None)
        is_flexible = name in ("quantiles", "network")
        self._candidates = Candidates(x[:, self._terms], is_flexible, design_effect)
        self._given = given

    def mean(self, y: Floats, weight: Floats) -> Predictor:
        """E[y | x, arm], by regression on outcomes whose residuals from a pilot are winsorised.

        The share that is pulled in falls as 1 / √n, so the bias vanishes. The mean of a yes/no
        outcome is kept between its two values, which saves a fifth of its error.
        """
        candidates, given = self._candidates, self._given
        tail = WINSORISED / np.sqrt(len(y))

        def pulled_towards(pilot: Floats) -> Floats:
            return pilot + winsorised(y - pilot, tail)

        line = _linear_pilot(candidates.x, given, winsorised(y, tail))
        fit = fit_by_arm(candidates, given, pulled_towards(line), weight)
        if fit.extras.count:  # winsorising around a line has cut off some of a real curve
            curve = expectation(given, fit.predict(candidates.x))
            fit = fit_by_arm(candidates, given, pulled_towards(curve), weight)
        low, high = y.min(), y.max()
        margin = 0.0 if ((y == low) | (y == high)).all() else REACH * (high - low)
        terms = self._terms  # so that the predictor does not keep the training set alive
        return lambda x: fit.predict(x[:, terms]).clip(low - margin, high + margin)[:, None]

    def cdf(self, y: Floats, weight: Floats, thresholds: Floats, tied: bool) -> Predictor:
        """P(y ≤ threshold | x, arm). ``thresholds`` run from −∞ to the largest outcome."""
        candidates, given, inner = self._candidates, self._given, thresholds[1:-1]
        model: ConditionalCdf = CDF_MODELS[self._name](candidates, given, y, weight)
        if tied and self._name == "quantiles" and len(inner):
            model = recalibrated(model, candidates.x, given, y, weight, inner)

        def predict(x: Floats) -> Floats:
            table = np.zeros((len(given), len(thresholds), len(x)), dtype=np.float32)
            table[:, -1] = 1
            if len(inner):
                table[:, 1:-1] = model(x[:, self._terms], inner)
            return table

        return predict

    def expected(self, values: Floats, weight: Floats) -> Predictor:
        """E[value | x, arm], for ``values`` (targets, people) that were modelled at a later stage.

        Several targets are points on one distribution function, and get a single-index model: the
        index is the regression of their average, and each is a linear spline in it.
        """
        fit = fit_by_arm(self._candidates, self._given, values.mean(axis=0, dtype=float), weight)
        if len(values) == 1:
            return lambda x: fit.predict(x[:, self._terms])[:, None]
        splines = []
        for index, rows in zip(fit.predict(self._candidates.x), self._given, strict=True):
            rows = rows if rows.any() else ~rows  # an arm with nobody takes everyone's values
            splines.append(_spline_in_index(index[rows], values[:, rows], weight[rows]))

        def predict(x: Floats) -> Floats:
            pairs = zip(splines, fit.predict(x[:, self._terms]), strict=True)
            return np.clip([spline(index) for spline, index in pairs], 0, 1).astype(values.dtype)

        return predict


class RegressorModels(OutcomeModels):
    """A scikit-learn ``regressor`` models every mean, in each arm apart.

    Distribution functions keep the default models.
    """

    def __init__(
        self, regressor: Any, seed: int, x: Floats, given: Mask, design_effect: float
    ) -> None:
        super().__init__("quantiles", x, given, design_effect)
        self._regressor, self._seed, self._x = regressor, seed, x

    def mean(self, y: Floats, weight: Floats) -> Predictor:
        if self._x.shape[1] == 1 or self._given.sum(axis=1).min() < FEWEST_FOR_REGRESSOR:
            return super().mean(y, weight)
        try:
            fits = [
                fitted_copy(
                    self._regressor, self._x[rows], y[rows], self._seed, weight=weight[rows]
                )
                for rows in self._given
            ]
            fits[0](self._x[:1])  # some fail only when they predict
        except ValueError as error:
            raise InputError(
                f"The outcome model, a {type(self._regressor).__name__}, could not be fitted to "
                f"part of one arm: {error} Change its settings, or choose another."
            ) from error
        return lambda x: np.array([fit(x) for fit in fits], dtype=float)[:, None]

    def expected(self, values: Floats, weight: Floats) -> Predictor:
        if len(values) > 1:
            return super().expected(values, weight)
        return self.mean(values[0].astype(float), weight)


def outcome_models(
    model: Any, seed: int, x: Floats, given: Mask, design_effect: float
) -> OutcomeModels:
    """``model`` is a name or a regressor."""
    if isinstance(model, str):
        return OutcomeModels(model, x, given, design_effect)
    return RegressorModels(model, seed, x, given, design_effect)


def design_effect(x: Floats, given: Mask, y: Floats, units: Units) -> float:
    """How far clustering inflates the variance of a slope: Σᵤ (Σᵢ rᵢxᵢ)² / Σᵢ (rᵢxᵢ)².

    Both sums run over the terms too, and r are a linear fit's residuals. A model that ignored this
    would take a cluster's shared noise for a pattern.
    """
    if units.cluster is None:
        return 1.0
    x, y = bounded(x), winsorised(y, WINSORISED / np.sqrt(len(y)))
    scores = x.T[1:] * (y - _linear_pilot(x, given, y))
    return max(float((units.totals(scores) ** 2).sum() / ((scores**2).sum() + 1e-300)), 1.0)


def _linear_pilot(x: Floats, given: Mask, y: Floats) -> Floats:
    """(people,): fitted values from each arm's least squares, with a ridge worth one person."""
    x, in_arm, center = x.astype(float), given.astype(float), y.mean()
    grams = weighted_grams(x, in_arm) + np.eye(x.shape[1])
    slopes = np.linalg.solve(grams, ((in_arm * (y - center)) @ x)[:, :, None])[:, :, 0]
    return center + expectation(in_arm, slopes @ x.T)


def _spline_in_index(index: Floats, values: Floats, weight: Floats) -> Callable[[Floats], Floats]:
    """Weighted least squares of each row of ``values`` on 1, the index and its hinges."""
    knots = np.quantile(index, INDEX_KNOTS)[:, None]

    def basis(at: Floats) -> Floats:
        return np.vstack([np.ones(len(at)), at, np.maximum(at - knots, 0)])

    own = basis(index)
    ridge = np.diag([1e-9, 1e-4, *[1e-3] * len(knots)])  # an index with ties repeats its knots
    slopes = np.linalg.solve((own * weight) @ own.T + ridge, (own * weight) @ values.T).T
    return lambda at: slopes @ basis(at)
