"""From an upload to who benefits, and on to the report."""

from tests.browser.data_page import DataPage
from tests.browser.test_arms import words
from tests.browser.test_sharing import download, open_report
from tests.ui.pages import trial


def test_an_upload_leads_to_a_forest_plot_that_the_report_repeats(visitor, tmp_path):
    data = DataPage(visitor).upload(trial(["placebo", "statin"], 900)).answer().confirm()
    page = visitor.page
    page.get_by_role("button", name="Next: who benefits?").click()
    page.locator(".pl-forest").first.wait_for()
    field = data.widget("Subgroups named beforehand").locator("input")
    field.fill("age >= 60")
    with data.answered(400):
        field.press("Enter")
    page.locator("h1").click()  # an open list hides the rest of the page from assistive tools
    answer, named = words(page.locator(".pl-answer")), page.locator(".pl-forest").first
    assert answer.startswith("The benefit varies with age")
    assert "age >= 60" in named.inner_text()
    everyone, younger, older = (dot.bounding_box()["x"] for dot in named.locator(".pl-dot").all())
    assert younger < everyone < older
    (path := tmp_path / "report.html").write_bytes(
        download(visitor.go("Report"), "Download the report")
    )
    report = open_report(visitor, path)
    assert answer in words(report.locator("body"))
    assert words(report.locator(".pl-forest").first).count("age >= 60") == 1
