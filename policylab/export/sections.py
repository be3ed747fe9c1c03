"""What a report says, section by section, before it is given a format."""

import platform
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib.metadata import version

import pandas as pd

from policylab.analysis import Results
from policylab.export.script import python_script
from policylab.views.blocks import (
    Block,
    Chart,
    Code,
    Folded,
    Heading,
    OneAtATime,
    SideBySide,
    Table,
    Text,
)
from policylab.views.data import baseline_table, row_flow
from policylab.views.overview import METHOD_VIEWS, comparison_view, question_view
from policylab.views.refusals import until_refused
from policylab.views.sections.arm_outcomes import outcome_table
from policylab.views.sections.paths import paths_section
from policylab.views.text.methods import methods_view
from policylab.views.text.wording import at_stage

View = Callable[[Results], Iterable[Block]]
LIBRARIES = ("policylab", "numpy", "scipy", "pandas", "scikit-learn", "plotly")
ROWS_SHOWN = 10


def people_view(results: Results) -> Iterator[Block]:
    yield row_flow(results.study)
    yield baseline_table(results.study)
    yield from paths_section(results.study)
    yield outcome_table(results.study)


def record_view(results: Results) -> Iterator[Block]:
    analysis = results.analysis
    settings = {"Data": analysis.source.label, "Data digest": analysis.source.digest}
    settings["Seed"] = str(analysis.seed)
    for title, options in (
        ("Who benefits", analysis.benefit),
        ("Entropy learning", analysis.entropy),
        ("Quantile OTR", analysis.otr),
        ("Quantile OPE", analysis.ope),
    ):
        given = {name: value for name, value in vars(options).items() if value not in (None, ())}
        if not isinstance(given.get("policy", ""), str):
            given["policy"] = " then ".join(part.text for part in given["policy"])
        listed = (f"{name} = {value}" for name, value in given.items())
        settings[title] = ", ".join(listed) or "the defaults"
    versions = [f"{name} {version(name)}" for name in LIBRARIES]
    settings["Versions"] = ", ".join([*versions, f"Python {platform.python_version()}"])
    table = pd.Series(settings, name="Value").rename_axis("Setting").to_frame()
    yield Table("Settings and versions", table, table)
    script = python_script(results, "benefit", "entropy", "otr", "ope")
    yield Text("This script states every column's role, and reproduces each method's numbers.")
    yield Code(script)


def rows_view(results: Results) -> Iterator[Block]:
    study = results.study
    rows = study.analysed[list(study.roles.columns)]
    columns = [rows]
    for name, fit in (("Entropy learning", results.entropy), ("Optimal rule", results.otr)):
        for number, stage in enumerate(study.sample.stages, start=1):
            title = name + at_stage(study, number - 1)
            columns.append(fit.rule.recommend(rows, number).where(stage.decided).rename(title))
    table = pd.concat(columns, axis="columns").set_axis(pd.Index(study.rows + 1, name="Data row"))
    shown = table.iloc[:ROWS_SHOWN, len(rows.columns) :].astype(object).fillna("–")
    note = f"The first {len(shown)} of {len(table):,} rows. The CSV holds all, with their values."
    yield Table("Each person's recommendation", shown, table, note)


RESULTS: dict[str, View] = {
    "Question and answers": question_view,
    "People studied": people_view,
    **METHOD_VIEWS,
    "The methods compared": comparison_view,
}


def report_sections(person_level: bool) -> dict[str, View]:
    rows = {"Individual rows": rows_view} if person_level else {}
    return RESULTS | rows | {"Methods": methods_view, "Reproducing this report": record_view}


def unfolded(build: Callable[[], Iterable[Block]], person_level: bool) -> Iterator[Block]:
    """A view's blocks in one column with every fold opened, and without people unless asked."""
    for block in until_refused(build):
        match block:
            case Folded(title, inner):
                yield Heading(title)
                yield from unfolded(inner, person_level)
            case SideBySide(blocks):
                yield from unfolded(partial(iter, blocks), person_level)
            case OneAtATime():
                yield from unfolded(block.in_turn, person_level)
            case Chart(title=title, person_level=True) if not person_level:
                yield Text(f"“{title}” is left out, because it draws individual people.", "note")
            case _:
                yield block
