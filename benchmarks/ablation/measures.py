"""Squared errors of the nuisance models, and of the doubly robust estimates that rest on them.

Each takes a ``Draw`` and returns a number.
"""

import numpy as np

import policylab
from policylab.methods.scores import follow_policy
from policylab.nuisance.crossfit import nuisance_of
from policylab.nuisance.outcome.grid import between


def _first_stage(draw, targets):
    """The scores of the first decision for the "mean" or the "cdf", with arm 1 given later."""
    nuisance = nuisance_of(draw.study, 0)
    policy = [np.eye(len(arms))[:, [1]] for arms in nuisance.sample.arms]
    return follow_policy(nuisance, getattr(nuisance, targets), policy).scores[0]


def _true_cdf(draw):
    """(arms, knots, people)."""
    thresholds = nuisance_of(draw.study, 0).grid.thresholds
    return draw.law.cdf(thresholds[:, None, None]).swapaxes(0, 1)


def _mean_errors(draw):
    return _first_stage(draw, "mean").model[:, 0] - draw.law.mean()


def _cdf_errors(draw):
    return (_first_stage(draw, "cdf").model - _true_cdf(draw))[:, 1:-1]


def mean(draw):
    return np.mean(_mean_errors(draw) ** 2)


def effect(draw):
    """Of the differences between the arms' modelled means."""
    return _mean_errors(draw).var(axis=0).mean()


def benefit(draw):
    """Of the benefit model's predicted effects."""
    means, predicted = draw.law.mean(), policylab.who_benefits(draw.study).predict(draw.study.frame)
    return np.mean((predicted.to_numpy().T - (means[1:] - means[0])) ** 2)


def cdf(draw):
    return np.mean(_cdf_errors(draw) ** 2)


def cdf_effect(draw):
    """Of the differences between the arms' modelled distribution functions."""
    return _cdf_errors(draw).var(axis=0).mean()


def cdf_between_knots(draw):
    """Of the modelled distribution function, read at the outcome's percentiles."""
    grid = nuisance_of(draw.study, 0).grid
    places = np.searchsorted(grid.share, np.arange(1, 100) / 100)
    read = between(_first_stage(draw, "cdf").model, grid.position(places))
    return np.mean((read - draw.law.cdf(grid.support[places, None, None]).swapaxes(0, 1)) ** 2)


def propensity(draw):
    return np.mean((nuisance_of(draw.study, 0).propensities[0].chances - draw.chances) ** 2)


def _value_errors(draw):
    return (_first_stage(draw, "mean").by_arm[:, 0] - draw.law.mean()).mean(axis=1)


def value(draw):
    """Of each arm's doubly robust mean."""
    return np.mean(_value_errors(draw) ** 2)


def average_effect(draw):
    return _value_errors(draw).var()


def quantile(draw):
    """Of each arm's doubly robust quantiles, on the scale of τ: F̂(q) − F(q) over the knots."""
    errors = (_first_stage(draw, "cdf").by_arm - _true_cdf(draw))[:, 1:-1]
    return np.mean(errors.mean(axis=2) ** 2)


def under_point_mass(draw):
    """Of each arm's doubly robust distribution function, just under the commonest value."""
    grid = nuisance_of(draw.study, 0).grid
    place = np.diff(grid.share).argmax()
    estimate = between(_first_stage(draw, "cdf").by_arm, grid.position(place))[:, 0]
    return np.mean((estimate - draw.law.cdf(grid.support[place])).mean(axis=1) ** 2)
