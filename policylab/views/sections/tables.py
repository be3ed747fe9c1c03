"""A rule's tables of terms, and the columns that every table of estimates has."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from policylab.methods.rule_fit import RuleFit
from policylab.study.arms import REFERENCE
from policylab.views.blocks import Table
from policylab.views.contrasts import at_contrast, contrast_rows
from policylab.views.text import numbers
from policylab.views.text.readings import benefit_name, marked_meaning, term_readings
from policylab.views.text.wording import Wording

INTERVAL = "95% interval"


def estimate_columns(
    table: pd.DataFrame, words: Wording, heading: str, changes: bool | Sequence[bool] = False
) -> pd.DataFrame:
    """Each row's estimate and interval as text. ``changes`` says which rows are differences."""
    flags = [changes] * len(table) if isinstance(changes, bool) else changes
    cells = [
        (words.number(row, change), words.interval(row, change))
        for (_, row), change in zip(table.iterrows(), flags, strict=True)
    ]
    return pd.DataFrame(cells, index=table.index, columns=[heading, INTERVAL])


def rule_table(fit: RuleFit, index: int, arm: int) -> Table:
    """A linear rule's coefficients, with the test of effect modification beside each."""
    table, test = (
        contrast_rows(fit.table, fit.study, index, arm),
        modification_table(fit, index, arm),
    )
    rows = [row for _, row in table.iterrows()]
    columns = {
        "Coefficient": [numbers.rounded(row["estimate"], row["std_error"]) for row in rows],
        "Std. error": [numbers.rounded(error, error) for error in table["std_error"]],
        INTERVAL: [numbers.interval(row) for row in rows],
    }
    if "p_value" in table:
        columns["p-value"] = [numbers.p_value(p) for p in table["p_value"]]
    arms = fit.study.sample.arms[index]
    towards = arms.name(arm)
    if not arms.is_pair:
        towards += f" rather than {arms.name(REFERENCE)}"
    note = (
        f"A positive coefficient pushes the rule towards {towards}; even a significant one does "
        f"not show that the term changes the benefit. {test.note}"
    )
    if not arms.is_pair and not fit.shares[index].iloc[arm]:
        note = f"The rule picks {arms.name(arm)} for nobody in this study. {note}"
    return Table(
        f"The rule's coefficients{at_contrast(fit.study, index, arm)}",
        pd.concat([pd.DataFrame(columns, index=table.index), test.shown], axis=1),
        table.join(test.data.add_prefix("effect_modification_")),
        note,
        test.highlight,
        [
            ("In the rule", len(columns)),
            (f"Does it change the {benefit_name(fit)}, other things equal?", test.shown.shape[1]),
        ],
    )


def modification_table(fit: RuleFit, index: int, arm: int) -> Table:
    table = contrast_rows(fit.effect_modification, fit.study, index, arm)
    words = Wording.of(fit).on_average
    shown = estimate_columns(table, words, "Change in effect", changes=True)
    shown["Holm p"] = ["", *map(numbers.p_value, table["p_adjusted"].iloc[1:])]
    labels = [reading.label for reading in term_readings(fit, index, arm).values()]
    if fit.verdict.kind == "withheld":
        labels = ["No verdict"] * len(labels)
    shown["Reading"] = ["The average effect", *labels]
    marked = contrast_rows(fit.highlighted, fit.study, index, arm).tolist()
    tested = "every term" if fit.study.sample.arms[index].is_pair else "every term for every arm"
    note = (
        f"{effect_note(fit, index, arm)} “Change in effect” is per unit of the term, with the "
        f"others held equal. Holm p allows for testing {tested} at once. “No evidence” does not "
        "mean that a term does not matter."
    )
    if any(marked):
        note += f" Shaded terms {marked_meaning(fit)}."
    title = f"What changes the {benefit_name(fit)}{at_contrast(fit.study, index, arm)}"
    return Table(title, shown, table, note, marked)


def table_rows(table: Table, places: Sequence[int], title: str) -> Table:
    """Some of a table's rows to show. Its download keeps them all."""
    marks = [table.highlight[place] for place in places]
    return replace(table, title=title, shown=table.shown.iloc[list(places)], highlight=marks)


def effect_note(fit: RuleFit, index: int, arm: int | None = None) -> str:
    """What an effect is: that of ``arm`` or, by default, of the arm that each row names."""
    arms, words = fit.study.sample.arms[index], Wording.of(fit).on_average
    measured = arms.name(arm or 1) if arm or arms.is_pair else "the arm named"
    kind = " (the risk difference)" if words.is_risk else ""
    note = (
        f"The effect is the {words.measure} on {measured} minus that on "
        f"{arms.name(REFERENCE)}{kind}, so a {words.good_sign} effect is a benefit."
    )
    if index + 1 < len(fit.study.sample.stages):
        note += " Later decisions follow the rule."
    return note
