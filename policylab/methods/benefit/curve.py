"""The effect along one covariate: a regression spline through the doubly robust effects."""

import numpy as np
import pandas as pd

from policylab.base.arrays import Floats, stream
from policylab.methods.benefit.decisions import ScoredDecision
from policylab.stats.estimates import Estimate
from policylab.stats.least_squares import LeastSquares

POINTS = 41  # enough for a curve to look smooth
TAIL = 0.025  # the share at each end that is not drawn, where a band would swamp the picture
WILD = 0.002  # the share at each end that is pulled in, so that no one value sets an end's slope
# Knots number the fifth root of the people, which balances a smooth curve's bias and variance.
FEWEST_KNOTS, MOST_KNOTS = 3, 7
FEWEST_VALUES = 6  # a covariate with fewer has a subgroup for each


def can_have_curve(values: Floats) -> bool:
    known = values[np.isfinite(values)]
    if len(np.unique(known)) < FEWEST_VALUES:
        return False
    return bool(np.ptp(np.quantile(known, [TAIL, 1 - TAIL], method="nearest")) > 0)


def effect_curves(decision: ScoredDecision, values: Floats, resamples: int) -> list[pd.DataFrame]:
    """For each arm, E[Γₖ − Γ₀ | covariate], with a band that holds for the whole curve.

    This is series regression of the scores (Semenova and Chernozhukov 2021). The coefficients are
    the curve's heights at its knots. People whose covariate is missing have a subgroup instead.
    """
    sample, rows = decision.sample, np.flatnonzero(np.isfinite(values))
    x = values[rows].clip(*np.quantile(values[rows], [WILD, 1 - WILD]))
    points = np.linspace(np.quantile(x, TAIL), np.quantile(x, 1 - TAIL), POINTS)
    count = int(np.clip(round(len(x) ** 0.2), FEWEST_KNOTS, MOST_KNOTS))
    levels = np.linspace(TAIL, 1 - TAIL, count)
    knots = np.unique(np.quantile(x, levels, method="nearest"))
    regression = LeastSquares(
        natural_spline(x, knots), decision.effects[:, rows], sample.units.take(rows)
    )
    shifts, at_points = regression.shifts(), natural_spline(points, knots)
    if sample.is_mostly_one_value:
        given = decision.stage.given[:, rows]
        shifts = regression.at_least_usual_noise(shifts, given[given.any(axis=1)])
    freedom, tables = regression.freedom(sample.freedom).min(), []
    for heights, own in zip(regression.coefficients, shifts, strict=True):
        root = np.linalg.qr(own.T).R.T  # the same covariance, with a column for each knot
        curve = Estimate(at_points @ heights, (at_points @ root)[None], freedom)
        critical = curve.band_critical_value(resamples, stream(decision.nuisance.seed, "band"))
        margin = critical * curve.std_error
        table = curve.table().assign(band_low=curve.value - margin, band_high=curve.value + margin)
        tables.append(table.set_axis(pd.Index(points, name="value")))
    return tables


def natural_spline(x: Floats, knots: Floats) -> Floats:
    """(points, knots): the cubic splines that are 1 at one knot and 0 at the rest.

    They go on as straight lines beyond the end knots.
    """
    from scipy.interpolate import CubicSpline  # slow to import, and only this curve needs it

    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    inside = x.clip(knots[0], knots[-1])
    return spline(inside) + spline(inside, 1) * (x - inside)[:, None]
