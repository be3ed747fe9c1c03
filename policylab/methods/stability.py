"""How much a searched rule would change in another sample."""

import numpy as np

from policylab.core.arrays import Array, stream
from policylab.core.boundaries import Boundary, Linear
from policylab.core.estimates import influence_of_mean
from policylab.core.learner import Learner
from policylab.core.resampling import normal_draws, resample_counts
from policylab.methods.learning import choose_boundary, gain_sign, scores_at
from policylab.nuisance.crossfit import Nuisance

RESAMPLED_TREES = 20


def linear_draws(
    nuisance: Nuisance, learner: Learner, boundaries: tuple[Boundary, ...], count: int
) -> list[Array]:
    """Resampled unit-length coefficients, by stage.

    The ordinary bootstrap fails for a maximiser of a step function, so this resamples a smoothed
    one. Near the boundary the benefit is close to a multiple of the rule's score. A multiplier
    bootstrap of the regression of the doubly robust benefits there says how far that plane could
    tilt or shift.
    """
    sign, units = gain_sign(nuisance, learner), nuisance.sample.units
    draws = []
    for scores, boundary in zip(
        scores_at(nuisance, learner, boundaries).scores, boundaries, strict=True
    ):
        assert isinstance(boundary, Linear)
        stage, rule = scores.stage, np.array(boundary.coefficients)
        x, score = stage.terms, stage.terms @ rule
        modelled, unbiased = sign * scores.modelled_effect[0], sign * scores.effect[0]
        distance = np.abs(score)
        people = int(stage.decided.sum())
        nearest = min(1.0, 1.1 * (people / len(rule)) ** -0.2)
        width = np.quantile(distance[stage.rows], nearest) + 1e-9
        kernel = stage.decided / (1 + (distance / width) ** 2) ** 2
        inverse = np.linalg.pinv((x.T * kernel) @ x, hermitian=True)
        price = 0.0
        if learner.budget is not None:
            price = max(float(np.quantile(modelled[stage.rows], 1 - learner.budget)), 0.0)
        steepness = max((kernel * score) @ (modelled - price) / (kernel @ score**2 + 1e-30), 0.0)
        local = inverse @ ((kernel * (unbiased - price)) @ x)
        residual = kernel * (unbiased - price - x @ local)
        influence = influence_of_mean(inverse @ (x.T * residual) * len(x), units)
        random = stream(nuisance.seed, f"coefficients {scores.index}")
        planes = steepness * rule + normal_draws(influence @ influence.T, count, random)
        planes += 1e-30 * rule  # with no benefit and no noise, the rule stays as it is
        draws.append(planes / np.linalg.norm(planes, axis=1, keepdims=True))
    return draws


def resampled_trees(
    nuisance: Nuisance, learner: Learner, boundaries: tuple[Boundary, ...]
) -> tuple[tuple[Boundary, ...], ...]:
    """Each stage's tree, grown again on bootstrap resamples of its benefits."""
    random = stream(nuisance.seed, "trees")
    counts = np.vstack(list(resample_counts(nuisance.sample.units, RESAMPLED_TREES, random)))
    return tuple(
        tuple(choose_boundary(nuisance, learner, scores, counts=row) for row in counts)
        for scores in scores_at(nuisance, learner, boundaries).scores
    )
