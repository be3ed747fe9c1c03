"""How one result's measure, policies and numbers are named in sentences and tables."""

import math
from dataclasses import dataclass

import pandas as pd

from policylab.columns.values import number_text
from policylab.methods.evaluate.rivals import Candidate, Contrast, InHand, Rival
from policylab.methods.objectives import Quantile
from policylab.methods.policy_value import PolicyValue
from policylab.methods.rule_fit import RuleFit
from policylab.rules.settings import Cost
from policylab.study.study import Study
from policylab.views.text import numbers
from policylab.views.text.context import all_pairs, quoted_outcome, sequence_name
from policylab.views.text.numbers import Row

AnyResult = RuleFit | PolicyValue
STABLE = 0.9  # the share of resampled rules that must agree for a choice to be called stable


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def percentile(tau: float) -> str:
    if tau == 0.5:
        return "median"
    rank = f"{100 * tau:g}"
    endings = {} if rank[-2:-1] in ("1", ".") else {"1": "st", "2": "nd", "3": "rd"}
    return f"{rank}{endings.get(rank[-1], 'th')} percentile"


def at_stage(study: Study, index: int) -> str:
    """What to add to a title, where there are several stages."""
    return f", stage {index + 1}" if len(study.sample.stages) > 1 else ""


def stage_rows(table: pd.DataFrame | pd.Series, index: int) -> pd.DataFrame:
    """One stage's part of a table that may have a ``stage`` level."""
    return table.loc[index + 1] if table.index.names[0] == "stage" else table


def scaled(row: Row, factor: float) -> Row:
    """An estimate and its uncertainty times ``factor``, which may be negative."""
    low, high = ("ci_low", "ci_high") if factor > 0 else ("ci_high", "ci_low")
    return {
        "estimate": float(row["estimate"] * factor),
        "std_error": float(row["std_error"] * abs(factor)),
        "ci_low": float(row[low] * factor),
        "ci_high": float(row[high] * factor),
    }


@dataclass(frozen=True)
class Wording:
    """For the ``tau``-quantile of a study's outcome or, if it is None, the mean.

    With a ``time``, it is for the risk of a survival outcome's event by then.
    """

    study: Study
    tau: float | None = None
    cost: Cost = 0.0
    budget: float | None = None
    time: float | None = None

    @classmethod
    def of(cls, result: AnyResult) -> "Wording":
        objective = result.objective
        tau = objective.tau if isinstance(objective, Quantile) else None
        if isinstance(result, PolicyValue):
            return cls(result.study, tau)
        return cls(result.study, tau, result.settings.cost, result.settings.binding_budget)

    @property
    def on_average(self) -> "Wording":
        return Wording(self.study, None, self.cost, self.budget)

    @property
    def is_risk(self) -> bool:
        return self.time is not None or (self.tau is None and self.study.sample.is_yes_no)

    @property
    def higher_is_better(self) -> bool:
        """Where a longer time is better, a higher risk by some time is worse."""
        return self.study.sample.higher_is_better == (self.time is None)

    @property
    def probability(self) -> str:
        return "chance" if self.higher_is_better else "risk"

    @property
    def outcome(self) -> str:
        name = quoted_outcome(self.study)
        return f"{name} net of cost" if self.cost else name

    @property
    def measure(self) -> str:
        """Such as "median of pain" or "risk of relapse"."""
        sample = self.study.sample
        if self.tau is not None:
            return f"{percentile(self.tau)} of {self.outcome}"
        if self.time is not None:
            return f"{self.probability} of the event by {self.outcome} = {number_text(self.time)}"
        if self.is_risk:
            return f"{self.probability} of {self.outcome}"
        if math.isfinite(sample.horizon):
            return f"restricted mean of {self.outcome} (up to {number_text(sample.horizon)})"
        return f"mean of {self.outcome}"

    @property
    def good_sign(self) -> str:
        return "positive" if self.higher_is_better else "negative"

    @property
    def direction(self) -> str:
        """How to read the sign of a difference."""
        kind = "risk difference, in percentage points," if self.is_risk else "difference"
        return f"A {self.good_sign} {kind} favours the first named."

    @property
    def choice(self) -> str:
        """What one way of treating everyone alike is called."""
        return "arm" if len(self.study.sample.stages) == 1 else "sequence of arms"

    def arms(self, rival: Rival) -> str:
        return sequence_name(rival.arms, self.study.sample.arms)

    def policy(self, key: Candidate | Contrast) -> str:
        """A policy's name, or that of a difference between two, for the middle of a sentence."""
        if isinstance(key, Contrast):
            return f"{self.policy(key.first)} minus {self.policy(key.second)}"
        if isinstance(key, InHand):
            return "the rule" if key.noun == "rule" else f"this {key.noun}"
        if key.is_lottery:
            given = "treated" if all_pairs(self.study.sample.arms) else f"on {self.arms(key)}"
            return f"{numbers.percent(key.share)} {given} at random"
        return f"everyone on {self.arms(key)}"

    def label(self, key: Candidate | Contrast) -> str:
        """A policy's name for a table or a legend."""
        name = capitalised(self.policy(key))
        treats_all = isinstance(key, Rival) and not (key.is_lottery or key.is_reference)
        return f"{name} (over budget)" if treats_all and self.budget is not None else name

    def in_units(self, row: Row) -> Row:
        return scaled(row, 100 if self.is_risk else 1)

    def number(self, row: Row, change: bool = False) -> str:
        """A row's estimate. A ``change`` carries its sign."""
        if math.isnan(row["estimate"]):
            unreached = self.tau is not None and not change
            return "not reached" if unreached else numbers.NOT_AVAILABLE
        row = self.in_units(row)
        text = numbers.rounded(row["estimate"], row["std_error"], change)
        if not self.is_risk:
            return text
        return f"{text} points" if change else f"{text}%"

    def interval(self, row: Row, change: bool = False) -> str:
        text = numbers.interval(self.in_units(row), change)
        is_percentage = self.is_risk and not change and not math.isnan(row["ci_low"])
        return f"{text}%" if is_percentage else text

    def with_interval(self, row: Row, change: bool = False) -> str:
        estimate = self.number(row, change)
        if math.isnan(row["estimate"]) and change:
            estimate = "an amount that follow-up is too short to fix"
        return f"{estimate} (95% interval {self.interval(row, change)})"

    def size(self, row: Row) -> str:
        """A change that is known to be positive, with its interval and without signs."""
        if math.isinf(row["ci_low"]):
            return "more than follow-up can measure"
        if math.isnan(row["estimate"]):
            return f"at least {numbers.rounded(row['ci_low'])} (the lower end of its 95% interval)"
        row = self.in_units(row)
        amount = numbers.rounded(row["estimate"], row["std_error"])
        unit = " percentage points" if self.is_risk else ""
        return f"{amount}{unit} (95% interval {numbers.interval(row)})"

    def improves(self, row: Row) -> str:
        """The verb and amount for a difference that is clearly for the better."""
        if self.study.sample.higher_is_better:
            return f"raises the {self.measure} by {self.size(row)}"
        return f"lowers the {self.measure} by {self.size(scaled(row, -1))}"

    def needed_to_treat(self, effect: Row) -> str:
        """From a risk difference between the arms. An interval across zero fixes no number."""
        row = scaled(effect, self.study.sample.direction)
        if not (row["ci_low"] > 0 or row["ci_high"] < 0):
            return "not established"
        few, many = sorted(math.ceil(1 / abs(row[end])) for end in ("ci_low", "ci_high"))
        count = f"{math.ceil(1 / abs(row['estimate'])):,}"
        if row["estimate"] < 0:
            count += " to harm one"
        return f"{count} ({few:,} to {many:,})" if few < many else f"{count} (across its interval)"
