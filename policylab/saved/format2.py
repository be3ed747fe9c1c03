"""Format 2, for any number of arms. Once released, nothing here may ever change.

What it shares with format 1 is defined there.
"""

from dataclasses import dataclass, field
from typing import Literal

from policylab.saved import format1
from policylab.saved.format1 import Label, Labels, Names

Cost = float | tuple[tuple[Label, float], ...]


@dataclass(frozen=True, kw_only=True)
class Stage:
    treatment: str
    covariates: Names = ()
    arms: tuple[Label | Labels, ...] | None = None
    treated: Label | Labels | None = None
    control: Label | Labels | None = None
    propensity: float | str | tuple[tuple[Label, float | str], ...] | None = None
    propensity_received: str | None = None
    randomized: bool = False
    rule_covariates: Names | None = None
    reward: str | None = None


@dataclass(frozen=True, kw_only=True)
class Roles(format1.StudyOptions):
    stages: tuple[Stage, ...]


@dataclass(frozen=True, kw_only=True)
class Settings(format1.Shape):
    objective: str
    method: str
    tau: float | None = None
    cost: Cost = 0.0


@dataclass(frozen=True, kw_only=True)
class Origin:
    digest: str
    roles: Roles
    settings: Settings
    seed: int


@dataclass(frozen=True, kw_only=True)
class Evidence:
    verdict: format1.Verdict
    best: tuple[tuple[int, ...], ...]
    people: int
    caveats: tuple[format1.Caveat, ...]


@dataclass(frozen=True, kw_only=True)
class Arms:
    treatment: str
    labels: tuple[Labels, ...]  # the reference first


@dataclass(frozen=True, kw_only=True)
class Linear:
    coefficients: tuple[tuple[float, ...], ...]  # a row for each arm but the reference


@dataclass(frozen=True, kw_only=True)
class Leaf:
    splits: tuple[format1.Split, ...]
    arm: int


@dataclass(frozen=True, kw_only=True)
class Tree:
    leaves: tuple[Leaf, ...]
    arms: int


@dataclass(frozen=True, kw_only=True)
class StageRule:
    arms: Arms
    encoding: format1.Encoding
    boundary: Linear | Tree
    population: tuple[format1.Covariate, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Rule:
    evidence: Evidence
    in_words: Names
    origin: Origin
    stages: tuple[StageRule, ...]
    resampled: tuple[tuple[Linear | Tree, ...], ...]


@dataclass(frozen=True, kw_only=True)
class BenefitOptions:
    by: Names = ()
    tau: float | None = None
    time: float | None = None


@dataclass(frozen=True, kw_only=True)
class OtrOptions(format1.SearchOptions):
    cost: Cost = 0.0


@dataclass(frozen=True, kw_only=True)
class StagePolicy:
    kind: Literal["written", "column"] = "written"
    text: str


@dataclass(frozen=True, kw_only=True)
class OpeOptions(format1.EvaluationOptions):
    policy: Literal["entropy", "otr", "mean"] | tuple[StagePolicy, ...] = "otr"


@dataclass(frozen=True, kw_only=True)
class Analysis:
    source: format1.Source
    roles: Roles
    benefit: BenefitOptions = BenefitOptions()
    entropy: format1.EntropyOptions = field(default_factory=format1.EntropyOptions)
    otr: OtrOptions = OtrOptions()
    ope: OpeOptions = OpeOptions()
    seed: int = 0
