"""What the results of learning and of evaluation have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from policylab.base.arrays import Array, computed, repeatable
from policylab.base.caveats import Caveat
from policylab.methods.checks import diagnostics
from policylab.methods.evaluate.comparison import Comparison
from policylab.methods.evaluate.standing import Standing, Verdict
from policylab.methods.objectives import Objective, Quantile
from policylab.methods.printed import Printed
from policylab.methods.scores import Policy
from policylab.methods.tables import by_stage_and_arm
from policylab.nuisance.crossfit import Nuisance


@dataclass(frozen=True, eq=False, repr=False)
class Result(Printed):
    """A policy, set beside the ways of treating everyone alike."""

    @property
    @abstractmethod
    def nuisance(self) -> Nuisance: ...

    @property
    @abstractmethod
    def comparison(self) -> Comparison: ...

    @property
    @abstractmethod
    def table(self) -> pd.DataFrame: ...

    @property
    @abstractmethod
    def objective(self) -> Objective:
        """What the verdict is about."""

    @property
    @abstractmethod
    def _checks(self) -> Sequence[Caveat]:
        """The caveats that bear on the verdict."""

    @property
    def uses_quantiles(self) -> bool:
        return isinstance(self.objective, Quantile)

    @computed
    def standing(self) -> Standing:
        """The policies' values on the objective, by typed policy and contrast."""
        return self.comparison.standing

    @computed
    def verdict(self) -> Verdict:
        if any(caveat.withholds for caveat in self._checks):
            return Verdict("withheld")
        return self.standing.verdict

    @computed
    def shares(self) -> tuple[pd.Series, ...]:
        """By stage, the share given each arm, by label, among those who had the decision."""
        policy, shares = self._final_policy, []
        for chances, stage in zip(policy, self.study.sample.stages, strict=True):
            labels = pd.Index(map(stage.arms.label, range(len(stage.arms))), object, name="arm")
            shares.append(pd.Series(chances[:, stage.rows].mean(axis=1, dtype=float), labels))
        return tuple(shares)

    @property
    def share_treated(self) -> tuple[float, ...]:
        """By stage, the share given anything but the reference."""
        return tuple(1.0 if not own.iloc[0] else float(own.iloc[1:].sum()) for own in self.shares)

    @property
    def _final_policy(self) -> Policy:
        return self.comparison.final or self.comparison.versions[0]

    @computed
    def curves(self) -> pd.DataFrame:
        """Outcome quantiles by policy and τ, with pointwise intervals and a simultaneous band."""
        return self.comparison.curves(self._resamples)

    @computed
    def survival(self) -> pd.DataFrame:
        """For a survival time, the share without the event, by policy and time."""
        return self.comparison.survival()

    @computed
    def overlap(self) -> pd.DataFrame:
        """By policy: ``effective_size``, ``unlikely_share`` and ``mean_weight``."""
        comparison = self.comparison
        rows = list(map(diagnostics.overlap, comparison.evaluations.values()))
        return pd.DataFrame(rows, index=list(map(comparison.name, comparison.evaluations)))

    @computed
    def recommended_chance(self) -> Array:
        """Each person's chance, as the data arose, of getting what the policy picks for them."""
        return diagnostics.recommended_chance(self.comparison.own)

    @computed
    def balance(self) -> pd.DataFrame:
        """Standardised differences from the reference arm, ``before`` and ``after`` weighting."""
        sample = self.study.sample
        tables = [diagnostics.balance(self.nuisance, index) for index in range(len(sample.stages))]
        return by_stage_and_arm(sample, tables)

    @computed
    def calibration(self) -> pd.DataFrame:
        """The outcome model's ``predicted`` against ``observed`` values, by arm and group."""
        return diagnostics.calibration(self.nuisance, self.uses_quantiles)

    @property
    @repeatable
    def propensity_models(self) -> tuple[str, ...]:
        """Each stage's source of chances: "stated", "recorded", "randomized" or a model."""
        return tuple(fit.model for fit in self.nuisance.propensities)
