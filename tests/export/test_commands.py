import io
import os
import shutil
import subprocess
import sys

import pandas as pd
import pytest

import policylab
from policylab.cli.dashboard import streamlit_arguments
from tests.export.samples import FIXTURES, clinic, clinic_study, command

PEOPLE = (
    "id;note;site;age;empty;recommendation\n"
    "007;n/a;Ulm;25,50;;mine\n"
    "008;=1+1;köln;75;;mine\n"
    "009;[bold]x;Mars;99;;mine\n"
    "010; ;Bonn;NA;;mine\n"
)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, frame):
    shutil.copytree(FIXTURES, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    frame.to_csv("clinic.csv", index=False)
    (tmp_path / "new.csv").write_text(PEOPLE, encoding="utf-8")


def test_score_keeps_the_files_own_columns_and_flags_rows(capsys):
    assert command("score rule.json new.csv") == 0
    out, err = capsys.readouterr()
    table = pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)
    assert table["id"].tolist() == ["007", "008", "009", "010"]
    assert table["age"].tolist() == ["25,50", "75", "99", "NA"]
    assert table["note"].tolist()[:3] == ["n/a", "'=1+1", "[bold]x"]
    assert set(table["recommendation"]) == {"mine"} and "empty" in table
    assert table["new_recommendation"].tolist()[:3] == ["placebo", "drug", "drug"]
    _, known, strange, missing = table["new_flags"]
    assert not known and "new label" in strange and "outside the range" in strange
    assert "age is missing" in missing
    assert err.startswith("The evidence supports this rule")


def test_score_takes_headers_in_another_case_and_a_column_left_empty(capsys, tmp_path):
    (tmp_path / "new.csv").write_text("AGE,site\n25,\n75,\n")
    assert command("score rule.json new.csv") == 0
    out, err = capsys.readouterr()
    table = pd.read_csv(io.StringIO(out))
    assert table[["AGE", "recommendation"]].values.tolist() == [[25, "placebo"], [75, "drug"]]
    assert table["flags"].str.startswith("site is missing").all()
    assert "Took the column 'AGE' as 'age'" in err


def test_scoring_with_an_unsupported_rule_says_so_first_and_on_every_row(capsys):
    policylab.mean_otr(clinic_study(clinic(effect=0))).rule.save("weak.json")
    assert command("score weak.json clinic.csv -o scored.csv") == 0
    assert capsys.readouterr().err.startswith("Do not take this rule as advice")
    assert pd.read_csv("scored.csv")["evidence"].str.startswith("not advice").all()


def test_score_takes_a_later_stage(capsys):
    results = policylab.load_analysis("simulated.json")
    results.mean.rule.save("two.json")
    results.study.frame.to_csv("two.csv", index=False)
    assert command("score two.json two.csv --stage 2 -o scored.csv") == 0
    expected = results.mean.rule.recommend(results.study.frame, stage=2)
    assert pd.read_csv("scored.csv")["recommendation"].equals(expected)
    assert "At stage 2 of 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("score rule.json new.csv -o ./new.csv", "is an input"),
        ("score rule.json new.csv -o rule.json", "is an input"),
        ("score rule.json new.csv -o nowhere/out.csv", "does not exist"),
        ("score rule.json new.csv -o .", "not an ordinary file"),
        ("score rule.json new.csv --stage 2 -o out.csv", "stage is 2"),
        ("score analysis.json new.csv", "is a saved analysis"),
        ("score new.csv rule.json", "not valid JSON"),
        ("score [red]gone.json new.csv", "'[red]gone.json' cannot be opened"),
        ("run analysis.json clinic.csv --report clinic.csv", "is an input"),
        ("run analysis.json --report out.html", "Give its data file too"),
        ("run analysis.json new.csv --report out.html", "--other-data"),
        ("run analysis.json new.csv --other-data", "no column 'score'"),
    ],
)
def test_bad_input_exits_with_2_and_changes_no_file(line, message, capsys, tmp_path):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert command(line) == 2
    out, err = capsys.readouterr()
    assert message in err and not out
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_link_to_an_input_is_not_overwritten(tmp_path):
    (tmp_path / "alias.csv").symlink_to("new.csv")
    assert command("score rule.json new.csv -o alias.csv") == 2


def test_run_reports_a_refusal_but_still_writes_the_rest(capsys, tmp_path):
    saved = tmp_path / "analysis.json"
    saved.write_text(saved.read_text().replace("age > 50", "height > 50"))
    assert command("run analysis.json clinic.csv --report report.html") == 2
    out, err = capsys.readouterr()
    assert "height" in out and "'Policy evaluation'" in err
    assert (tmp_path / "report.html").exists()


def test_run_works_where_only_ascii_can_be_printed():
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    arguments = [sys.executable, "-m", "policylab", "run", "analysis.json", "clinic.csv"]
    out = subprocess.check_output(arguments, env=os.environ | ascii_only).decode("ascii")
    assert "tau = 0.25" in out and "K\\xf6ln" in out


def test_the_dashboard_is_for_this_machine_unless_a_host_is_given():
    assert streamlit_arguments(None, None, True)[2:] == ["--server.address=127.0.0.1"]
    shared = streamlit_arguments("lab.example", 80, False)
    assert {"--server.address=lab.example", "--server.allowedHosts=lab.example"} <= set(shared)
