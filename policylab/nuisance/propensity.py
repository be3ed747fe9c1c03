"""The chance of each of several classes given the covariates: of each arm, or of being observed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from policylab.base.arrays import Floats, Indices, Mask, at_most
from policylab.base.errors import InputError
from policylab.nuisance.estimators import fitted_copy
from policylab.nuisance.features import Candidates, Residuals
from policylab.nuisance.shrinkage import Prior
from policylab.stats.multinomial import (
    expectation,
    indicators,
    orthogonal_contrasts,
    softmax,
    solve_multinomial,
)

MOST_TRAINING_ROWS = 50_000  # only bounds time
ROWS_TO_CHOOSE = 10_000  # only bounds time
FEWEST_FOR_BOOSTING = 5_000  # saves its time in smaller studies, which can still ask for it
# Under strong confounding, one person's weight can otherwise swamp the average effect: its error
# is several times larger without this floor.
SMALLEST_CHANCE = 0.01
EVIDENCE_STEPS = 2  # with none, five arms' chances have 1.7 times the error
CANDIDATES = {
    "auto": ("constant", "logistic", "curved logistic", "boosting"),
    "logistic": ("logistic", "curved logistic"),
}

Splits = Sequence[tuple[Indices, Indices]]  # training rows and held-out rows
Model = Callable[[Floats], Floats]  # from (people, terms) to (classes − 1, people)


@dataclass(frozen=True, eq=False)
class Propensity:
    """Each person's ``chances``, and the name of the ``model`` behind them.

    Weights use ``received``, the chance of what did happen, which is 1 for anyone not at risk. If
    estimated, it is raised to ``floor`` for ``clipped`` people.
    """

    chances: Floats  # (classes, people)
    received: Floats  # (people,)
    model: str
    floor: float = 0.0
    clipped: int = 0

    @classmethod
    def known(cls, chances: Floats, given: Mask, model: str) -> "Propensity":
        return cls(chances, expectation(given, chances) + ~given.any(axis=0), model)

    def take(self, rows: Indices) -> "Propensity":
        return Propensity(self.chances[:, rows], self.received[rows], self.model)


def estimate_chance(
    x: Floats, happened: Mask, at_risk: Mask, splits: Splits, model: str, seed: int
) -> Propensity:
    """For a yes/no event, whose chance is class 1's."""
    given = indicators(happened.astype(np.int8), 2) & at_risk
    return estimate_propensity(x, given, splits, model, seed)


def estimate_propensity(
    x: Floats, given: Mask, splits: Splits, model: Any, seed: int
) -> Propensity:
    """Cross-fit ``model`` to ``given`` (classes, people), which is all False if not at risk.

    A choice among models goes by held-out log loss, and a tie goes to the simpler.
    """
    at_risk = np.asarray(given.any(axis=0))
    shares = given.sum(axis=1) / at_risk.sum()
    candidates = CANDIDATES.get(model, (model,)) if isinstance(model, str) else (model,)
    if len(candidates) > 1 and at_risk.sum() < FEWEST_FOR_BOOSTING:
        candidates = tuple(name for name in candidates if name != "boosting")

    def cross_fit(candidate: Any, folds: Splits, so_far: Floats) -> Propensity:
        chances = np.array(np.broadcast_to(so_far, given.shape))
        for train, test in folds if candidate != "constant" and x.shape[1] > 1 else ():
            train = at_most(train[at_risk[train]], MOST_TRAINING_ROWS)
            if given[:, train].sum(axis=1).min() >= 2:
                others = _fit(candidate, x[train], given[:, train], seed)(x[test])
                chances[1:, test], chances[0, test] = others, np.maximum(1 - others.sum(axis=0), 0)
        name = candidate if isinstance(candidate, str) else type(candidate).__name__
        return Propensity.known(chances, given, name)

    # In a large study a fold or two settles the choice, and only the winner does the rest.
    trials = int(np.ceil(len(splits) * ROWS_TO_CHOOSE / len(x)))
    winner = candidates[0]
    best = cross_fit(winner, splits[:trials], shares[:, None])
    for candidate in candidates[1:]:
        rival = cross_fit(candidate, splits[:trials], shares[:, None])
        gains = np.log(np.maximum(rival.received, 1e-9) / np.maximum(best.received, 1e-9))
        if gains.sum() > 0:
            winner, best = candidate, rival
    best = cross_fit(winner, splits[trials:], best.chances)
    floor = min(SMALLEST_CHANCE, shares.min() / 10)  # an arm is not clipped for being rare for all
    clipped = int((best.received < floor).sum())
    return replace(best, received=np.maximum(best.received, floor), floor=floor, clipped=clipped)


def _fit(model: Any, x: Floats, given: Mask, seed: int) -> Model:
    if model in ("logistic", "curved logistic"):
        return _fit_multinomial(Candidates(x, flexible=model != "logistic"), given)
    return _fit_estimator(_boosting(len(x)) if model == "boosting" else model, x, given, seed)


def _fit_multinomial(candidates: Candidates, given: Mask) -> Model:
    """Multinomial logistic regression: log(pₖ / p₀) = f(x)ᵀβₖ, for ``given`` (classes, people).

    The prior on β is learned as in ``Prior.updated``, taking the posterior to be normal with the
    inverse Hessian as its covariance (the Laplace approximation).
    """
    classes, observed = len(given), given.astype(float)

    def solve(features: Floats, groups: Indices) -> tuple[Floats, Residuals]:
        def posterior(prior: Prior, start: Floats | None) -> tuple[Floats, Floats]:
            return solve_multinomial(features.T, observed[None], prior.precision, start, 1e-4)

        prior = Prior.on_contrasts(groups, classes, 1.0)
        fit, hessians = posterior(prior, None)
        for _ in range(EVIDENCE_STEPS):
            prior = prior.updated(fit.ravel(), np.linalg.inv(hessians[0]))
            fit, hessians = posterior(prior, fit)
        residuals = observed[1:] - softmax(fit[0] @ features)
        return fit[0], [orthogonal_contrasts(classes).T @ residuals]

    regression = candidates.fit(solve)
    return lambda new: softmax(regression.predict(new))


def _fit_estimator(model: Any, x: Floats, given: Mask, seed: int) -> Model:
    """A scikit-learn classifier or, fitted to each class in turn, a regressor."""
    if hasattr(model, "predict_proba"):
        classifier = fitted_copy(model, x, given.argmax(axis=0), seed, "predict_proba")
        return lambda new: classifier(new).T[1:]
    if hasattr(model, "decision_function"):
        raise InputError(
            f"{type(model).__name__} gives no probabilities. Wrap it in CalibratedClassifierCV."
        )
    regressors = [fitted_copy(model, x, label, seed) for label in given[1:].astype(int)]

    def predict(new: Floats) -> Floats:
        chances = np.clip([regressor(new) for regressor in regressors], 0, 1)
        return chances / np.maximum(chances.sum(axis=0), 1)

    return predict


def _boosting(rows: int) -> Any:
    """Small trees, stopped early: an overfitted propensity turns into extreme weights.

    With scikit-learn's defaults the chances have over three times the error.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    can_validate = rows >= 200
    return HistGradientBoostingClassifier(
        max_iter=150 if can_validate else 10,
        learning_rate=0.15,
        max_leaf_nodes=8,
        min_samples_leaf=max(20, rows // 500),
        max_bins=63,
        l2_regularization=5.0,
        early_stopping=can_validate,
        validation_fraction=0.2,
        n_iter_no_change=6,
    )
