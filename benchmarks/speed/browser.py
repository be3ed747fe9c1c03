"""The dashboard in Chromium: how long pages and sliders take, and how memory grows."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from statistics import median

import psutil

import policylab
from benchmarks.speed.timing import Skipped, clinic
from policylab.lab.lessons import LESSONS
from tests.browser.data_page import ESTIMATED, RANDOMISED, SHARED, DataPage
from tests.browser.driver import CHROMIUM, Visitor, launch, serve

COMMAND = (sys.executable, "-m", "policylab", "--no-browser")
SLIDERS = {
    "Entropy learning": "Bootstrap size",
    "Quantile OTR": "Quantile level τ",
    "Quantile OPE": "Quantile level τ",
}
QUIET_MS = 600
WATCH_DRAWING = """() => {
    window.watcher ??= new PerformanceObserver(tasks => tasks.getEntries().forEach(
        task => window.drawnAt = task.startTime + task.duration));
    window.watcher.observe({type: "longtask"});
    return window.drawnAt = performance.now();
}"""


@contextmanager
def dashboard():
    if CHROMIUM is None:
        raise Skipped("Chromium is not on the PATH")
    with launch() as browser:
        started = time.perf_counter()
        with serve(COMMAND) as (address, process):
            yield Visitor(browser, address), psutil.Process(process.pid), started


def until_drawn(visitor, act):
    """From an action until the script has ended and the browser's last long task is done."""
    started = visitor.page.evaluate(WATCH_DRAWING)
    act()
    visitor.settle(QUIET_MS)
    return (visitor.page.evaluate("Math.max(window.busyAt, window.drawnAt)") - started) / 1000


def move(visitor, label, step):
    slider = visitor.page.get_by_role("slider", name=label)
    return until_drawn(
        visitor, lambda: slider.press("ArrowLeft" if step // 4 % 2 == 0 else "ArrowRight")
    )


def start_up():
    with dashboard() as (visitor, _, started):
        visitor.page.goto(visitor.address)
        visitor.page.get_by_role("button", name="Read the table").wait_for()
        return f"From the command to Home: {time.perf_counter() - started:.1f} s"


def tour(visitor):
    lines = []
    for name, label in {"Who benefits": "Quantile level τ", **SLIDERS}.items():
        link = visitor.page.get_by_test_id("stSidebar").get_by_role("link", name=name)
        first = until_drawn(visitor, link.click)
        if name == "Who benefits":
            until_drawn(visitor, visitor.page.get_by_role("radio", name="Quantile").click)
        moves = [move(visitor, label, step) for step in range(4)]
        lines.append(
            f"{name}: first {first:.1f} s, slider {median(moves):.2f} s (worst {max(moves):.2f})"
        )
    return "; ".join(lines)


def small_study():
    with dashboard() as (visitor, *_):
        DataPage(visitor).upload(clinic(2000, 15)).answer(assigned=ESTIMATED).confirm()
        return tour(visitor)


def hillstrom():
    if not (path := SHARED / "hillstrom.csv.gz").exists():
        raise Skipped(f"{path.name} is not in ../shared/data")
    frame = policylab.read_table(path).drop(columns=["visit", "conversion", "history_segment"])
    frame["treatment"] = (frame.pop("segment") != "No E-Mail").astype(int)
    with dashboard() as (visitor, *_):
        data = DataPage(visitor).upload(frame).answer(assigned=RANDOMISED)
        data.choose("Covariates known before treatment", *frame.columns[:7]).confirm()
        lines = tour(visitor)
        visitor.go("Quantile OTR")
        until_drawn(visitor, visitor.page.get_by_role("radio", name="Mean").click)
        qini = until_drawn(visitor, visitor.page.locator("summary", has_text="Qini").click)
        return f"{lines}; Qini curve {qini:.1f} s"


def lessons():
    lines = []
    with dashboard() as (visitor, *_):
        for number in LESSONS:
            page = visitor.open().page
            started = time.perf_counter()
            page.goto(f"{visitor.address}/Simulation_lab?lesson={number}")
            page.locator(".js-plotly-plot").first.wait_for()
            first = time.perf_counter() - started
            page.get_by_text("Finished:").wait_for()
            lines.append(f"{number}: {first:.1f} s, {time.perf_counter() - started:.0f} s")
    return f"From each lesson's address to its first picture, and to its end: {'; '.join(lines)}"


def crowd():
    def visit(address, example):
        with launch() as browser:
            visitor = Visitor(browser, address).open()
            visitor.page.get_by_role("button", name=example).click()
            visitor.page.locator(".pl-answer").wait_for()
            for name, label in SLIDERS.items():
                visitor.go(name).page.locator(".pl-answer").wait_for()
                move(visitor, label, 0)
            return not visitor.page.locator(".pl-problem").count()

    examples = (["Read the table", "Move the τ slider", "Evaluate a policy"] * 4)[:10]
    with dashboard() as (host, process, _), ThreadPoolExecutor(10) as pool:
        served = sum(pool.map(visit, [host.address] * 10, examples))
        return (
            f"{served} of 10 visitors at once met no failure; {process.memory_info().rss >> 20} MiB"
        )


def memory():
    with dashboard() as (visitor, process, _):
        data, sizes = DataPage(visitor), []
        for upload in range(20):
            visitor.go("Data")
            data.upload(clinic(2000, 15, upload))
            (data if upload else data.answer(assigned=ESTIMATED)).confirm()
            visitor.go("Quantile OTR")
            for step in range(10):
                move(visitor, "Quantile level τ", step)
            sizes.append(process.memory_info().rss >> 20)
        return (
            f"MiB after 1, 5, 10, 15 and 20 uploads, with 10 moves each: {sizes[0]}, {sizes[4::5]}"
        )


BENCHMARKS = {
    "start": start_up,
    "2000-rows": small_study,
    "hillstrom": hillstrom,
    "lessons": lessons,
    "crowd": crowd,
    "memory": memory,
}
