import ast
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

import policylab
from policylab.analysis import OpeOptions, Results, StagePolicy
from policylab.export.script import python_script
from tests.export.samples import FIXTURES, clinic, clinic_study, survival_study


def assert_reproduces(results, method):
    names = {}
    exec(python_script(results, method), names)
    for table in ("table", "value"):
        expected = getattr(getattr(results, method), table)
        pd.testing.assert_frame_equal(getattr(names[method], table), expected, rtol=1e-9)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("method", ["entropy", "otr", "ope"])
def test_the_script_of_a_simulated_two_stage_study_reproduces_it(method):
    assert_reproduces(policylab.load_analysis(FIXTURES / "simulated.json"), method)


def test_the_script_keeps_survival_trees_budgets_and_costs():
    study = survival_study()
    study.frame.to_csv("data.csv", index=False)
    shape = {"objective": "mean", "form": "tree", "depth": 1, "budget": 0.3, "cost": 0.5}
    assert_reproduces(policylab.analyse(study, otr=shape, ope={"tau": 0.2}, seed=4), "ope")


def test_the_script_reads_a_file_with_its_options_and_a_policy_from_a_column():
    frame = clinic().assign(plan=0.25)
    frame.to_csv("data.csv", index=False, sep=";", decimal=",", encoding="cp1252")
    results = policylab.analyse(clinic_study(frame, where="age > 25", missing_codes={"age": [-1]}))
    analysis = replace(
        results.analysis,
        source=replace(results.analysis.source, decimal=",", encoding="cp1252"),
        ope=OpeOptions(policy=(StagePolicy(kind="column", text="plan"),), estimator="ipw"),
    )
    assert_reproduces(Results(results.study, analysis), "ope")


def test_awkward_names_stay_text_and_only_public_names_are_used():
    name = "a'\"); print(1) #\\"
    frame = clinic().rename(columns={"age": name})
    study = clinic_study(frame, covariates=[name], rule_covariates=None)
    tree = ast.parse(python_script(policylab.analyse(study, name=f"{name}\n"), "entropy", "ope"))
    nodes = list(ast.walk(tree))
    assert {name, f"{name}\n"} <= {node.value for node in nodes if isinstance(node, ast.Constant)}
    used = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "policylab"
    }
    assert used and used <= set(policylab.__all__)


def test_importing_the_package_loads_no_page_or_plot_library():
    code = "import policylab, sys; print({'streamlit', 'plotly', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
    assert all(getattr(policylab, name) for name in policylab.__all__)
