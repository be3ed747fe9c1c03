"""What each column of a table is for. Roles hold no data, so they can be saved and shared."""

from collections.abc import Hashable, Iterable, Mapping, Sequence, Set
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

import numpy as np

from policylab.base import limits
from policylab.base.arrays import plain
from policylab.base.errors import InputError, listing, require_choice
from policylab.columns.labels import Label

Chance = float | str  # a number, or the name of a column
StatedPropensity = (
    Chance | Sequence[tuple[Label, Chance]] | Sequence[Chance] | Mapping[Label, Chance]
)
PROPENSITY_MODELS = ("auto", "logistic", "boosting", "constant")
OUTCOME_MODELS = ("quantiles", "network", "linear", "constant")


def _as_tuple(values: Any) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        values = [values]
    items = [plain(value) for value in values]
    if nested := [item for item in items if not isinstance(item, Hashable)]:
        raise InputError(f"{nested[0]!r} is not a single name or label. Take it out of its list.")
    return tuple(dict.fromkeys(items))


def by_label(values: Any) -> tuple[tuple[Label, Any], ...] | None:
    """A mapping by label, or its pairs, as pairs. Anything else gives None."""
    if hasattr(values, "items"):
        values = list(values.items())
    if not isinstance(values, list | tuple) or not values:
        return None
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in values):
        return None
    return tuple((plain(label), plain(value)) for label, value in values)


@dataclass(frozen=True)
class Stage:
    """One decision: the treatment given, and what was known when it was chosen.

    ``arms`` lists the labels to compare, starting with the reference; a nested list pools labels.
    Two arms can also be named as ``treated`` and ``control``.

    ``propensity`` gives each arm's chance as a number or a column: by label, or in the order of
    ``arms``. With two arms, one number or column is the chance of the treated one. Where only the
    chance of the arm received was recorded, give that column as ``propensity_received``. With
    neither, the chances are estimated: as each arm's share, if ``randomized``.

    ``reward`` is a column earned after this decision and added to the outcome. After the first
    stage, an empty treatment cell means that the person had no such decision.
    """

    treatment: str
    covariates: Sequence[str] = ()
    _: KW_ONLY
    arms: Sequence[Label | Sequence[Label]] | None = None
    treated: Label | Sequence[Label] | None = None
    control: Label | Sequence[Label] | None = None
    propensity: StatedPropensity | None = None
    propensity_received: str | None = None
    randomized: bool = False
    rule_covariates: Sequence[str] | None = None
    reward: str | None = None

    def __post_init__(self) -> None:
        for name in ("covariates", "treated", "control", "rule_covariates"):
            if getattr(self, name) is not None:
                object.__setattr__(self, name, _as_tuple(getattr(self, name)))
        object.__setattr__(self, "covariates", self.covariates or ())
        if self.arms is not None:
            object.__setattr__(self, "arms", self._checked_arms())
        if self.propensity is not None:
            object.__setattr__(self, "propensity", self._checked_propensity())

    @property
    def named_arms(self) -> list[tuple[Label, ...]]:
        """Each arm's labels, starting with the reference. An arm that was not named has none."""
        named = self.arms or (self.control, self.treated)
        return [() if arm is None else _as_tuple(arm) for arm in named]

    @property
    def propensity_by_label(self) -> tuple[tuple[Label, float | str], ...]:
        return by_label(self.propensity) or ()

    @property
    def propensity_columns(self) -> tuple[str, ...]:
        stated = [self.propensity, self.propensity_received]
        stated += [value for _, value in self.propensity_by_label]
        return tuple(value for value in stated if isinstance(value, str))

    @property
    def has_stated_propensity(self) -> bool:
        return self.propensity is not None or self.propensity_received is not None

    @property
    def is_simple_trial(self) -> bool:
        """Whether everyone is said to have had the same chances."""
        return self.randomized or (self.has_stated_propensity and not self.propensity_columns)

    def _checked_arms(self) -> tuple[tuple[Label, ...], ...]:
        if self.treated is not None or self.control is not None:
            raise InputError("Name the arms with arms, or with treated and control, but not both.")
        is_list = isinstance(self.arms, Iterable) and not isinstance(self.arms, str | Set | Mapping)
        arms = tuple(map(_as_tuple, self.arms)) if is_list and self.arms is not None else ()
        if not 2 <= len(arms) <= limits.ARMS or not all(arms):
            raise InputError(
                f"arms is {self.arms!r}. List from 2 to {limits.ARMS} labels, starting with the "
                "reference. A list within the list pools its labels as one arm."
            )
        return arms

    def _checked_propensity(self) -> StatedPropensity:
        stated: Any = plain(self.propensity)
        if self.propensity_received is not None:
            raise InputError("Give propensity or propensity_received, but not both.")
        pairs = by_label(stated)
        if pairs is None and isinstance(stated, list | tuple | np.ndarray):
            if len(stated) != len(self.arms or ()):
                raise InputError(
                    f"The probability of treatment lists {len(stated)} values. Give one for each "
                    "entry of arms, in its order, or give them by label."
                )
            labels = [arm[0] for arm in self.named_arms]
            pairs = tuple(zip(labels, map(plain, stated), strict=True))
        for value in [stated] if pairs is None else [value for _, value in pairs]:
            if not isinstance(value, str) and not (isinstance(value, float) and 0 < value < 1):
                raise InputError(
                    f"The probability of treatment is {value!r}. Give a number between 0 and 1 "
                    "(0.5 for one in two), the name of a column, or nothing to have it estimated."
                )
        return stated if pairs is None else pairs

    @property
    def rule_columns(self) -> tuple[str, ...]:
        return tuple(self.covariates if self.rule_covariates is None else self.rule_covariates)

    @property
    def known_columns(self) -> tuple[str, ...]:
        """A covariate that the rule uses is always adjusted for too."""
        return tuple(dict.fromkeys([*self.covariates, *self.rule_columns]))


@dataclass(frozen=True, kw_only=True)
class Roles:
    """Everything about a study except its data. ``Study`` documents each field."""

    outcome: str
    stages: Sequence[Stage]
    higher_is_better: bool = True
    good_outcome: Label | None = None
    cluster: str | None = None
    independent: bool = False
    event: str | None = None
    event_value: Label | Sequence[Label] | None = None
    blank_is_censored: bool | None = None
    horizon: float | None = None
    where: str | None = None
    categorical: Sequence[str] = ()
    missing_codes: Mapping[str, Sequence[Label]] = field(default_factory=dict)
    real_values: Sequence[str] = ()
    left_early: bool | None = None
    products: Sequence[tuple[str, str]] = ()
    propensity_model: Any = "auto"
    outcome_model: Any = "quantiles"
    folds: int = 5

    def __post_init__(self) -> None:
        one_event_value = next(iter(self.event_values), None)
        tidy = {
            "stages": tuple(self.stages),
            "categorical": _as_tuple(self.categorical),
            "missing_codes": {name: _as_tuple(codes) for name, codes in self.missing_codes.items()},
            "products": tuple(tuple(pair) for pair in self.products),
            "good_outcome": plain(self.good_outcome),
            "real_values": _as_tuple(self.real_values),
            "event_value": self.event_values if len(self.event_values) > 1 else one_event_value,
            "horizon": plain(self.horizon),
            "where": (self.where or "").strip() or None,
        }
        for name, value in tidy.items():
            object.__setattr__(self, name, value)
        limits.require_count("The number of stages", len(self.stages), 1, limits.STAGES)
        limits.require_count("folds", self.folds, 2, limits.FOLDS)
        require_choice("higher_is_better", self.higher_is_better, (True, False))
        require_choice("independent", self.independent, (True, False))
        require_choice("blank_is_censored", self.blank_is_censored, (True, False, None))
        require_choice("left_early", self.left_early, (True, False, None))
        self._check_models()
        self._check_survival()
        self._check_order_in_time()
        self._check_products()

    def history(self, index: int) -> tuple[str, ...]:
        """All that is known when the decision at ``index`` (counted from 0) is made."""
        names = [*self.stages[index].known_columns]
        for earlier in self.stages[:index]:
            names += [*earlier.known_columns, earlier.treatment, *filter(None, [earlier.reward])]
        return tuple(dict.fromkeys(names))

    def known_only_later(self, index: int) -> dict[str, str]:
        """The columns that come from the decision at ``index`` or after it, and what each is."""
        listed = {*self.stages[index].covariates, *self._past(index)}
        later: dict[str, str] = {}
        for number in range(len(self.stages), index + 1, -1):
            names = (name for name in self.stages[number - 1].known_columns if name not in listed)
            later |= dict.fromkeys(names, f"first known at stage {number}")
        for number, stage in enumerate(self.stages[index:], start=index + 1):
            of_stage = f" of stage {number}" if len(self.stages) > 1 else ""
            later[stage.treatment] = f"the treatment{of_stage}"
            if stage.reward:
                later[stage.reward] = f"the reward{of_stage}"
        if self.event:
            later[self.event] = "part of the outcome"
        return later | {self.outcome: "the outcome"}

    @property
    def event_values(self) -> tuple[Label, ...]:
        return () if self.event_value is None else _as_tuple(self.event_value)

    @property
    def outcome_columns(self) -> tuple[str, ...]:
        """The columns that add up to the outcome."""
        rewards = (stage.reward for stage in self.stages if stage.reward)
        return tuple(dict.fromkeys([self.outcome, *rewards]))

    @property
    def columns(self) -> tuple[str, ...]:
        """Every column with a role, leaving aside the row filter."""
        last = len(self.stages) - 1
        names = [*self.outcome_columns, self.stages[last].treatment, *self.history(last)]
        names += [name for stage in self.stages for name in stage.propensity_columns]
        return tuple(dict.fromkeys([*names, *filter(None, [self.cluster, self.event])]))

    @property
    def unnamed_models(self) -> dict[str, Any]:
        """Those given as Python objects, which cannot be written down."""
        models = {"propensity": self.propensity_model, "outcome": self.outcome_model}
        return {kind: model for kind, model in models.items() if not isinstance(model, str)}

    def with_named_models(self) -> "Roles":
        """With the default in place of any model that has no name."""
        names = [f"{kind}_model" for kind in self.unnamed_models]
        return replace(self, **{name: getattr(Roles, name) for name in names})

    def require_named_models(self) -> None:
        for kind, model in self.unnamed_models.items():
            raise InputError(
                f"The {kind} model, a {type(model).__name__}, is a Python object and cannot be "
                "written down. Keep the code that made it, or choose a model by name."
            )

    def _check_models(self) -> None:
        for kind, names in (("propensity", PROPENSITY_MODELS), ("outcome", OUTCOME_MODELS)):
            if not hasattr(model := getattr(self, f"{kind}_model"), "fit"):
                require_choice(f"{kind}_model", model, names)
            elif isinstance(model, type) or not hasattr(model, "predict"):
                raise InputError(
                    f"The {kind} model cannot predict. Give a scikit-learn estimator with its "
                    "brackets, as in RandomForestRegressor()."
                )
        if any(
            hasattr(self.outcome_model, name) for name in ("predict_proba", "decision_function")
        ):
            raise InputError(
                f"The outcome model, a {type(self.outcome_model).__name__}, is a classifier. Give "
                "a regressor, which suits a yes/no outcome too."
            )

    def _check_survival(self) -> None:
        if self.event is not None and (len(self.stages) > 1 or self.stages[0].reward):
            raise InputError(
                "Censored outcomes are not supported with several stages or with rewards. "
                "Remove the event column, or analyse one decision."
            )
        if self.event is None and self.horizon is not None:
            raise InputError("A horizon applies to survival times. Name the event column too.")

    def _check_order_in_time(self) -> None:
        treatments = [stage.treatment for stage in self.stages]
        distinct = [self.outcome, *treatments, *filter(None, [self.event, self.cluster])]
        if repeated := {name for name in distinct if distinct.count(name) > 1}:
            raise InputError(
                f"{listing(sorted(repeated))} has two roles. The outcome, each treatment, the "
                "event and the cluster each need a column of their own."
            )
        for index in range(len(self.stages)):
            later = self.known_only_later(index)
            for name in filter(later.__contains__, self.history(index)):
                at = f" at stage {index + 1}" if len(self.stages) > 1 else ""
                raise InputError(
                    f"'{name}' is {later[name]}, so it cannot also be a covariate{at}. Keep only "
                    "covariates that are known before the treatment is chosen."
                )

    def _past(self, index: int) -> tuple[str, ...]:
        if not index:
            return ()
        before = self.stages[index - 1]
        return (*self.history(index - 1), before.treatment, *filter(None, [before.reward]))

    def _check_products(self) -> None:
        known = self.history(len(self.stages) - 1)
        for pair in self.products:
            if len(pair) != 2 or not set(pair) <= set(known):
                raise InputError(
                    f"The product of {listing(pair)} needs two covariates (the same one twice "
                    "for a square). Add its columns to the covariates, or remove it."
                )
