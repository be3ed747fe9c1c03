"""Curves with bands: outcome quantiles, survival, and the gain against the share treated."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from policylab.base.arrays import Array, repeatable
from policylab.lab.truth import KnownPolicy, population
from policylab.methods.evaluate.rivals import Candidate, Rival
from policylab.methods.rule_fit import RuleFit
from policylab.simulation.design import Design
from policylab.stats.resampling import DEFAULT_RESAMPLES
from policylab.study.arms import REFERENCE
from policylab.views.blocks import Chart
from policylab.views.charts import theme
from policylab.views.charts.intervals import value_chart
from policylab.views.text.rivals import best_first
from policylab.views.text.wording import AnyResult, Wording, capitalised

TAIL = 0.05  # beyond this, the usual values would leave τ off the picture
TAIL_STEPS = np.linspace(0.5, 4, 15)
MOST_ARMS_DRAWN = 4  # besides the reference


@dataclass(frozen=True)
class Truth:
    """A simulation's design, and the policy in hand if the design can run it."""

    design: Design
    policy: KnownPolicy | None

    def quantiles(self, candidate: Candidate, taus: Array) -> Array | None:
        policy = candidate if isinstance(candidate, Rival) else self.policy
        return None if policy is None else population(self.design, policy).quantiles(taus)


def outcome_chart(result: AnyResult, truth: Truth | None = None) -> Chart:
    """The outcome under the policy and under one arm for everyone, drawn as suits its kind."""
    sample = result.study.sample
    if sample.is_yes_no:
        return value_chart(result)
    if sample.censored is not None:
        return _survival_chart(result)
    return _quantile_chart(result, truth)


def tail_taus(tau: float) -> Array | None:
    """Values around a τ that lies far out in a tail, or None for an ordinary one."""
    if TAIL <= tau <= 1 - TAIL:
        return None
    return tau * TAIL_STEPS if tau < TAIL else 1 - (1 - tau) * TAIL_STEPS[::-1]


def line(x: Any, y: Any, name: str, colour: str, **style: Any) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "lines",
        "x": np.asarray(x),
        "y": np.asarray(y),
        "name": theme.short_text(name, 44),
        "line": {"color": colour, "width": 2, **style},
        "hovertemplate": "%{y:.4~g}",
    }


def bands(
    curves: Sequence[pd.DataFrame], ends: tuple[str, str], colours: Sequence[str]
) -> list[dict[str, Any]]:
    """A band with no end is drawn as far as any other goes."""
    values = pd.concat(curves)[["estimate", *ends]].to_numpy()
    finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
    traces = []
    for table, colour in zip(curves, colours, strict=True):
        low, high = (table[end].clip(finite.min(), finite.max()).dropna() for end in ends)
        outline = pd.concat([low, high[::-1]])
        fill = {"fill": "toself", "fillcolor": theme.faded(colour), "mode": "none"}
        place = {"x": outline.index.to_numpy(), "y": outline.to_numpy()}
        traces.append({"type": "scatter", "hoverinfo": "skip", "showlegend": False} | fill | place)
    return traces


@dataclass(frozen=True)
class _Drawn:
    """The policies that get a curve, the three that get a band too, and a note on the others."""

    policies: list[Candidate]
    banded: list[Candidate]
    note: str

    @classmethod
    def of(cls, result: AnyResult) -> "_Drawn":
        standing, every = result.standing, result.comparison.drawn
        arms = [each for each in every if isinstance(each, Rival) and not each.is_reference]
        ranked = best_first(standing, arms)
        policies = [each for each in every if each not in ranked[MOST_ARMS_DRAWN:]]
        note = ""
        if len(arms) > 1:
            note = " Of the arms, only the reference and the leading other one have a band."
        if len(policies) < len(every):
            note += f" The leading {MOST_ARMS_DRAWN} of {len(arms)} other arms are drawn."
        return cls(policies, [standing.in_hand, ranked[0], standing.reference], note)


def _policy_curves(
    result: AnyResult, table: pd.DataFrame, drawn: _Drawn, ends: tuple[str, str]
) -> list[dict[str, Any]]:
    words = Wording.of(result)
    curves = {policy: table.loc[result.comparison.name(policy)] for policy in drawn.policies}
    colours = [theme.policy_look(policy).colour for policy in drawn.banded]
    traces = bands([curves[policy] for policy in drawn.banded], ends, colours)
    for policy, curve in curves.items():
        look = theme.policy_look(policy)
        # Dashes keep both in sight where the policy coincides with another.
        style = {"dash": look.dash, "width": 2 if isinstance(policy, Rival) else 3.5}
        traces.append(
            line(curve.index, curve["estimate"], words.label(policy), look.colour, **style)
        )
    return traces


def _quantile_chart(result: AnyResult, truth: Truth | None) -> Chart:
    words, drawn = Wording.of(result), _Drawn.of(result)
    tau = words.tau
    if tau is None or (tail := tail_taus(tau)) is None:
        table = result.curves
    else:
        table = repeatable(result.comparison.curves)(result.n_boot or DEFAULT_RESAMPLES, tail)
    traces = _policy_curves(result, table, drawn, ("band_low", "band_high"))
    note = f"At each τ, the value of {words.outcome} that this share of people fall at or below."
    if table["band_low"].notna().any():
        note += " Each 95% band holds for its whole curve."
    note += drawn.note
    if truth is not None and not words.cost:
        taus = table.index.unique("tau").to_numpy()
        for policy in drawn.banded:
            if (values := truth.quantiles(policy, taus)) is not None:
                marker = theme.policy_look(policy).marker(6) | {"symbol": "circle-open"}
                rings = line(taus, values, "Truth", theme.NEUTRAL)
                traces.append(rings | {"mode": "markers", "marker": marker, "showlegend": False})
        note += " Rings mark the truth, which is known because the data is simulated."
    marks = [] if tau is None else [theme.reference_line("x", tau, "dot")]
    height = theme.height_with_legend(len(drawn.policies))
    figure = theme.figure(
        traces, "Quantile level τ", words.outcome, height, shapes=marks, hovermode="x unified"
    )
    return Chart("Outcome quantiles under each policy", figure, note)


def _survival_chart(result: AnyResult) -> Chart:
    words, drawn = Wording.of(result), _Drawn.of(result)
    figure = theme.figure(
        _policy_curves(result, result.survival, drawn, ("ci_low", "ci_high")),
        words.outcome,
        "Share without the event",
        theme.height_with_legend(len(drawn.policies)),
        yaxis={"tickformat": ".0%"},
        shapes=[] if words.tau is None else [theme.reference_line("y", 1 - words.tau, "dot")],
        hovermode="x unified",
    )
    note = "Bands are 95% intervals at each time. " + (
        "The restricted mean is the area under a curve."
        if words.tau is None
        else "The quantile is the time at which a curve crosses the dotted line."
    )
    return Chart("Survival under each policy", figure, note + drawn.note)


def qini_chart(fit: RuleFit) -> Chart:
    words = Wording.of(fit)
    table = fit.qini.reindex([0.0, *fit.qini.index], fill_value=0.0)
    traces = [
        *bands([table], ("band_low", "band_high"), [theme.RULE]),
        line(table.index, table["estimate"], "In order of priority", theme.RULE, width=3),
        line(table.index, table["random"], "At random", theme.NEUTRAL, dash="dash"),
    ]
    marks = [theme.reference_line("y", 0)]
    if words.budget is not None:
        marks.append(theme.reference_line("x", words.budget, "dot"))
    figure = theme.figure(
        traces,
        "Share treated",
        "Change from treating nobody",
        xaxis={"tickformat": ".0%"},
        yaxis={"tickformat": ".1~%"} if words.is_risk else {},
        shapes=marks,
        hovermode="x unified",
    )
    better = "above" if fit.study.sample.higher_is_better else "below"
    note = (
        "The Qini curve: held-out people are treated in order of a linear prediction of their "
        f"benefit. Where the 95% band, which holds for the whole curve, lies {better} the dashed "
        "line, choosing does better than a lottery."
    )
    if not (arms := fit.study.sample.arms[0]).is_pair:
        note += (
            " Each person treated gets the arm predicted to suit them best, and the rest get "
            f"{arms.name(REFERENCE)}. The lottery hands out the same mix of arms."
        )
    return Chart(f"{capitalised(words.measure)}, by the share treated", figure, note)
