"""Markdown of a bounded size, in which partners' text stays text."""

import re
from collections.abc import Sequence

MAX_ROWS = 60
LONGEST_TEXT = 300
LONGEST_CODE = 12_000

# Some screens show a description as it is written, so only what could be markup where it stands is escaped.
_MARKUP = re.compile(r"[\\`*\[\]<|~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|^[#>]")
# The UI makes links of bare addresses even when they are escaped. An invisible joiner breaks them up.
_ADDRESS = re.compile(r"(?<=http)(?=s?://)|(?<=www)(?=\.)|(?=@)", re.IGNORECASE)


class Link(str):
    """Markup that a table's cell keeps."""


def link(label: str, address: str) -> Link:
    return Link(f"[{text(label)}]({address})")


def one_line(value: object, longest: int = LONGEST_TEXT) -> str:
    """Cut in the middle, since a path is told by its end."""
    whole = str(value)
    short = whole if len(whole) <= longest else f"{whole[: longest // 2]}…{whole[-(longest // 2) :]}"
    return "".join(character if character.isprintable() else " " for character in short)


def text(value: object, longest: int = LONGEST_TEXT) -> str:
    return _MARKUP.sub(r"\\\g<0>", _ADDRESS.sub("\u2060", one_line(value, longest).lstrip()))


def table(headings: Sequence[str], rows: Sequence[Sequence[object]], rest: str, total: int = 0) -> str:
    """`rest` is the command that shows the rows that do not fit. `total` counts all, where only the first are given."""
    shown = [list(map(_cell, row)) for row in rows[:MAX_ROWS]]
    lines = [f"| {' | '.join(row)} |" for row in [headings, ["---"] * len(headings), *shown]]
    if more := max(total, len(rows)) - len(shown):
        lines.append(f"\n{more:,} more: `{rest}`")
    return "\n".join(lines)


def _cell(value: object) -> str:
    return value if isinstance(value, Link) else "" if value is None else text(value)


def sql(statements: Sequence[str], rest: str) -> str:
    code = "\n".join(statements)
    shown = code[:LONGEST_CODE]
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", shown))])
    # Unlabelled, since the UI's SQL colouring trips over an escaped quote.
    return f"{fence}\n{shown}\n{fence}" + ("" if shown == code else f"\n\nThis is cut short. All of it: `{rest}`")
