"""An analysis as a file, and reopening it with its data."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from policylab.analysis import (
    Analysis,
    BenefitOptions,
    EntropyOptions,
    OpeOptions,
    OtrOptions,
    Results,
    Source,
    StagePolicy,
)
from policylab.base.errors import InputError, require_choice
from policylab.base.writing import write_whole
from policylab.export.script import read_options
from policylab.files.examples import load_example
from policylab.files.tables import read_table
from policylab.saved.documents import Document, File
from policylab.study.digests import as_first_read, data_digest
from policylab.study.study import Study
from policylab.study.written_policies import policy_text

ANALYSIS_FILE = Document("policylab analysis", Analysis)
OWN_RULES = ("entropy", "otr", "mean")


class OtherData(InputError):
    """The data is not what the analysis was saved with."""


def analyse(
    study: Study,
    *,
    benefit: Mapping[str, Any] | None = None,
    entropy: Mapping[str, Any] | None = None,
    otr: Mapping[str, Any] | None = None,
    ope: Mapping[str, Any] | None = None,
    seed: int = 0,
    name: str = "data.csv",
) -> Results:
    """Who benefits and all three methods on one study, to save or report. Each runs when read.

    ``benefit``, ``entropy``, ``otr`` and ``ope`` hold their options, as in ``otr={"tau": 0.25}``.
    The ``policy`` of ``ope`` is "otr", "entropy" or "mean" for one of the analysis's own rules, or
    else a written policy, or a list of those by stage. ``name`` is the data's file.
    """
    if not isinstance(study, Study):
        raise InputError("The first argument must be a policylab.Study. Wrap the data in one.")
    evaluation = _options(OpeOptions, ope)
    if not isinstance(policy := evaluation.policy, str) or policy not in OWN_RULES:
        texts = policy if isinstance(policy, list | tuple) else [policy] * len(study.roles.stages)
        evaluation = replace(evaluation, policy=tuple(map(_stage_policy, texts)))
    analysis = Analysis(
        source=Source(label=name, digest=data_digest(study.frame)),
        roles=study.roles,
        benefit=_options(BenefitOptions, benefit),
        entropy=_options(EntropyOptions, entropy),
        otr=_options(OtrOptions, otr),
        ope=evaluation,
        seed=seed,
    )
    return Results(study, analysis)


def _options(record: type, given: Mapping[str, Any] | None) -> Any:
    for name in given or {}:
        require_choice("An option", name, [item.name for item in fields(record)])
    return record(**(given or {}))


def _stage_policy(text: Any) -> StagePolicy:
    if isinstance(text, Mapping):
        text = policy_text(text)
    if not isinstance(text, str):
        raise InputError("An analysis takes its policy as text. Give other kinds to quantile_ope.")
    return StagePolicy(text=text)


def analysis_bytes(analysis: Analysis) -> bytes:
    analysis.roles.require_named_models()
    return ANALYSIS_FILE.dump(analysis)


def save_analysis(results: Results, path: str | Path) -> None:
    """Write the roles, options, seed and a digest of the data as JSON, without the data itself."""
    write_whole(path, analysis_bytes(results.analysis))


def load_analysis(
    file: File, data: File | pd.DataFrame | None = None, *, other_data: bool = False
) -> Results:
    """Reopen a saved analysis. Simulated and example data need no ``data``.

    Data that differs from what the analysis was saved with is refused, unless ``other_data``.
    """
    return reopen(ANALYSIS_FILE.load(file), data, other_data)


def reopen(analysis: Analysis, data: File | pd.DataFrame | None, other_data: bool) -> Results:
    source = analysis.source
    frame = _frame(source, data)
    digest = data_digest(frame)
    # The recipe identifies a simulation: its last digits vary with the version of SciPy.
    is_recipe = data is None and source.simulation is not None
    if is_recipe or digest == source.digest or data_digest(as_first_read(frame)) == source.digest:
        source = replace(source, digest=digest)
    else:
        if not other_data:
            raise OtherData(
                f"This data is not the data that the analysis was saved with ('{source.label}'): "
                "at least one cell, row or column differs, so the numbers may too. Use the "
                "original, or allow other data (--other-data, or other_data=True in Python)."
            )
        path = data if isinstance(data, str | Path) else getattr(data, "name", None)
        label = "other data" if isinstance(data, pd.DataFrame) or not path else Path(path).name
        # A simulation's truth and an example's name belong to the data that was replaced.
        source = replace(source, label=label, digest=digest, example=None, simulation=None)
    return Results(Study.from_roles(frame, analysis.roles), replace(analysis, source=source))


def _frame(source: Source, data: File | pd.DataFrame | None) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if data is not None:
        return read_table(data, **read_options(source))
    if source.simulation:
        return source.simulation.dialled.sample(source.simulation.n, source.simulation.seed)
    if source.example:
        return load_example(source.example)
    raise InputError(f"A saved analysis holds no data. Give its data file too: '{source.label}'.")
