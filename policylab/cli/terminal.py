"""What all commands share: output that any terminal can show, and progress."""

import codecs
import io
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

PLAIN_SIGNS = {
    "τ": "tau", "−": "-", "–": "-", "×": "x", "≤": "<=", "≥": ">=", "·": "|", "∞": "inf",
    "“": '"', "”": '"', "’": "'", "²": "^2", "₂": "2", "±": "+/-", "…": "...", "→": "->",
    "\N{NO-BREAK SPACE}": " ",
}  # fmt: skip


def tolerate_any_encoding() -> None:
    """Spell out, rather than fail on, a character that the terminal's encoding lacks."""

    def spell_out(error: UnicodeError) -> tuple[str, int]:
        assert isinstance(error, UnicodeEncodeError)
        lacking = error.object[error.start : error.end]
        return "".join(PLAIN_SIGNS.get(sign, ascii(sign)[1:-1]) for sign in lacking), error.end

    codecs.register_error("spell-out", spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="spell-out")


@contextmanager
def progress(steps: int) -> Iterator[Callable[[str], None]]:
    """Yields the function to call as each step starts. Only a terminal is shown the bar."""
    console = Console(stderr=True)
    columns = TextColumn("{task.description:<26}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=steps, completed=-1)
        yield lambda title: bar.update(task, description=title, advance=1, refresh=True)
