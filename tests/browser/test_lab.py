import re


def test_a_lesson_fills_stops_and_lives_in_the_address(visitor):
    page = visitor.page
    page.goto(f"{visitor.address}/Simulation_lab?lesson=1&reps=3000")
    page.locator(".js-plotly-plot").first.wait_for()
    page.get_by_role("button", name="Stop").last.click()
    page.get_by_text("Stopped:").wait_for()
    assert re.search(r"Stopped: [1-9][\d,]* of 3,000 runs", visitor.settle().text)
    assert "Wager's Table 1" in visitor.text
    page.get_by_role("button", name="Looking ahead").click()
    page.get_by_text("The best first step depends").wait_for()
    page.wait_for_url("**lesson=8")
    page.get_by_text(re.compile(r"Running: \d\d+ of 120 runs|After 120 runs")).first.wait_for()
    assert "Wager's Table 1" not in visitor.text and page.url.endswith("?lesson=8")


def test_a_study_opens_from_its_address_and_follows_its_controls(visitor):
    visitor.open("Simulation_lab?estimator=ope-dr&reps=5")
    assert "After 5 runs" in visitor.text
    visitor.page.get_by_label("Replications").fill("7")
    visitor.page.keyboard.press("Enter")
    assert "After 7 runs" in visitor.settle().text
    assert "reps=7" in visitor.page.url
    assert "After 7 runs" in visitor.go("Home").go("Simulation lab").text


def test_too_much_work_is_refused(visitor):
    visitor.open("Simulation_lab?estimator=quantile-otr&reps=100000")
    assert "This study would take about" in visitor.text
