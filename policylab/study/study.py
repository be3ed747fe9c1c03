"""A table and the roles of its columns: the input to every method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Never

import pandas as pd

from policylab.base.arrays import Array, repeatable
from policylab.base.caveats import Caveat
from policylab.base.errors import InputError, listing
from policylab.base.memo import cached
from policylab.columns.labels import Label
from policylab.study.checks.questions import Question
from policylab.study.digests import people_digest
from policylab.study.preparation import prepare
from policylab.study.roles import Roles, Stage, StatedPropensity
from policylab.study.sample import Sample
from policylab.study.selection import FlowStep
from policylab.study.survival import EventCoding


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Study:
    """Data with an outcome and one or more treatment decisions.

    For one decision, give ``treatment``, ``covariates`` and any other option of ``Stage``
    (``arms``, or ``treated`` and ``control``; ``propensity``, ``propensity_received`` or
    ``randomized``; ``rule_covariates``). For several, give ``stages``. The other options:

    - ``higher_is_better``: True unless the outcome is something like pain.
    - ``good_outcome``: the good one of an outcome's two labels. The outcome is then the chance
      of that label or, if lower is better, the risk of the other.
    - ``cluster``: a column whose rows are not independent of each other.
    - ``event``, ``event_value``, ``horizon``: for a survival time, the column that tells events
      from censoring, its value or values for an event (1 by default), and the end of the period
      studied.
    - ``where``: a written condition that picks the rows to analyse.
    - ``categorical``: numeric codes to treat as categories.
    - ``missing_codes``: values that mean missing, by column, as in ``{"age": [-1]}``.
    - ``products``: pairs of covariates to multiply; the same one twice gives a square.
    - ``propensity_model``: "auto", "logistic", "boosting", "constant" or a scikit-learn classifier.
    - ``outcome_model``: "quantiles", "network", "linear", "constant" or, for the mean, a
      scikit-learn regressor.
    - ``folds``: the number of cross-fitting folds.

    Where the data leaves a doubt that could change the answer, ``questions`` says so and there is
    no verdict. These options settle them, as do ``missing_codes``, ``cluster`` and ``event_value``:

    - ``real_values``: columns whose extreme values are neither slips nor codes for missing.
    - ``independent``: True if rows that share an id, a site or their covariates are unrelated.
    - ``blank_is_censored``: whether an empty cell in the event column means no event.
    - ``left_early``: whether people with no later decision and no outcome had left the study.
    """

    frame: pd.DataFrame
    roles: Roles
    sample: Sample
    rows: Array
    flow: tuple[FlowStep, ...]
    caveats: tuple[Caveat, ...]
    questions: tuple[Question, ...]
    counted_outcome: Label | None
    event_coding: EventCoding | None

    @repeatable
    def __init__(
        self,
        frame: pd.DataFrame,
        outcome: str,
        treatment: str | None = None,
        covariates: Sequence[str] = (),
        *,
        arms: Sequence[Label | Sequence[Label]] | None = None,
        treated: Label | Sequence[Label] | None = None,
        control: Label | Sequence[Label] | None = None,
        propensity: StatedPropensity | None = None,
        propensity_received: str | None = None,
        randomized: bool = False,
        rule_covariates: Sequence[str] | None = None,
        reward: str | None = None,
        stages: Sequence[Stage] | None = None,
        higher_is_better: bool = True,
        good_outcome: Label | None = None,
        cluster: str | None = None,
        independent: bool = False,
        event: str | None = None,
        event_value: Label | Sequence[Label] | None = None,
        blank_is_censored: bool | None = None,
        horizon: float | None = None,
        where: str | None = None,
        categorical: Sequence[str] = (),
        missing_codes: Mapping[str, Sequence[Label]] | None = None,
        real_values: Sequence[str] = (),
        left_early: bool | None = None,
        products: Sequence[tuple[str, str]] = (),
        propensity_model: Any = "auto",
        outcome_model: Any = "quantiles",
        folds: int = 5,
        **unknown: Never,
    ) -> None:
        given: dict[str, Any] = dict(locals(), missing_codes=missing_codes or {})
        if unknown:
            raise InputError(f"Study has no option {listing(sorted(unknown))}. See help(Study).")
        stage = Stage(**{item.name: given[item.name] for item in fields(Stage)})
        if stages is None and treatment is not None:
            given["stages"] = [stage]
        elif stages is None or treatment is not None or stage != Stage(stage.treatment):
            raise InputError(
                "Give either a treatment column with its covariates, or a list of stages that "
                "each name their own."
            )
        roles = Roles(**{item.name: given[item.name] for item in fields(Roles)})
        parts = vars(prepare(frame, roles))
        # A copy, so that later edits to the caller's frame cannot reach the study.
        parts |= {"frame": frame.copy(deep=False), "roles": roles}
        vars(self).update(parts)

    @classmethod
    def from_roles(cls, frame: pd.DataFrame, roles: Roles) -> "Study":
        return cls(frame, **vars(roles))

    def __len__(self) -> int:
        return len(self.sample)

    @property
    def analysed(self) -> pd.DataFrame:
        """The rows of the frame that are analysed."""
        return self.frame if len(self.rows) == len(self.frame) else self.frame.iloc[self.rows]

    @cached
    def digest(self) -> str:
        """Identifies the people that a rule fitted to this study has seen."""
        return people_digest(self.frame, self.roles)

    def __repr__(self) -> str:
        arms = "; then ".join(stage.arms.describe() for stage in self.sample.stages)
        better = "higher" if self.sample.higher_is_better else "lower"
        outcome = self.roles.outcome
        if self.event_coding:
            outcome += f" until {self.event_coding.event}"
        return f"Study of {len(self):,} rows: {arms}, on {outcome} ({better} is better)"
