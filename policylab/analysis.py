"""An analysis as data (roles, options and seed), and running it on a study.

The pages, the report and the commands all get their numbers from ``Results``.
"""

from dataclasses import dataclass, field
from typing import Literal

from policylab.base.memo import cached
from policylab.columns.values import require_columns
from policylab.methods.api import (
    entropy_learning,
    mean_otr,
    quantile_ope,
    quantile_otr,
    who_benefits,
)
from policylab.methods.evaluate.stated import PolicySpec
from policylab.methods.policy_value import PolicyValue
from policylab.methods.rule_fit import RuleFit
from policylab.methods.who_benefits import Effects, read_groupings
from policylab.rules.settings import Cost, read_cost
from policylab.simulation.design import Design, Dials
from policylab.simulation.designs import get_design
from policylab.study.roles import Roles
from policylab.study.study import Study


@dataclass(frozen=True, kw_only=True)
class Simulation:
    """The recipe for simulated data, from which its truth is known."""

    design: str
    dials: Dials
    n: int
    seed: int = 0

    @cached
    def dialled(self) -> Design:
        return get_design(self.design, **vars(self.dials))


@dataclass(frozen=True, kw_only=True)
class Source:
    """Where the data came from. ``label`` names it on every page.

    ``digest`` is the ``data_digest`` of the whole table. ``example`` is a key of ``EXAMPLES``.
    ``sheet``, ``decimal`` and ``encoding`` are the options that a file was read with.
    """

    label: str
    digest: str
    example: str | None = None
    simulation: Simulation | None = None
    sheet: str | None = None
    decimal: str | None = None
    encoding: str | None = None


@dataclass(frozen=True, kw_only=True)
class BenefitOptions:
    by: tuple[str, ...] = ()
    tau: float | None = None
    time: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "by", read_groupings(self.by))


@dataclass(frozen=True, kw_only=True)
class EntropyOptions:
    method: str = "adjusted"
    n_boot: int | None = None


@dataclass(frozen=True, kw_only=True)
class OtrOptions:
    """``objective`` "auto" means the quantile, unless the outcome is yes or no."""

    objective: Literal["auto", "quantile", "mean"] = "auto"
    tau: float = 0.5
    method: str = "default"
    n_boot: int = 1000
    form: str = "linear"
    depth: int = 2
    min_leaf: int | None = None
    budget: float | None = None
    cost: Cost = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "cost", read_cost(self.cost))


@dataclass(frozen=True, kw_only=True)
class StagePolicy:
    """``text`` is a written policy or a column's name."""

    kind: Literal["written", "column"] = "written"
    text: str


@dataclass(frozen=True, kw_only=True)
class OpeOptions:
    """``policy`` names one of the analysis's own rules, or states one for each stage."""

    policy: Literal["entropy", "otr", "mean"] | tuple[StagePolicy, ...] = "otr"
    tau: float = 0.5
    estimator: str = "dr"
    n_boot: int = 1000
    trim: tuple[float, float] = (0.05, 0.95)


@dataclass(frozen=True, kw_only=True)
class Analysis:
    source: Source
    roles: Roles
    benefit: BenefitOptions = field(default_factory=BenefitOptions)
    entropy: EntropyOptions = field(default_factory=EntropyOptions)
    otr: OtrOptions = field(default_factory=OtrOptions)
    ope: OpeOptions = field(default_factory=OpeOptions)
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Results:
    """Each method's result for one analysis, computed when first read."""

    study: Study
    analysis: Analysis

    @cached
    def benefit(self) -> Effects:
        return who_benefits(self.study, **vars(self.analysis.benefit), seed=self.analysis.seed)

    @cached
    def entropy(self) -> RuleFit:
        return entropy_learning(self.study, **vars(self.analysis.entropy), seed=self.analysis.seed)

    @property
    def otr_is_for_mean(self) -> bool:
        objective = self.analysis.otr.objective
        return objective == "mean" or (objective == "auto" and self.study.sample.is_yes_no)

    @cached
    def otr(self) -> RuleFit:
        """The optimal rule for the chosen objective."""
        if self.otr_is_for_mean:
            return self.mean
        return quantile_otr(self.study, self.analysis.otr.tau, **self.rule_options)

    @cached
    def mean(self) -> RuleFit:
        """The mean-optimal rule, with the same form, budget and cost as ``otr``."""
        return mean_otr(self.study, **self.rule_options)

    @cached
    def ope(self) -> PolicyValue:
        options = {**vars(self.analysis.ope), "policy": self.policy}
        return quantile_ope(self.study, **options, seed=self.analysis.seed)

    @property
    def rule_options(self) -> dict:
        """The keywords for ``quantile_otr`` and ``mean_otr``."""
        options = {**vars(self.analysis.otr), "seed": self.analysis.seed}
        return {name: value for name, value in options.items() if name not in ("objective", "tau")}

    @property
    def policy(self) -> PolicySpec:
        """The policy to evaluate, as ``quantile_ope`` takes it."""
        policy = self.analysis.ope.policy
        if isinstance(policy, str):
            return getattr(self, policy).rule
        frame = self.study.frame
        require_columns(frame, [part.text for part in policy if part.kind == "column"])
        return [frame[part.text] if part.kind == "column" else part.text for part in policy]

    @property
    def design(self) -> Design | None:
        """The design whose truth applies: only while the study asks the design's own question."""
        simulation, roles = self.analysis.source.simulation, self.study.roles
        if simulation is None:
            return None
        own = simulation.dialled.roles
        unchanged = (
            roles.outcome_columns == own.outcome_columns
            and [s.treatment for s in roles.stages] == [s.treatment for s in own.stages]
            and [arms.labels for arms in self.study.sample.arms]
            == [arms.labels for arms in simulation.dialled.arms]
            and all(set(roles.history(k)) <= set(own.history(k)) for k in range(len(own.stages)))
            and not (roles.where or roles.event or roles.missing_codes)
        )
        return simulation.dialled if unchanged else None
