"""Penalised least squares for all arms at once, which bends only where the data ask for it."""

import numpy as np

from policylab.base.arrays import Floats, Indices, Mask
from policylab.nuisance.features import Candidates, Extras, Regression, Residuals
from policylab.nuisance.shrinkage import Prior
from policylab.stats.multinomial import expectation, orthogonal_contrasts

FIRST_PRECISION = 4.0  # where the evidence steps start; a weaker start overfits a small arm
EVIDENCE_STEPS = 2  # they halve the error of an effect that does not vary; more gain under 1%
# An arm's noise variance borrows this many people from the pooled one, so an empty arm has one too.
# Pooling completely gives an effect about 1.3 times the error when a small arm is the noisier.
POOLED_PEOPLE = 1


def quantiles_of(values: Floats, taus: Floats | list[float]) -> Floats:
    """``np.quantile``, whose overhead on a few hundred values is ten times the sort."""
    return np.interp(np.multiply(taus, len(values) - 1), np.arange(len(values)), np.sort(values))


def winsorised(values: Floats, tail: float) -> Floats:
    """With a share ``tail`` at each end pulled in to that quantile."""
    return values.clip(*quantiles_of(values, [tail, 1 - tail]))


def fit_by_arm(
    candidates: Candidates, given: Mask, y: Floats, weight: Floats, extras: Extras | None = None
) -> Regression:
    """Weighted regression of ``y`` (people,), with a row of coefficients for each arm.

    In arm k the mean is f(x)ᵀ(b + δₖ − mean δ), for features f, a baseline b and effects δ, with
    δ₀ = 0. Each arm has its own noise variance. The effects are shrunk apart from the baseline, so
    one that does not vary is estimated as nearly constant. ``given`` is (arms, people). Features
    are screened for, unless ``extras`` names them.
    """
    center, scale = y.mean(), y.std() or 1.0
    y, weight = (y - center) / scale, weight / weight.mean()
    arms, in_arm = len(given), given.astype(float)
    contrasts = orthogonal_contrasts(arms).T @ (in_arm[1:] - in_arm[1:].mean(axis=1, keepdims=True))

    def solve(features: Floats, groups: Indices) -> tuple[Floats, Residuals]:
        prior = Prior.on_contrasts(groups, arms, FIRST_PRECISION).after_baseline()
        by_arm, noise = _posterior_mean(
            features, y, in_arm * weight, prior, candidates.design_effect
        )
        residual = weight * (y - expectation(in_arm, by_arm @ features)) / (noise @ in_arm)
        return by_arm, (residual[None], contrasts * residual)

    fit = candidates.fit(solve, extras)
    coefficients = fit.coefficients * scale
    coefficients[:, 0] += center
    return Regression(fit.extras, coefficients)


def _posterior_mean(
    features: Floats, y: Floats, arm_weights: Floats, prior: Prior, design_effect: float
) -> tuple[Floats, Floats]:
    """Each arm's coefficients (arms, features) and noise variance (arms,).

    With Gₖ = FWₖFᵀ, and tₖ the row that takes (b, δ) to arm k, the posterior precision is
    Σₖ tₖtₖᵀ ⊗ Gₖ / (Dσₖ²) plus the prior's, for the design effect D. That solve alternates with
    updates of σ² and the prior.

    ``features`` F is (features, people), and ``arm_weights`` W (arms, people) is 0 outside an arm.
    """
    arms, size = len(arm_weights), len(features)
    members = [np.flatnonzero(w > 0) for w in arm_weights]
    rooted = [
        features.take(rows, axis=1) * np.sqrt(w[rows])
        for w, rows in zip(arm_weights, members, strict=True)
    ]
    grams = np.array([part @ part.T for part in rooted])
    moments, squares = (arm_weights * y) @ features.T, arm_weights @ y**2
    counts = np.array([len(rows) for rows in members])
    to_arms = np.eye(arms) - 1 / arms
    to_arms[:, 0] = 1
    outer = (to_arms[:, :, None] * to_arms[:, None, :]).reshape(arms, -1).T

    def posterior(prior: Prior, noise: Floats) -> tuple[Floats, Floats]:
        noise = design_effect * noise
        blocks = ((outer / noise) @ grams.reshape(arms, -1)).reshape(arms, arms, size, size)
        covariance = np.linalg.inv(blocks.swapaxes(1, 2).reshape(arms * size, -1) + prior.penalty)
        return covariance @ ((to_arms.T / noise) @ moments).ravel(), covariance

    def noise_around(by_arm: Floats) -> Floats:
        """Each arm's residual sum of squares, plus what its coefficients used up, per person."""
        explained = (by_arm * (2 * moments - (grams @ by_arm[:, :, None])[:, :, 0])).sum(axis=1)
        unexplained = np.maximum(squares - explained, 0)
        pooled = unexplained.sum() / max(counts.sum() - size, 1) + 1e-6
        return (unexplained + (size + POOLED_PEOPLE) * pooled) / (counts + POOLED_PEOPLE)

    noise: Floats = np.ones(arms)
    fit, covariance = posterior(prior, noise)
    for _ in range(EVIDENCE_STEPS):
        noise = noise_around(to_arms @ fit.reshape(arms, size))
        prior = prior.updated(fit, covariance)
        fit, covariance = posterior(prior, noise)
    return to_arms @ fit.reshape(arms, size), noise
