"""The values that are written as words, and how a cell is quoted in a message."""

from collections.abc import Iterable

EXAMPLES = 5
_QUOTED_LENGTH = 60

BOOLEANS = {"true": True, "false": False}
# These fill a boolean column but do not make one.
BOOLEAN_STAND_INS = {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
# Numbers only where the file's format declares a double.
NON_FINITE = frozenset({"nan", "inf", "-inf", "infinity", "-infinity"})


def quoted(cell: str) -> str:
    text = cell.strip()
    return f'"{text}"' if len(text) <= _QUOTED_LENGTH else f'"{text[:_QUOTED_LENGTH]}…"'


def few(cells: Iterable[str]) -> tuple[str, ...]:
    """The first distinct ones."""
    return tuple(dict.fromkeys(cells))[:EXAMPLES]
