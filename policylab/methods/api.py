"""The methods as users call them."""

from collections.abc import Sequence
from typing import Any, Never

import numpy as np
import pandas as pd

from policylab.base.arrays import plain, repeatable
from policylab.base.errors import InputError, require_choice
from policylab.methods.evaluate.evaluation import ESTIMATORS
from policylab.methods.evaluate.stated import PolicySpec, resolve_policy
from policylab.methods.policy_value import PolicyValue
from policylab.methods.rule_fit import RuleFit
from policylab.methods.who_benefits import Effects, read_groupings
from policylab.nuisance.crossfit import nuisance_of
from policylab.rules.new_people import read_new_people
from policylab.rules.settings import Cost, Settings
from policylab.stats.quantiles import read_taus
from policylab.stats.resampling import DEFAULT_RESAMPLES
from policylab.study.study import Study

MOST_ROWS_TO_BOOTSTRAP = 100_000  # beyond it the sandwich agrees, and is far quicker


def who_benefits(
    study: Study,
    by: str | Sequence[str] | None = None,
    *,
    tau: float | None = None,
    time: float | None = None,
    seed: int = 0,
) -> Effects:
    """Find whether the benefit varies, with what, and by how much.

    ``by`` lists the groupings that were chosen before seeing the outcomes: covariates, or
    conditions on them such as "age >= 65". Each is tested as it stands. Every other covariate is
    explored too, with p-values that allow for their number.

    Subgroups compare means. Give ``tau`` to compare that quantile instead or, for survival,
    ``time`` to compare the risk of the event by then.
    """
    if tau is not None and len(taus := read_taus(tau)) > 1:
        raise InputError("Subgroups are compared at one τ. Call who_benefits for each level.")
    level = None if tau is None else float(taus[0])
    return Effects(study, DEFAULT_RESAMPLES, seed, read_groupings(by), level, plain(time))


def entropy_learning(
    study: Study, method: str = "adjusted", *, n_boot: int | None = None, seed: int = 0
) -> RuleFit:
    """Learn a linear rule by entropy learning, with a regression table.

    "adjusted" weights each person by their doubly robust benefit and takes any outcome.
    "published" weights the arm received by the outcome, so its coefficients change when the
    outcome is shifted. In neither does a significant coefficient show that a covariate changes
    the benefit: read ``effect_modification`` for that.

    ``n_boot=0`` gives sandwich standard errors. The default is 1,000 resamples, or the sandwich
    beyond 100,000 rows, where the two agree.
    """
    if n_boot is None:
        n_boot = DEFAULT_RESAMPLES if len(study) <= MOST_ROWS_TO_BOOTSTRAP else 0
    return RuleFit(study, n_boot, seed, Settings(objective="entropy", method=method))


def quantile_otr(
    study: Study,
    tau: float = 0.5,
    *,
    method: str = "default",
    n_boot: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    form: str | None = "linear",
    depth: int | None = 2,
    min_leaf: int | None = None,
    budget: float | None = None,
    cost: Cost | None = 0.0,
    **unknown: Never,
) -> RuleFit:
    """Learn the rule with the best ``tau``-quantile of the outcome.

    ``tau`` refers to the outcome in its own units: for pain, 0.9 asks for the lowest 90th
    percentile. A verdict holds for a level chosen beforehand, not for the best of many tried.
    ``method`` is "default" or "published". The other options are:

    - ``form``: "linear" or "tree", with ``depth`` (1 or 2) and ``min_leaf`` people per leaf.
    - ``budget``: the largest share to give anything but the reference arm, at each stage.
    - ``cost``: in the outcome's units. One number is the cost of every arm but the reference, and a
      dictionary gives each label's. Values are then net of it.
    """
    shape = {"form": form, "depth": depth, "min_leaf": min_leaf, "budget": budget, "cost": cost}
    return RuleFit(study, n_boot, seed, _settings("quantile", method, tau, shape | unknown))


def mean_otr(
    study: Study,
    *,
    method: str = "default",
    n_boot: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    form: str | None = "linear",
    depth: int | None = 2,
    min_leaf: int | None = None,
    budget: float | None = None,
    cost: Cost | None = 0.0,
    **unknown: Never,
) -> RuleFit:
    """Learn the rule with the best mean outcome. The options are those of ``quantile_otr``."""
    shape = {"form": form, "depth": depth, "min_leaf": min_leaf, "budget": budget, "cost": cost}
    return RuleFit(study, n_boot, seed, _settings("mean", method, None, shape | unknown))


def _settings(objective: str, method: str, tau: float | None, shape: dict) -> Settings:
    for name in shape:
        require_choice("An option", name, ("form", "depth", "min_leaf", "budget", "cost"))
    given = {name: value for name, value in shape.items() if value is not None}
    return Settings(objective=objective, method=method, tau=tau, **given)


@repeatable
def quantile_ope(
    study: Study,
    policy: PolicySpec,
    tau: float | Sequence[float] = 0.5,
    *,
    estimator: str = "dr",
    n_boot: int = DEFAULT_RESAMPLES,
    seed: int = 0,
    trim: tuple[float, float] = (0.05, 0.95),
    same_people: bool | None = None,
) -> PolicyValue:
    """Estimate the outcome's quantiles if everyone followed ``policy``.

    A policy is one of these or, rules aside, a list with one for each stage:

    - Text: "B if age > 60; C if smoker; otherwise A", "all B", or "none" for the reference. With
      two arms, "all" or a bare condition says who is treated.
    - The same as a dictionary: ``{"age > 60": "B", "smoker": "C", "otherwise": "A"}``.
    - A Series of arms or, with two arms, of probabilities of treatment.
    - A DataFrame of probabilities, with a column for each arm's label.
    - A fitted rule. One that was learned on this data gets its held-out value.

    ``estimator`` is "dr" (doubly robust), "ipw" or "direct". ``n_boot`` sets the draws behind the
    bands, and ``trim`` the levels between which ``robust_mean`` averages.

    A saved rule cannot tell a cut or edited copy of its own data from new people, and gets no
    verdict until ``same_people`` says whether it was learned on any of these.
    """
    require_choice("estimator", estimator, ESTIMATORS)
    taus, ends = read_taus(tau), read_taus(trim)
    if len(ends) != 2 or ends[0] >= ends[1]:
        raise InputError(f"trim is {trim!r}. Give two levels in order, such as (0.05, 0.95).")
    if not isinstance(study, Study):
        raise InputError("The first argument must be a policylab.Study. Wrap the data in one.")
    require_choice("same_people", same_people, (True, False, None))
    resolved = resolve_policy(study, policy, same_people)
    span = float(ends[0]), float(ends[1])
    return PolicyValue(study, n_boot, seed, resolved, taus, estimator, span)


@repeatable
def predict_outcomes(
    study: Study, frame: pd.DataFrame, tau: Sequence[float] = (0.1, 0.5, 0.9), *, seed: int = 0
) -> pd.DataFrame:
    """Modelled outcome quantiles of new people under each arm of the last decision.

    Columns are indexed by arm and τ. Two arms are "control" and "treated", and more go by label.
    A yes/no outcome has its chance under "mean" instead.
    These are a model's predictions and carry no interval.
    """
    encoding = study.sample.stages[-1].history_encoding
    x = encoding.matrix(read_new_people(frame, encoding), len(frame))
    if not len(x):
        raise InputError("The table has no rows. Give at least one person to predict for.")
    nuisance = nuisance_of(study, seed)
    if study.sample.is_yes_no:
        names: list[Any] = ["mean"]
        values = nuisance.mean_for_new_people(x)
    else:
        names, grid = list(read_taus(tau).tolist()), nuisance.grid
        cdf = np.sort(nuisance.cdf_for_new_people(x), axis=1)
        shares = np.apply_along_axis(lambda f: np.interp(names, f, grid.share[grid.knots]), 1, cdf)
        values = grid.support[np.searchsorted(grid.share, shares).clip(1, len(grid.share) - 1)]
        values = np.where(values > nuisance.limit(), np.nan, values)
    arms = study.sample.arms[-1]
    keys = pd.Index(map(arms.key, range(len(arms))), dtype=object)
    columns = pd.MultiIndex.from_product([keys, names], names=["arm", "tau"])
    return pd.DataFrame(values.reshape(-1, len(frame)).T, index=frame.index, columns=columns)
