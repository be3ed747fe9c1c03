"""A policy set beside every way of treating everyone alike."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from policylab.base.arrays import Floats, stream
from policylab.base.memo import cached, kept
from policylab.methods.evaluate.evaluation import Evaluation
from policylab.methods.evaluate.rivals import (
    MOST_SEQUENCES,
    Candidate,
    InHand,
    Rival,
    fixed_rivals,
    steady_rivals,
)
from policylab.methods.evaluate.standing import Standing
from policylab.methods.objectives import Objective
from policylab.methods.scores import Policy
from policylab.nuisance.crossfit import Nuisance
from policylab.stats.estimates import Estimate
from policylab.stats.quantiles import Quantiles

CURVE_TAUS = np.arange(1, 20) / 20  # where the quantile curve is drawn
SURVIVAL_POINTS = 60  # enough for a curve to look smooth


@kept(3 * MOST_SEQUENCES)
def rival_evaluation(nuisance: Nuisance, rival: Rival, estimator: str) -> Evaluation:
    return Evaluation(nuisance, (rival.policy(nuisance.sample.arms),), estimator)


@dataclass(frozen=True, eq=False)
class Comparison:
    """With a ``budget``, spending it by lottery on any one sequence of arms is a rival too.

    Where the ``versions`` are held-out stand-ins, ``final`` is the rule that they stand in for.
    """

    nuisance: Nuisance
    in_hand: InHand
    versions: tuple[Policy, ...]
    objective: Objective
    estimator: str = "dr"
    budget: float | None = None
    final: Policy | None = None

    @cached
    def evaluations(self) -> dict[Candidate, Evaluation]:
        """The policy in hand, the fixed sequences of arms, and any lotteries."""
        evaluations: dict[Candidate, Evaluation] = {self.in_hand: self._evaluate(self.versions)}
        fixed, stages = fixed_rivals(self.nuisance, self.objective), self.nuisance.sample.arms
        for rival in fixed:
            evaluations[rival] = rival_evaluation(self.nuisance, rival, self.estimator)
        if self.budget:
            for lottery in (Rival(r.arms, self.budget) for r in fixed if not r.is_reference):
                evaluations[lottery] = self._evaluate((lottery.policy(stages),))
        return evaluations

    @property
    def own(self) -> Evaluation:
        return self.evaluations[self.in_hand]

    @property
    def drawn(self) -> list[Candidate]:
        """The policies that get a curve: the one in hand, and each arm throughout."""
        return [self.in_hand, *steady_rivals(self.nuisance.sample.arms)]

    def name(self, candidate: Candidate) -> str:
        return candidate.name(self.nuisance.sample.arms)

    @cached
    def standing(self) -> Standing:
        """On the objective, which is what a verdict reads."""
        return self.on(self.objective.measure)

    def on(self, measure: Callable[[Evaluation], Estimate | Quantiles]) -> Standing:
        estimates = {key: measure(evaluation) for key, evaluation in self.evaluations.items()}
        return Standing(self.nuisance.sample, self.in_hand, estimates)

    def curves(self, resamples: int, taus: Floats = CURVE_TAUS) -> pd.DataFrame:
        """Quantiles by policy and τ, with bands that hold at every τ at once."""
        tables = {}
        for candidate in self.drawn:
            quantiles = self.evaluations[candidate].quantiles(taus)
            random = stream(self.nuisance.seed, "band")
            low, high = quantiles.interval(quantiles.cdf.band_critical_value(resamples, random))
            table = quantiles.table().assign(band_low=low, band_high=high)
            tables[self.name(candidate)] = table.set_axis(pd.Index(taus, name="tau"))
        return pd.concat(tables, names=["policy"])

    def survival(self) -> pd.DataFrame:
        """The share still without the event by policy and time, with pointwise intervals."""
        grid = self.nuisance.grid
        last = int(np.searchsorted(grid.support, self.nuisance.limit(), "right")) - 1
        places = np.unique(np.linspace(1, max(last, 1), SURVIVAL_POINTS).astype(int))
        times, tables = pd.Index(grid.support[places], name="time"), {}
        for candidate in self.drawn:
            cdf = self.evaluations[candidate].cdf.cdf_at(places)
            table = replace(cdf, value=1 - cdf.value, bounds=(0, 1)).table()
            tables[self.name(candidate)] = table.set_axis(times)
        return pd.concat(tables, names=["policy"])

    def _evaluate(self, versions: tuple[Policy, ...]) -> Evaluation:
        return Evaluation(self.nuisance, versions, self.estimator)
