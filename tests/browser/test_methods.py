"""Home and the three method pages, used as a visitor would."""

from playwright.sync_api import expect


def follow(visitor, button):
    visitor.open().page.get_by_role("button", name=button).click()
    visitor.page.locator(".pl-answer").wait_for()
    return visitor.settle()


def nudge(visitor, label, key):
    visitor.page.get_by_role("slider", name=label).press(key)
    return visitor.settle()


def test_the_first_example_opens_where_a_rule_helps(visitor):
    answer = visitor.open("Quantile_OTR").page.locator(".pl-answer").inner_text()
    assert answer.startswith("Personalising helps") and "25th percentile" in answer


def test_the_clinicians_example_tells_a_predictor_from_a_modifier(visitor):
    follow(visitor, "Read the table")
    assert "predicts the outcome, but other things equal there is no evidence" in visitor.text
    assert not visitor.page.locator(".pl-marked").count()
    nudge(visitor, "Bootstrap size", "ArrowLeft")
    expect(visitor.page.get_by_text("refitted on 500 resamples")).to_be_visible(timeout=60_000)
    visitor.page.get_by_text("Python script for these numbers").click()
    expect(visitor.page.get_by_test_id("stCode")).to_contain_text("n_boot=500", timeout=60_000)
    link = visitor.page.get_by_role("link", name="Test this method")
    assert "estimator=entropy-published" in link.get_attribute("href")


def test_the_teachers_slider_moves_the_answer_and_survives_a_change_of_page(visitor):
    answer = follow(visitor, "Move the τ slider").page.locator(".pl-answer")
    assert "Personalising helps" in answer.inner_text()
    nudge(visitor, "Quantile level τ", "ArrowRight")
    expect(answer).to_contain_text("30th percentile", timeout=60_000)
    visitor.page.get_by_text("Checks: overlap").click()
    visitor.page.get_by_text("Support for each policy").wait_for()
    assert visitor.settle().page.locator(".js-plotly-plot").count() == 7
    visitor.go("Home").go("Quantile OTR")
    assert "30th percentile" in answer.inner_text()


def test_the_analyst_can_change_the_policy(visitor):
    page = follow(visitor, "Evaluate a policy").page
    assert "Job training" in visitor.text and "when nodegree == 1" in visitor.text
    box = page.get_by_role("textbox", name="Treat when")
    box.fill("agee > 25")
    box.press("Enter")
    expect(page.locator(".pl-problem")).to_contain_text("agee", timeout=60_000)
    page.get_by_text("Pick a condition").click()
    page.get_by_text("when age > ").wait_for()
    assert "The estimators side by side" in visitor.settle().text
