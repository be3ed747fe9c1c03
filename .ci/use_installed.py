"""Use an installed policylab as a newcomer would: examples, commands and every page."""

import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from streamlit.testing.v1 import AppTest

import policylab
from policylab.files.bundle import bundle_root
from policylab.files.examples import EXAMPLES

COMMAND = str(Path(sys.executable).with_name("policylab"))


def use_commands() -> None:
    for key, example in EXAMPLES.items():
        assert example.url or len(policylab.load_example(key)), key
    frame = policylab.load_example("nsw")
    frame.to_csv("nsw.csv", index=False)
    results = policylab.analyse(policylab.Study(frame, "re78", "treat", ["age", "educ"]))
    policylab.save_analysis(results, "analysis.json")
    results.otr.rule.save("rule.json")
    for line in (
        "run analysis.json nsw.csv --report report.html",
        "score rule.json nsw.csv --output scored.csv",
        "simulate wager entropy-published --reps 10",
    ):
        subprocess.run([COMMAND, *line.split()], check=True, stdout=subprocess.DEVNULL)
    assert ".pl-answer" in Path("report.html").read_text(encoding="utf-8")
    assert len(policylab.read_table("scored.csv")["recommendation"]) == len(frame)


def use_pages() -> None:
    app = AppTest.from_file(str(bundle_root() / "app.py"), default_timeout=120).run()
    pages = sorted((bundle_root() / "pages").glob("*.py"))
    assert len(pages) == 8
    for page in [None, *pages]:
        if page:
            app.switch_page(f"pages/{page.name}").run()
        shown = "".join(element.proto.body for element in app.get("html"))
        assert not app.exception and 'role="alert"' not in shown, page


def use_dashboard() -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen([COMMAND, "--no-browser", f"--port={port}"])
    try:
        while server.poll() is None and not _listening(port):
            time.sleep(0.1)
        with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}", timeout=30) as home:
            assert b"streamlit" in home.read().lower()
    finally:
        server.kill()
        server.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    assert bundle_root().is_relative_to(Path(sys.prefix).resolve())
    assert (bundle_root() / ".streamlit" / "config.toml").is_file()
    use_commands()
    use_pages()
    use_dashboard()
    print("The installed package works.")
