"""Normal priors on a regression's coefficients, with variances learned by empirical Bayes."""

from dataclasses import dataclass

import numpy as np

from policylab.base.arrays import Floats, Indices
from policylab.stats.multinomial import block_penalty

FLAT = 1e-4  # the precision of an intercept: only enough to keep the Hessian invertible
# How far a coefficient's prior variance is its own and not its group's. Towards 1 suits a few large
# slopes and towards 0 many small ones; either end costs the other case a tenth or more.
OWN_SHARE = 0.5
# Fewer linear coefficients than this say too little about their variance, and weak real slopes get
# shrunk away (a tenth more error). They keep the precision WEAK, which steadies a tiny study.
FEWEST_TO_LEARN = 5
WEAK = 1.0


@dataclass(frozen=True, eq=False)
class Prior:
    """Each feature has a ``precision`` λ, and belongs to a ``group``; group 0 keeps its λ.

    A feature has one coefficient, or one for each contrast between arms. Those share its λ, with
    the penalty λ βᵀMβ / 2 (see ``contrast_metric``), so no arm is special.
    """

    precision: Floats  # (features,)
    group: Indices  # (features,)
    feature: Indices  # (coefficients,): the feature that each belongs to
    metric: Floats  # (coefficients, coefficients): the penalty at λ = 1

    @classmethod
    def on_contrasts(cls, group: Indices, arms: int, precision: float) -> "Prior":
        """For flattened coefficients (arms − 1, features), starting from ``precision``.

        ``group`` (features,) is 0 for the intercept, 1 for linear terms and 2 for extras.
        """
        features = len(group)
        metric = block_penalty(arms, np.ones(features))
        feature = np.arange(len(metric)) % features
        precisions = np.where(group > 0, precision, FLAT)
        linear = group == 1
        if linear.sum() * (arms - 1) < FEWEST_TO_LEARN:
            precisions[linear], group = WEAK, np.where(linear, 0, group)
        return cls(precisions, group, feature, metric)

    def after_baseline(self) -> "Prior":
        """The same, preceded by one coefficient per feature, in groups of their own."""
        features = len(self.group)
        metric = np.eye(features + len(self.metric))
        metric[features:, features:] = self.metric
        return Prior(
            np.concatenate([self.precision, self.precision]),
            np.concatenate(
                [self.group, np.where(self.group > 0, self.group + self.group.max(), 0)]
            ),
            np.concatenate([np.arange(features), self.feature + features]),
            metric,
        )

    @property
    def penalty(self) -> Floats:
        """(coefficients, coefficients): the prior's precision matrix."""
        return self.metric * self.precision[self.feature]

    def updated(self, fit: Floats, covariance: Floats) -> "Prior":
        """One step of the evidence procedure (MacKay 1992), from the coefficients' posterior mean
        ``fit`` (coefficients,) and ``covariance`` (coefficients, coefficients).

        A coefficient β with posterior variance v is determined by the data to the extent
        γ = 1 − λv. Its new prior variance 1 / λ is a mix of its own β² / γ and its group's
        Σβ² / Σγ. With several contrasts, β² and v are their averages in the metric.
        """
        contrasts = np.bincount(self.feature)
        square = np.bincount(self.feature, fit * (self.metric @ fit)) / contrasts
        variance = np.bincount(self.feature, (self.metric * covariance).sum(axis=1)) / contrasts
        determined = np.maximum(1 - self.precision * variance, 1e-6)
        shared = (
            np.bincount(self.group, square)[self.group]
            / np.bincount(self.group, determined)[self.group]
        )
        prior = OWN_SHARE * square / determined + (1 - OWN_SHARE) * shared
        precision = np.where(self.group > 0, 1 / (prior + 1e-10), self.precision)
        return Prior(precision, self.group, self.feature, self.metric)
