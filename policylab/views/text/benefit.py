"""Whether the benefit varies, with what, and how much there is to gain, in plain words."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from policylab.base.errors import listing
from policylab.base.memo import cached, kept
from policylab.methods.api import who_benefits
from policylab.methods.benefit.groupings import BASELINE_RISK
from policylab.methods.printed import Printed
from policylab.methods.who_benefits import Effects
from policylab.rules.settings import costs_by_arm
from policylab.stats.estimates import ALPHA
from policylab.study.arms import REFERENCE
from policylab.study.study import Study
from policylab.views.contrasts import contrast_rows
from policylab.views.text import numbers
from policylab.views.text.wording import Wording

# A gain is little if it is under this share of how far a typical outcome lies from the median.
LITTLE = 0.05
SHARP_GROUP = "That could miss a small group that differs sharply."
STEADY = 0.7  # of the range of some ordered groups' effects; end groups that span it stand for all


@dataclass(frozen=True, eq=False)
class Difference:
    """Subgroups by a ``variable`` whose effects differ, for an ``arm`` at the stage ``index``."""

    index: int
    arm: int
    variable: str
    rows: pd.DataFrame
    is_risk: bool = False

    @property
    def changes_sides(self) -> bool:
        """Whether the arm is clearly better for one group, and clearly worse for another."""
        return bool(self.rows["ci_low"].max() > 0 > self.rows["ci_high"].min())

    @property
    def variance(self) -> float:
        """Of the effect between the groups, less what noise adds to it."""
        effects, weight = self.rows["estimate"], self.rows["people"]
        squares = (effects - np.average(effects, weights=weight)) ** 2
        return float(np.average(squares - self.rows["std_error"] ** 2, weights=weight))

    def span(self, words: Wording) -> str:
        """Such as "from +1 where age is up to 40 to +5 where it is over 60"."""
        ends, effects = self.rows.iloc[[0, -1]], self.rows["estimate"]
        if np.ptp(ends["estimate"]) < STEADY * np.ptp(effects):
            ends = self.rows.iloc[sorted([effects.argmin(), effects.argmax()])]
        (first, low), (second, high) = ends.iterrows()
        subject = f"“{self.variable}”" if " " in self.variable else self.variable
        places = f"where {subject} is {first}", f"where it is {second}"
        if self.is_risk:
            places = f"in the {first} of risk", f"in the {second}"
        amounts = words.number(low, True), words.number(high, True)
        return f"from {amounts[0]} {places[0]} to {amounts[1]} {places[1]}"


@dataclass(frozen=True, eq=False)
class Findings:
    """What is known of how the average benefit varies."""

    effects: Effects

    @property
    def varies(self) -> bool:
        return self.effects.verdict == "varies"

    @cached
    def differences(self) -> list[Difference]:
        """The flagged groupings, by how much the effect varies across them.

        Baseline risk comes last, since a reader can see a covariate and cannot see that.
        """
        effects, study, found = self.effects, self.effects.study, []
        for index, arm in contrasts(study):
            table = contrast_rows(effects.subgroups, study, index, arm)
            by_risk = contrast_rows(effects.by_risk, study, index, arm)
            table, by_risk = (t[t["flagged"]].dropna(subset="estimate") for t in (table, by_risk))
            for name, rows in table.groupby("variable", sort=False):
                found.append(Difference(index, arm, name, rows.droplevel("variable")))
            if len(by_risk):
                found.append(Difference(index, arm, BASELINE_RISK, by_risk, is_risk=True))
        return sorted(found, key=lambda each: (each.is_risk, -each.variance))

    @property
    def changes_sides(self) -> bool:
        return any(each.changes_sides for each in self.differences)

    @cached
    def slopes(self) -> list[str]:
        """The terms that change some effect, other things equal."""
        tables = [table for each in self.effects.variation.projections for table in each.tables]
        return list(dict.fromkeys(n for t in tables for n in t.index[t["p_adjusted"] < ALPHA]))

    def leaned_on(self, index: int) -> list[str]:
        """The covariates behind the model's predictions, if those hold up on held-out people."""
        holds_up = self.varies and self.effects.tests["held out"].iloc[index] < ALPHA
        return self.effects.variation.leaned_on(index) if holds_up else []

    @property
    def with_what(self) -> str:
        """Such as "with age and weight", or nothing if no covariate can be singled out."""
        if names := dict.fromkeys(each.variable for each in self.differences):
            return f"with {listing(names, 4, quote=False)}"
        if self.slopes:
            return f"with {listing(self.slopes, 4, quote=False)}, other things equal"
        return ""


def findings_of(result: Printed) -> Findings:
    """For a result's study. Only ``who_benefits`` has groupings that were named beforehand."""
    return _findings(result.study, result.seed, result.by if isinstance(result, Effects) else ())


@kept(4)
def _findings(study: Study, seed: int, by: tuple[str, ...]) -> Findings:
    return Findings(who_benefits(study, by, seed=seed))


def contrasts(study: Study) -> list[tuple[int, int]]:
    """Every stage's index, with each of its arms but the reference."""
    return [(index, arm) for index, arms in enumerate(study.sample.arms) for arm in arms.others]


def effect_name(words: Wording, index: int, arm: int) -> str:
    """Such as "the effect of drug on the mean of pain"."""
    stages = words.study.sample.arms
    arms = stages[index]
    against = "" if arms.is_pair else f" (against {arms.name(REFERENCE)})"
    stage = f" at stage {index + 1}" if len(stages) > 1 else ""
    return f"the effect of {arms.name(arm)}{against}{stage} on the {words.measure}"


def p_words(p_value: float) -> str:
    shown = numbers.p_value(p_value)
    return f"p {shown}" if shown.startswith("≤") else f"p = {shown}"


@dataclass(frozen=True)
class Room:
    """The ceiling on what personalising could add to the mean."""

    ceiling: float
    words: Wording

    @classmethod
    def of(cls, findings: Findings, words: Wording) -> "Room | None":
        """Under a budget the rivals are lotteries, which a rule can beat by far more."""
        costs = costs_by_arm(words.cost, words.study.sample.arms)
        ceiling = None if words.budget else findings.effects.variation.ceiling(costs)
        room = None if ceiling is None else cls(ceiling, words.on_average)
        # Serious harm to a few moves the mean little, and must not read as nothing to gain.
        return None if room and room.is_little and findings.changes_sides else room

    @property
    def is_little(self) -> bool:
        outcome = self.words.study.sample.outcome
        return bool(self.ceiling <= LITTLE * np.nanmean(np.abs(outcome - np.nanmedian(outcome))))

    @property
    def amount(self) -> str:
        """Rounded up, to two digits."""
        value = self.ceiling * (100 if self.words.is_risk else 1)
        step = 10.0 ** (math.floor(math.log10(value)) - 1) if value > 0 else 1
        text = numbers.rounded(math.ceil(value / step) * step)
        return f"{text} points" if self.words.is_risk else text

    @property
    def bound(self) -> str:
        return (
            f"no rule on these covariates is likely to beat the best single arm's "
            f"{self.words.measure} by more than {self.amount}"
        )

    @property
    def sentence(self) -> str:
        if self.is_little:
            return f"There is little to gain: {self.bound}. {SHARP_GROUP}"
        return (
            f"The data leaves room for a rule to beat the best single arm's {self.words.measure} "
            f"by up to {self.amount}."
        )
