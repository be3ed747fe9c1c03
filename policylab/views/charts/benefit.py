"""The effect along a covariate, predicted against observed effects, and a forest for a paper."""

from typing import Any

import numpy as np
import pandas as pd

from policylab.methods.who_benefits import Effects
from policylab.views.blocks import Chart, Forest
from policylab.views.charts import theme
from policylab.views.charts.curves import bands, line
from policylab.views.charts.intervals import dots
from policylab.views.contrasts import at_contrast, contrast_rows
from policylab.views.text.wording import Wording

ROW_HEIGHT = 22  # pixels
DRAWN_WIDTH = 34  # of the plot among a forest's columns, in characters


def _effect_axis(words: Wording) -> dict[str, Any]:
    return {"tickformat": ".1~%"} if words.is_risk else {}


def curve_chart(effects: Effects, index: int, arm: int, covariate: str) -> Chart:
    study, words, colour = effects.study, Wording(effects.study), theme.ARMS[arm].colour
    table = contrast_rows(effects.curve(covariate, index + 1), study, index, arm)
    overall = effects.variation.decisions[index].effects[arm - 1, study.sample.stages[index].rows]
    figure = theme.figure(
        [
            *bands([table], ("band_low", "band_high"), [colour]),
            line(table.index, table["estimate"], "Effect", colour, width=3),
        ],
        covariate,
        "Average effect",
        yaxis=_effect_axis(words),
        shapes=[theme.reference_line("y", 0), theme.reference_line("y", overall.mean(), "dot")],
        showlegend=False,
        hovermode="x unified",
    )
    note = (
        f"The effect on the {words.measure}, over the middle 95% of people. The 95% band holds for "
        f"the whole curve, and the dotted line is the overall effect. A {words.good_sign} effect "
        "is a benefit."
    )
    return Chart(f"The effect along {covariate}{at_contrast(study, index, arm)}", figure, note)


def predicted_chart(effects: Effects, index: int, arm: int) -> Chart:
    study, words, look = effects.study, Wording(effects.study), theme.ARMS[arm]
    table = contrast_rows(effects.calibration, study, index, arm).dropna(subset="estimate")
    ends = [table["predicted"].min(), table["predicted"].max()]
    margins = (table["ci_high"] - table["estimate"]).to_numpy()
    points = line(table["predicted"], table["estimate"], "Observed", look.colour) | {
        "mode": "markers",
        "marker": look.marker(10),
        "error_y": {"array": margins, "color": look.colour, "width": 0, "thickness": 2.5},
    }
    figure = theme.figure(
        [line(ends, ends, "Perfect", theme.NEUTRAL, dash="dot", width=1), points],
        "Predicted effect",
        "Observed effect",
        xaxis=_effect_axis(words),
        yaxis=_effect_axis(words),
        showlegend=False,
    )
    note = (
        "People in quarters by the effect predicted for them, by models that had not seen them. "
        "Bars are 95% intervals. Points along the dotted line mean that the predictions hold up, "
        "and level points that they do not."
    )
    return Chart(f"Predicted against observed{at_contrast(study, index, arm)}", figure, note)


def forest_chart(forest: Forest) -> Chart:
    """The same rows as one figure, which can be saved as an image."""
    shown = forest.shown.reset_index(names="")
    widths = [max(map(len, [*own, *name.split(", ")])) + 3 for name, own in shown.items()]
    widths.insert(place := forest.drawn_at + 1, DRAWN_WIDTH)
    edges = np.cumsum(widths) / sum(widths)
    traces = [_text_column(shown.iloc[:, 0], 0, "right", forest)]
    for (_, column), edge in zip(list(shown.items())[1:], np.delete(edges, place)[1:], strict=True):
        traces.append(_text_column(column, edge, "left", forest))
    limits = min(forest.ticks), max(forest.ticks)
    traces += dots(
        forest.intervals.clip(*limits), [theme.Look(forest.colour, "square")] * len(shown)
    )
    left, right = forest.sides
    sides = "   ".join(filter(None, [left and f"← {left}", right and f"{right} →"]))
    marks = [theme.reference_line("x", 0), theme.reference_line("x", forest.overall, "dot")]
    figure = theme.figure(
        traces,
        sides,
        height=ROW_HEIGHT * (len(shown) + 2) + 90,
        xaxis={
            "domain": [edges[place - 1] + 0.03, edges[place] - 0.01],
            "range": np.add(limits, np.ptp(limits) * np.array([-0.03, 0.03])),
            "tickvals": list(forest.ticks),
            "ticktext": list(forest.ticks.values()),
            "showgrid": False,
        },
        xaxis2={"range": [0, 1], "visible": False, "overlaying": "free", "domain": [0, 1]},
        yaxis={"range": [len(shown) - 0.5, -2.5], "visible": False},
        shapes=marks[: 1 if np.isnan(forest.overall) else 2],
    )
    return Chart(forest.title, figure, "Save it as an image with the camera at its top right.")


def _text_column(column: pd.Series, at: float, side: str, forest: Forest) -> dict[str, Any]:
    """Its heading and cells, to one ``side`` of a place across the figure."""
    texts = [theme.plot_text(cell) for cell in column]
    if side == "right":
        pairs = zip(texts, forest.is_heading, strict=True)
        texts = [f"<b>{text}</b>" if is_bold else f"\N{EM SPACE}{text}" for text, is_bold in pairs]
    heading = theme.plot_text(column.name).replace(", ", ",<br>")
    return {
        "type": "scatter",
        "mode": "text",
        "xaxis": "x2",
        "x": [at] * (len(texts) + 1),
        "y": [-1.5, *range(len(texts))],
        "text": [f"<b>{heading}</b>", *texts],
        "textposition": f"middle {side}",
        "hoverinfo": "skip",
        "showlegend": False,
    }
