"""Starting the dashboard and driving it in Chromium."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

ROOT = Path(__file__).parents[2]
CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def serve(command=(sys.executable, "-m", "streamlit", "run", "app.py"), cwd=ROOT, env=None):
    """Run the dashboard on a free loopback port. Yields its address and its process."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    settings = {"STREAMLIT_SERVER_PORT": str(port), "STREAMLIT_SERVER_HEADLESS": "true"}
    process = subprocess.Popen(
        command,
        cwd=cwd,
        env={**os.environ, **settings, **(env or {})},
        stdout=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        for _ in range(1200):
            with socket.socket() as probe:
                if process.poll() is not None or not probe.connect_ex(("127.0.0.1", port)):
                    break
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}", process
    finally:
        # The lab's idle workers would outlive the server and hold its stderr open.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.kill()
        process.wait()


@contextmanager
def launch():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser
        browser.close()


class Visitor:
    """One browser with its own session. ``page`` is Playwright's."""

    def __init__(self, browser, address, width=1280, height=900, **options):
        self.address = address
        self.context = browser.new_context(viewport={"width": width, "height": height}, **options)
        self.context.set_default_timeout(60_000)
        self.hosts = set()
        self.context.on("request", lambda request: self.hosts.add(urlsplit(request.url).hostname))
        self.page = self.context.new_page()

    def open(self, path=""):
        """Load an address afresh, which starts a new session."""
        self.page.goto(f"{self.address}/{path}")
        self.page.locator("h1").wait_for()
        return self.settle()

    def go(self, name):
        """Follow a link in the sidebar."""
        self.page.get_by_test_id("stSidebar").get_by_role("link", name=name).click()
        self.page.get_by_role(
            "heading", name="policylab" if name == "Home" else name, level=1
        ).wait_for()
        return self.settle()

    def settle(self, quiet_ms=400):
        """Wait until the script has been idle for a moment, and check that it did not crash."""
        self.page.evaluate("window.busyAt = performance.now()")
        self.page.wait_for_function(
            """quiet => {
                const app = document.querySelector('[data-testid=stApp]');
                const idle = app?.dataset.testScriptState === 'notRunning'
                    && !document.querySelector('[data-testid=stSkeleton]');
                if (!idle) window.busyAt = performance.now();
                return performance.now() - window.busyAt > quiet;
            }""",
            arg=quiet_ms,
            polling=25,
            timeout=120_000,
        )
        assert not self.page.locator(".pl-fault, [data-testid=stException]").count()
        return self

    @property
    def text(self):
        return self.page.get_by_test_id("stMain").inner_text()

    def screenshot(self, path):
        """The whole page, which Streamlit keeps in a scrolling panel."""
        size = self.page.viewport_size
        height = self.page.get_by_test_id("stMain").evaluate("main => main.scrollHeight")
        self.page.set_viewport_size({**size, "height": height})
        self.page.wait_for_timeout(400)
        self.page.screenshot(path=path)
        self.page.set_viewport_size(size)
