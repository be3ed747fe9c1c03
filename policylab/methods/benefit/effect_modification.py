"""Which covariates change the benefit: least squares of the doubly robust effects on them.

This is the best linear projection of the conditional effect (Semenova and Chernozhukov 2021).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from policylab.base import limits
from policylab.base.arrays import Floats
from policylab.stats.estimates import influence_of_mean, wald_table
from policylab.stats.least_squares import LeastSquares
from policylab.stats.testing import holm, joint_test
from policylab.study.sample import Decision, Sample


@dataclass(frozen=True, eq=False)
class Projection:
    """``tables`` are in the covariates' own units, and an intercept is the overall average."""

    tables: list[pd.DataFrame]
    joint_p_value: float


def project(values: Floats, stage: Decision, sample: Sample) -> Projection:
    """Regress each row of ``values`` (rows, people) on the rule's terms.

    Holm's adjustment and the joint test cover the slopes of all the rows together. A slope that
    rests on a few clusters, such as one site's, gets no error: its fit absorbs their noise.
    """
    values, units = values[:, stage.rows], stage.units_among(sample.units)
    regression = LeastSquares(stage.terms[stage.rows], values, units)
    fit, shifts = regression.coefficients, regression.shifts()
    # The terms are centred on this sample's means, so the intercept errs as a plain mean does.
    shifts[:, 0] = influence_of_mean(values, units)
    if sample.is_mostly_one_value:
        shifts = regression.at_least_usual_noise(shifts, stage.given[:, stage.rows])
    freedom = regression.freedom(sample.freedom)
    scales, errors = np.append(1, stage.encoding.scales), np.linalg.norm(shifts, axis=2)
    is_tested = np.arange(len(freedom)) > 0
    if units.cluster is not None:
        is_tested &= regression.freedom(np.inf) + 1 >= 2 * limits.FEWEST_EFFECTIVE_CLUSTERS
    errors[:, 1:][:, ~is_tested[1:]] = np.nan
    tables = [
        wald_table(row / scales, error / scales, freedom, stage.encoding.names)
        for row, error in zip(fit, errors, strict=True)
    ]
    p_values = np.array([table["p_value"].to_numpy()[1:] for table in tables])
    for table, adjusted in zip(tables, holm(p_values.ravel()).reshape(p_values.shape), strict=True):
        table["p_adjusted"] = np.append(np.nan, adjusted)
    slopes = shifts[:, is_tested].reshape(-1, units.count)
    freedoms = np.tile(freedom[is_tested], len(fit))
    return Projection(
        tables, joint_test(fit[:, is_tested].ravel(), slopes @ slopes.T, freedoms, units.count)
    )
