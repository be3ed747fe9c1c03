"""The code in the README and the docs runs as written, from top to bottom of each page."""

import re
import shutil
from pathlib import Path

import pytest

from tests.export.samples import command

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^(?:\$ )?(?:\S*/)?policylab ((?:run|score|simulate)\b.*)", re.MULTILINE)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    for indent, language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        code = re.sub(f"(?m)^{indent}", "", block)
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        elif language != "text":
            for line in COMMAND.findall(code.replace("\\\n", " ")):
                assert command(line) == 0, line
