"""Printing for a person: with colour and wrapped on a terminal, plain into a pipe.

Callers pass foreign text through `visible`, so it holds no line break or control character. Wrapping here, and
not in the terminal, keeps it from reaching the left edge, where only our own headings and ids stand.
"""

import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

import msgspec

from imessage_hub.core.text import visible

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Span = tuple[str, str]
"""A text and its rich style."""

_NARROWEST, _WIDEST_COLUMN = 16, 40
_BAR_AFTER_SECONDS = 0.5


@cache
def _terminal() -> "Console | None":
    """rich takes a third of a command's time to import, which a pipe need not pay."""
    if not sys.stdout.isatty():
        return None
    from rich.console import Console

    return Console(highlight=False)


def is_terminal() -> bool:
    return _terminal() is not None


def _styled(spans: Iterable[Span]) -> "Text":
    from rich.text import Text

    return Text.assemble(*spans)


def print_line(*spans: Span) -> None:
    """What does not fit a terminal's line is cut, with an ellipsis."""
    if terminal := _terminal():
        terminal.print(_styled(spans), no_wrap=True, overflow="ellipsis")
    else:
        print("".join(text for text, _ in spans).rstrip())


def print_entry(label: Sequence[Span], lines: Iterable[Sequence[Span]], gutter: str = " │ ") -> None:
    """A label, and beside it lines of any length, on a terminal behind a gutter."""
    terminal = _terminal()
    if terminal is None:
        for line in lines:
            print_line(*label, *line)
        return
    width = _styled(label).cell_len
    if terminal.width - width - len(gutter) < _NARROWEST:
        print_line(*label)
        label, width = [("    ", "")], 4
    for line in lines:
        for row in _styled(line).wrap(terminal, terminal.width - width - len(gutter), overflow="fold"):
            terminal.print(_styled([*label, (gutter, "dim")]) + row, soft_wrap=True)
            label = [(" " * width, "")]


def padded(text: str, width: int) -> str:
    if _terminal():
        from rich.cells import cell_len

        return text + " " * (width - cell_len(text))
    return text.ljust(width)


def print_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str, *, styles: Sequence[str] = ()
) -> None:
    cells = [[visible("" if cell is None else str(cell)) for cell in row] for row in rows]
    if not cells:
        print(empty)
        return
    widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(headings, *cells, strict=True)]
    styles = [*styles, *[""] * len(headings)]
    for row, row_styles in ((headings, ["bold"] * len(headings)), *((row, styles) for row in cells)):
        start = [
            (padded(cell, width) + "  ", style)
            for cell, width, style in zip(row[:-1], widths, row_styles, strict=False)
        ]
        print_entry(start, [[(row[-1], row_styles[len(row) - 1])]], gutter="")


def print_note(note: str) -> None:
    """To standard error, so that a pipe gets only the result."""
    sys.stdout.flush()
    print(note, file=sys.stderr)


def print_json(value: object, *, indent: int = 2) -> None:
    """JSON allows some controls raw, which a terminal would obey, so they are escaped."""
    json = msgspec.json.format(msgspec.json.encode(value), indent=indent).decode()
    controls = "[\x7f-\x9f\u2028-\u202e\u2066-\u2069]"
    print(json if json.isascii() and "\x7f" not in json else re.sub(controls, lambda c: f"\\u{ord(c[0]):04x}", json))


def print_result(value: object, words: str, *, json: bool) -> None:
    if json:
        print_json(value)
    else:
        print(words)


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """On a terminal, a bar appears once the work has taken a moment. It pulses until it is told a total."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    finished = threading.Event()
    state: list[int | None] = [0, None]

    def draw() -> None:
        if finished.wait(_BAR_AFTER_SECONDS):
            return
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
        with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task("", total=None)
            while not finished.wait(0.1):
                bar.update(task, completed=state[0], total=state[1])

    def tell(done: int, total: int) -> None:
        state[:] = done, total

    drawing = threading.Thread(target=draw, daemon=True)
    drawing.start()
    try:
        yield tell
    finally:
        finished.set()
        drawing.join()
