"""Standard output, as JSON or for people. No text given here is ever read as markup."""

import json
import shutil
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Any

import click
from rich.cells import cell_len

from event_pipeline.cli.text import printable, wrapped

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")

_PROSE_WIDTH = 100
_GAP = "  "


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def width() -> int:
    return shutil.get_terminal_size().columns


def line(text: str = "", **style: Any) -> None:
    """One line, however long: for commands, paths and code. The style is `click.style`'s."""
    text = printable(text).encode(encoding := sys.stdout.encoding or "utf-8", "backslashreplace").decode(encoding)
    click.echo(click.style(text, **style) if style else text)


def say(text: str, first: str = "", later: str | None = None, **style: Any) -> None:
    """A paragraph. `first` starts its first line, and the others are indented to match."""
    for each in wrapped(text, min(width(), _PROSE_WIDTH), first, " " * len(first) if later is None else later):
        line(each, **style)


def heading(text: str) -> None:
    line()
    say(text, bold=True)


def grid(headers: Sequence[str], rows: Iterable[Sequence[str]], right: Collection[int] = (), indent: str = "") -> None:
    """Aligned columns or, where they would not fit, a block for each row. No cell is cut."""
    cells = [[printable(cell) for cell in row] for row in (headers, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if len(cells) > 1 and len(indent) + sum(widths) + len(_GAP) * (len(widths) - 1) > width():
        _blocks(cells[0], cells[1:], indent)
        return
    for number, row in enumerate(cells):
        padded = (_padded(cell, widths[place], place in right) for place, cell in enumerate(row))
        line(indent + _GAP.join(padded).rstrip(), **({} if number else {"bold": True}))


def when(when: datetime) -> str:
    return f"{when:%Y-%m-%d %H:%M} UTC"


def _blocks(headers: Sequence[str], rows: Sequence[Sequence[str]], indent: str) -> None:
    widest = max(map(cell_len, headers))
    for number, row in enumerate(rows):
        if number:
            line()
        for header, cell in zip(headers, row, strict=True):
            say(cell, indent + _padded(header, widest, False) + _GAP)


def _padded(cell: str, size: int, to_right: bool) -> str:
    padding = " " * (size - cell_len(cell))
    return padding + cell if to_right else cell + padding
