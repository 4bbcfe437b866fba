"""Between a contract's patterns, which are ECMA-262 and match anywhere, and ours, which are RE2 and match the whole."""

import re
from collections.abc import Iterator
from itertools import accumulate

ANYTHING = r"[\s\S]"  # with line breaks, in both syntaxes

_ECMA_PIECE = re.compile(r"\[(?:\\.|[^\]\\])*\]|\\.|.", re.S)
_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|[ux]\{[0-9a-fA-F]+\}|x[0-9a-fA-F]{2}|[pP]\{[^}]*\}|c[A-Za-z]|.)", re.S)
# The escapes that mean the same in both: \p only with a general category.
_SHARED_ESCAPE = re.compile(r"\\(?:[dDwWsSbBfnrtv]|x[0-9a-fA-F]{2}|[pP]\{[A-Z][a-z]?\}|[^A-Za-z0-9])", re.S)
_ECMA_CLASSES = {"[^]": ANYTHING, "[]": r"[^\s\S]"}


def from_ecma(pattern: str) -> str:
    """Raises ValueError for an escape that RE2 would read otherwise. What RE2 lacks is left for it to refuse."""
    pieces = _ECMA_PIECE.findall(_ESCAPE.sub(_escape_from_ecma, pattern))
    branches = list(_branches([_piece_from_ecma(piece) for piece in pieces]))
    if len(branches) == 1 and _is_wrapped(branches[0]):
        return "".join(branches[0][4:-2]) or "(?:)"
    return "|".join(map(_as_whole, branches)) or "(?:)"


def to_ecma(pattern: str) -> str | None:
    """None unless it means the same there, and reads back as it is."""
    body = _ESCAPE.sub(lambda found: re.sub(r"^\\x\{(\w{4})\}$", r"\\u\1", found[0]), pattern)
    outside_classes = "".join(piece if len(piece) == 1 else "_" for piece in _ECMA_PIECE.findall(body))
    if re.search(r"\(\?[^:]", outside_classes):  # flags and named groups
        return None
    try:
        return next((each for each in (f"^{body}$", f"^(?:{body})$") if from_ecma(each) == pattern), None)
    except ValueError:
        return None


def differs_in_spaces(pattern: str) -> bool:
    return any(escape in (r"\s", r"\S") for escape in _ESCAPE.findall(pattern.replace(ANYTHING, "")))


def _piece_from_ecma(piece: str) -> str:
    if piece in _ECMA_CLASSES:
        return _ECMA_CLASSES[piece]
    if len(piece) > 1 and piece[0] == "[":  # RE2 would take [: for the start of a named class
        return "[" + re.sub(r"\\.|\[(?=:)", lambda found: r"\[" if found[0] == "[" else found[0], piece[1:])
    return piece


def _escape_from_ecma(found: re.Match[str]) -> str:
    escape = found[0]
    if escape[1] == "u" and len(escape) > 2:
        return rf"\x{{{escape[2:].strip('{}')}}}"
    if script := re.fullmatch(r"(\\[pP])\{(?:Script|sc)=(\w+)\}", escape):
        return f"{script[1]}{{{script[2]}}}"
    if not _SHARED_ESCAPE.fullmatch(escape):
        raise ValueError(f"RE2, the syntax of patterns here, has no {escape} of that meaning")
    return escape


def _branches(pieces: list[str]) -> Iterator[list[str]]:
    start = depth = 0
    for place, piece in enumerate(pieces):
        depth += (piece == "(") - (piece == ")")
        if piece == "|" and not depth:
            yield pieces[start:place]
            start = place + 1
    yield pieces[start:]


def _is_wrapped(pieces: list[str]) -> bool:
    """Whether it is ^(?:...)$, with one group."""
    depths = accumulate((piece == "(") - (piece == ")") for piece in pieces[1:-2])
    return pieces[:4] == list("^(?:") and pieces[-2:] == list(")$") and all(depths)


def _as_whole(pieces: list[str]) -> str:
    starts, ends = pieces[:1] == ["^"], pieces[-1:] == ["$"]
    body = "".join(pieces[starts : len(pieces) - ends])
    return f"{ANYTHING}*" * (not starts) + body + f"{ANYTHING}*" * (not ends)
