"""Normal priors on a regression's coefficients, with variances learned by empirical Bayes."""

from dataclasses import dataclass

import numpy as np

from policylab.base.arrays import Floats, Indices
from policylab.stats.multinomial import block_penalty

FLAT = 1e-4  # the precision of an intercept: only enough to keep the Hessian invertible
# The priors that a group of coefficients chooses among: the share that are not zero, and their
# variance as a multiple of the group's typical squared standard error. Without the sparse shares an
# effect that follows few terms has several times the error, and without 1 many small slopes suffer.
SHARES = np.array([1 / 64, 1 / 16, 1 / 4, 1 / 2, 1])
SLABS = 4.0 ** np.arange(7)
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
        """Learn each λ from the coefficients' posterior mean ``fit`` (coefficients,) and
        ``covariance`` (coefficients, coefficients).

        Without its own prior, a coefficient β of posterior variance v would be estimated as β / γ,
        with variance s² = v / γ, where γ = 1 − λv. A spike-and-slab prior would keep a share k of
        that estimate, and so does a normal prior with λ = (1 − k) / (k s²). With several
        contrasts, β² and v are their averages in the metric.
        """
        contrasts = np.bincount(self.feature)
        square = np.bincount(self.feature, fit * (self.metric @ fit)) / contrasts
        variance = np.bincount(self.feature, (self.metric * covariance).sum(axis=1)) / contrasts
        determined = np.maximum(1 - self.precision * variance, 1e-6)
        noise = variance / determined
        kept = share_kept(square / determined**2, noise, contrasts, self.group)
        precision = np.where(self.group > 0, (1 - kept) / (kept * noise + 1e-12), self.precision)
        return Prior(precision, self.group, self.feature, self.metric)


def share_kept(square: Floats, noise: Floats, freedom: Indices, group: Indices) -> Floats:
    """The posterior mean of each estimate, as a share of itself. All arguments are (estimates,).

    An estimate has ``freedom`` parts, with mean ``square`` b² and variance ``noise`` s² each. Its
    true value is 0 or, with chance π, normal with variance τ². For w = τ² / (τ² + s²), the Bayes
    factor against 0 is

        B = [(1 − w) exp(w b² / s²)]^(freedom / 2),

    and the share kept is w πB / (πB + 1 − π). That is averaged over the posterior of (π, τ²), which
    each ``group`` shares, from an even prior on ``SHARES`` × ``SLABS``.
    """
    members = (group[:, None] == np.arange(group.max() + 1)).astype(float)
    typical_noise = members.sum(axis=0) / ((1 / noise) @ members + 1e-300)
    ratio = SLABS[:, None] * typical_noise[group] / noise  # τ² / s²: (slabs, estimates)
    w = ratio / (1 + ratio)
    log_factor = freedom / 2 * (w * square / noise - np.log1p(ratio))
    scale = np.maximum(log_factor, 0)  # taken out, so that B cannot overflow
    share = SHARES[:, None, None]
    slab = share * np.exp(log_factor - scale)  # (shares, slabs, estimates)
    either = slab + (1 - share) * np.exp(-scale) + 1e-300
    log_likelihood = (np.log(either) + scale) @ members  # (shares, slabs, groups)
    posterior = np.exp(log_likelihood - log_likelihood.max(axis=(0, 1)))
    posterior /= posterior.sum(axis=(0, 1))
    return (posterior[:, :, group] * w * slab / either).sum(axis=(0, 1))
