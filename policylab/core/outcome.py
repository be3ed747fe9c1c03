"""Reading the outcome: a number, a yes or no, or a survival time."""

import numpy as np
import pandas as pd

from policylab.core.arrays import Array
from policylab.core.columns import cells, holds_numbers, label_key, read_labels, read_numbers
from policylab.core.errors import InputError, listing
from policylab.core.roles import Label, Roles

# Follow-up ends where an arm's chance of still being observed falls below this.
LEAST_FOLLOWED = 0.2


def read_outcome(frame: pd.DataFrame, roles: Roles) -> tuple[Array, Label | None]:
    """The outcome column as numbers and, for two labels, the one that counts as 1."""
    name = roles.outcome
    column, missing = frame[name], roles.missing_codes.get(name, ())
    if roles.good_outcome is None and (column.dtype.kind in "mM" or holds_numbers(column)):
        return read_numbers(column, missing), None
    codes, labels = read_labels(column, missing)
    if len(labels) != 2:
        raise InputError(
            f"The outcome '{name}' has the labels {listing(labels)}. An outcome must be a number "
            "or have exactly two labels. Recode it, or mark the other labels as missing."
        )
    keys = [label_key(label) for label in labels]
    if roles.good_outcome is None or label_key(roles.good_outcome) not in keys:
        raise InputError(
            f"The outcome '{name}' is either {listing(labels[:1])} or {listing(labels[1:])}. "
            "Say which of the two is good (good_outcome)."
        )
    good = keys.index(label_key(roles.good_outcome))
    counted = good if roles.higher_is_better else 1 - good
    return np.where(codes < 0, np.nan, codes == counted), labels[counted]


def add_rewards(
    frame: pd.DataFrame, roles: Roles, outcome: Array, decided: list[Array]
) -> tuple[Array, Array]:
    """The outcome plus all rewards, and what each person had earned before each stage.

    Someone who had no decision and has no reward earns nothing there.
    """
    parts = {roles.outcome: outcome}
    earned = [np.zeros(len(frame))]
    for stage, had_decision in zip(roles.stages, decided, strict=True):
        if (name := stage.reward) is not None:
            reward = read_numbers(frame[name], roles.missing_codes.get(name, ()))
            parts[name] = np.where(np.isnan(reward) & ~had_decision, 0.0, reward)
        earned.append(sum((v for key, v in parts.items() if key != roles.outcome), earned[0]))
    return parts[roles.outcome] + earned[-1], np.nan_to_num(earned)


def read_survival(
    frame: pd.DataFrame, roles: Roles, time: Array, treated: Array
) -> tuple[Array, Array, float]:
    """Times cut off at the horizon, who was censored before it, and the horizon."""
    name = str(roles.event)
    codes, labels = read_labels(frame[name], roles.missing_codes.get(name, ()))
    keys = [label_key(label) for label in labels]
    wanted = label_key(1 if roles.event_value is None else roles.event_value)
    unclear = roles.event_value is None and not set(keys) <= {"0", "1"}
    if unclear or wanted not in keys or len(keys) > 2:
        raise InputError(
            f"The event column '{name}' has the values {listing(labels)}. It needs one value for "
            "an event and one for a censored time. Say which means an event (event_value)."
        )
    if (negative := time < 0).any():
        raise InputError(
            f"The time '{roles.outcome}' is negative in {cells(frame[roles.outcome], negative)}. "
            "Correct those cells, or mark the value as missing."
        )
    time = np.where(codes < 0, np.nan, time)
    seen = ~np.isnan(time)
    censored = seen & (codes != keys.index(wanted))
    longest = min(_follow_up(time[arm], censored[arm]) for arm in (seen & treated, seen & ~treated))
    if roles.horizon is not None and not 0 < roles.horizon <= longest:
        raise InputError(
            f"The horizon is {roles.horizon:g}, but enough people in both arms are followed only "
            f"up to {longest:g}. Choose a horizon above 0 and no later than that."
        )
    horizon = longest if roles.horizon is None else float(roles.horizon)
    # A hair past the horizon keeps survivors apart from events on that very day.
    survived = (time > horizon) | (censored & (time == horizon))
    return np.where(survived, horizon * (1 + 1e-9), time), censored & ~survived, horizon


def _follow_up(time: Array, censored: Array) -> float:
    """The time at which the Kaplan-Meier curve of censoring falls below ``LEAST_FOLLOWED``."""
    order = np.lexsort((censored, time))
    followed = np.cumprod(1 - censored[order] / np.arange(len(time), 0, -1))
    return float(time[order][followed < LEAST_FOLLOWED].min(initial=np.inf))
