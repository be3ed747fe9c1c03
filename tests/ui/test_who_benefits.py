import numpy as np

import policylab
from policylab.analysis import BenefitOptions, OtrOptions
from policylab.export.script import python_script
from tests.ui.pages import Page, analysed, trial

ROLES = {"arms": list("ABCD"), "randomized": True}
NAMED = "Subgroups named beforehand"


def test_confirmed_data_leads_to_who_benefits():
    page = Page("Data", analysed(trial(), ROLES)).press("Next: who benefits? →")
    assert "The benefit varies with age" in page.text


def test_settings_are_kept_saved_and_scripted(tmp_path, monkeypatch):
    frame = trial(n=800)
    page = Page("Who benefits", analysed(frame, ROLES)).set(NAMED, ["site"])
    page.set("Compare subgroups on the", "tau").set("Quantile level τ", 0.25)
    page.go("Report").go("Who benefits")
    assert page.results.analysis.benefit == BenefitOptions(by=("site",), tau=0.25)
    monkeypatch.chdir(tmp_path)
    frame.to_csv("trial.csv", index=False)
    policylab.save_analysis(page.results, "analysis.json")
    exec(python_script(page.results, "benefit"), script := {})
    for effects in (policylab.load_analysis("analysis.json", frame).benefit, script["benefit"]):
        assert effects.subgroups.equals(page.results.benefit.subgroups)


def test_a_bad_grouping_is_named_and_the_page_goes_on():
    page = Page(
        "Who benefits", analysed(trial(), ROLES, benefit=BenefitOptions(by=("y > 0", "age")))
    )
    assert "“y > 0” is left out" in page.text
    assert page.results.analysis.benefit.by == ("age",)
    assert "The benefit varies" in page.text


def test_one_click_switches_to_a_tree_that_is_clearly_better():
    frame = trial("AB", 1500)
    frame["y"] = np.random.default_rng(1).normal(size=len(frame))
    frame["y"] += (frame["arm"] == "B") * np.where(abs(frame["age"] - 50) < 7, 1, -1)
    roles = {"treated": "B", "randomized": True}
    for name in ("Entropy learning", "Quantile OTR"):
        page = Page(name, analysed(frame, roles, otr=OtrOptions(objective="mean")))
        assert "A tree does clearly better" in page.text
        assert "Personalising helps" in page.press("Use the tree").text
        assert page.results.analysis.otr == OtrOptions(objective="mean", form="tree")
        assert "does clearly better" not in page.text


def test_no_switch_is_offered_where_a_line_is_right():
    assert "does clearly better" not in Page("Quantile OTR", analysed(trial(), ROLES)).text
