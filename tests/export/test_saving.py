import gc
import json
import os
import pickle
import stat
import weakref
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB

import policylab
from policylab import InputError
from policylab.base.writing import write_whole
from policylab.export.analyses import analysis_bytes
from policylab.rules.saving import rule_bytes
from policylab.saved import format2, upgrades
from policylab.saved.documents import _checksum
from tests.export.samples import FIXTURES, clinic, clinic_study, survival_study, two_stage_study
from tests.studies import arms_study, many_arms, true_effects

FITS = {
    "entropy": lambda: policylab.entropy_learning(clinic_study(clinic()), n_boot=50),
    "tree": lambda: policylab.mean_otr(clinic_study(clinic()), form="tree"),
    "budget": lambda: policylab.quantile_otr(clinic_study(clinic()), 0.3, budget=0.2, cost=1),
    "survival": lambda: policylab.quantile_otr(survival_study(), 0.25, seed=5),
    "four arms": lambda: policylab.quantile_otr(
        arms_study(many_arms(arms=4), arms=["usual", "old", ["young", "poor"]]), cost={"old": 0.5}
    ),
    "three-arm tree": lambda: policylab.mean_otr(
        arms_study(many_arms(), propensity=[1 / 3] * 3), form="tree", budget=0.4
    ),
    "two stages": lambda: policylab.mean_otr(two_stage_study()),
}


@pytest.mark.parametrize("kind", FITS)
def test_a_reopened_rule_is_the_same_rule_with_the_same_held_out_value(kind, tmp_path):
    fit = FITS[kind]()
    fit.rule.save(tmp_path / "rule.json")
    again, study = policylab.load_rule(tmp_path / "rule.json"), fit.study
    assert again == fit.rule
    assert again.evidence() == fit.rule.evidence()
    for stage in range(1, len(again.stages) + 1):
        expected = fit.rule.assess(study.frame, stage)
        pd.testing.assert_frame_equal(again.assess(study.frame, stage), expected)
    values = [policylab.quantile_ope(study, rule, 0.25) for rule in (again, fit.rule)]
    pd.testing.assert_frame_equal(values[0].table, values[1].table)
    assert "held-out" in [caveat.code for caveat in values[0].caveats]


@pytest.mark.parametrize("labels", [(True, False), (1, 0), (2.5, 0.5), ("1", "None")])
def test_labels_keep_their_types(labels, frame):
    coded = frame.assign(arm=frame["arm"].map(dict(zip(["drug", "placebo"], labels, strict=True))))
    study = clinic_study(coded, treated=labels[0], control=labels[1])
    rule = policylab.load_rule(rule_bytes(policylab.entropy_learning(study, n_boot=0).rule))
    assert set(map(repr, rule.recommend(coded).tolist())) == set(map(repr, labels))
    assert repr(rule.origin.roles.stages[0].treated) == repr(labels[:1])


def test_saved_files_hold_nobodys_row(results, frame):
    text = (rule_bytes(results.otr.rule) + analysis_bytes(results.analysis)).decode()
    assert "patient-" not in text
    # The youngest, oldest and median ages are kept, to flag and fill new people's values.
    assert sum(f"{age}," in text for age in frame["age"]) <= 3
    assert not any(f"{score}," in text for score in frame["score"])


def test_a_rule_is_plain_data_that_keeps_no_study_alive():
    study = clinic_study(clinic(20_000))
    rule, watch = policylab.mean_otr(study).rule, weakref.ref(study)
    del study
    gc.collect()
    assert watch() is None
    content = pickle.dumps(rule)
    assert b"patient-" not in content
    assert len(content) < 200_000


def edited(name, path, value):
    document = place = json.loads((FIXTURES / name).read_bytes())
    for step in path[:-1]:
        place = place[step]
    if value is ...:
        del place[path[-1]]
    else:
        place[path[-1]] = value
    return json.dumps(document).encode()


STAGE = ("stages", 0)


@pytest.mark.parametrize(
    ("name", "path", "value", "message"),
    [
        ("rule.json", ["format"], 3, "newer policylab, in format 3"),
        ("rule.json", ["format"], ..., "no format number"),
        ("rule.json", ["kind"], "policylab analysis", "is a saved analysis. Choose a saved rule"),
        ("rule.json", ["kind"], [], "not a file that policylab saved"),
        ("rule.json", ["evidence"], ..., "at evidence, field required"),
        ("rule.json", [*STAGE, "boundary", "coefficients"], [1.0], "1 coefficients for 4 terms"),
        ("rule.json", [*STAGE, "boundary", "coefficients", 1], float("nan"), "finite number"),
        ("rule.json", [*STAGE, "boundary", "coefficients", 1], 0.123, "changed since"),
        ("rule.json", ["evidence", "verdict"], "cannot-tell", "changed since"),
        ("rule.json", [*STAGE, "encoding", "terms", 0, "center"], ..., "changed since"),
        ("rule.json", [*STAGE, "encoding", "terms", 0, "scale"], 0, "not positive"),
        ("rule.json", [*STAGE, "encoding", "covariates", 1, "fill"], 7, "'site' lacks a level"),
        ("rule.json", [*STAGE, "encoding", "covariates", 0], ..., "'age' has no column"),
        ("rule.json", ["resampled"], [], "number of stages"),
        ("rule.json", ["origin", "learner", "tau"], 3, "τ is 3"),
        ("arms_tree.json", [*STAGE, "boundary", "leaves", 0, "arm"], 3, "an unknown arm"),
        ("arms_rule.json", [*STAGE, "boundary", "coefficients", 1], ..., "2 arms, and not 3"),
        ("arms_rule.json", ["evidence", "best"], [[5]], "names an unknown arm"),
        ("tree.json", [*STAGE, "boundary", "leaves", 0], ..., "leave people out"),
        ("tree.json", [*STAGE, "boundary", "leaves", 0, "splits", 0, "term"], 9, "unknown term"),
    ],
)
def test_a_bad_rule_file_gets_a_clear_message(name, path, value, message):
    with pytest.raises(InputError, match=message):
        policylab.load_rule(edited(name, path, value))


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["otr", "tua"], 0.3, "at otr.tua, there is no such setting"),
        (["otr", "tau"], "high", "at otr.tau, input should be a valid number"),
        (["roles", "folds"], 1, "folds is 1"),
        (["roles", "propensity_model"], {"fit": 1}, "propensity_model, input should be a"),
    ],
)
def test_a_bad_analysis_file_gets_a_clear_message(path, value, message, frame):
    with pytest.raises(InputError, match=message):
        policylab.load_analysis(edited("analysis.json", path, value), frame)


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2", b"\x89PNG\xff", b'{"kind": "po', b"[" * 10**5]
)
def test_what_is_not_json_is_called_that(content):
    with pytest.raises(InputError, match="not valid JSON"):
        policylab.load_rule(content)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_rule_survives_an_editor_that_changes_only_its_layout(encoding):
    document = json.loads((FIXTURES / "rule.json").read_bytes())
    text = json.dumps(document, indent=8, sort_keys=True).replace(".0,\n", ",\r\n")
    assert policylab.load_rule(text.encode(encoding)) == policylab.load_rule(FIXTURES / "rule.json")


def test_files_saved_in_format_1_keep_opening(frame):
    people = pd.DataFrame({"site": ["Ulm", "Köln"], "age": [25, 75]})
    for name in ("rule.json", "tree.json"):
        rule = policylab.load_rule(FIXTURES / name)
        assert rule.assess(people)["recommendation"].tolist() == ["placebo", "drug"]
        assert rule.evidence().verdict == "personalise"
    value = policylab.quantile_ope(clinic_study(frame), rule)
    assert "held-out" in [caveat.code for caveat in value.caveats]
    analysis = policylab.load_analysis(FIXTURES / "analysis.json", frame).analysis
    assert (analysis.otr.tau, analysis.seed, analysis.ope.policy[0].text) == (0.25, 3, "age > 50")
    assert len(policylab.load_analysis(FIXTURES / "simulated.json").study.sample.stages) == 2


def test_the_verdicts_of_format_1_are_upgraded():
    sequence = policylab.load_rule(FIXTURES / "sequence.json").evidence()
    assert (sequence.verdict, sequence.best) == ("one-arm", ((1, 0),))
    document = json.loads((FIXTURES / "tree.json").read_bytes())
    document["stages"][0]["boundary"]["leaves"] = [{"splits": [], "treat": False}]
    body = {key: document[key] for key in document.keys() - {"kind", "format", "checksum"}}
    nobody = json.dumps(document | {"checksum": _checksum(body)}).encode()
    assert policylab.load_rule(nobody).evidence().verdict == "withheld"


def test_files_saved_in_format_2_keep_opening():
    people = pd.DataFrame({"age": [25, 75], "weight": 75, "site": "A"})
    for name in ("arms_rule.json", "arms_tree.json"):
        picks = policylab.load_rule(FIXTURES / name).recommend(people)
        assert picks.tolist() == true_effects(people).idxmax(axis=1).tolist()
    results = policylab.load_analysis(FIXTURES / "arms_analysis.json", many_arms().round(3))
    assert dict(results.analysis.otr.cost) == {"old": 0.2}
    assert results.ope.verdict.kind == "personalise"


@pytest.mark.parametrize("name", ["rule.json", "arms_tree.json"])
def test_a_later_format_still_opens_every_earlier_one(name, monkeypatch):
    today, kind = policylab.load_rule(FIXTURES / name), "policylab rule"
    later = upgrades.Version(format2.Rule, lambda old: replace(old, in_words=()))
    monkeypatch.setitem(upgrades.VERSIONS, kind, (*upgrades.VERSIONS[kind], later))
    assert policylab.load_rule(FIXTURES / name) == today
    assert json.loads(rule_bytes(today))["format"] == 3


def test_a_scikit_learn_propensity_model_is_never_dropped_silently(frame, tmp_path):
    study = clinic_study(frame, propensity=None, propensity_model=GaussianNB())
    rule = policylab.mean_otr(study).rule
    with pytest.warns(UserWarning, match="GaussianNB, cannot be saved"):
        rule.save(tmp_path / "rule.json")
    again = policylab.load_rule(tmp_path / "rule.json")
    assert again.recommend(frame).equals(rule.recommend(frame))
    assert again.evidence().caveats[-1].code == "propensity-model-not-saved"
    with pytest.raises(InputError, match="GaussianNB, is a Python object"):
        policylab.save_analysis(policylab.analyse(study), tmp_path / "analysis.json")
    assert not (tmp_path / "analysis.json").exists()


def test_an_analysis_reopens_only_with_its_own_data_unless_told(results, frame, tmp_path):
    saved, data = tmp_path / "analysis.json", tmp_path / "copy.csv"
    policylab.save_analysis(results, saved)
    frame.to_csv(data, index=False, sep=";", decimal=",")
    again = policylab.load_analysis(saved, data)
    assert again.analysis == results.analysis
    pd.testing.assert_frame_equal(again.otr.value, results.otr.value)
    with pytest.raises(InputError, match=r"data file too: 'clinic.csv'"):
        policylab.load_analysis(saved)
    frame.assign(age=frame["age"].mask(frame.index == 7, 33)).to_csv(data, index=False)
    with pytest.raises(InputError, match="not the data that the analysis was saved with"):
        policylab.load_analysis(saved, data)
    assert policylab.load_analysis(saved, data, other_data=True).analysis.source.label == "copy.csv"


def test_other_data_loses_the_truth_of_a_simulation():
    other = policylab.simulate("two-stage", 300, seed=9)
    assert policylab.load_analysis(FIXTURES / "simulated.json").design is not None
    assert (
        policylab.load_analysis(FIXTURES / "simulated.json", other, other_data=True).design is None
    )


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (target := tmp_path / "rule.json").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(InputError, match="No space left"):
        write_whole(target, b"new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_a_private_file_stays_private(tmp_path):
    (target := tmp_path / "scored.csv").touch(0o600)
    write_whole(target, b"new")
    assert (stat.S_IMODE(target.stat().st_mode), target.read_bytes()) == (0o600, b"new")
