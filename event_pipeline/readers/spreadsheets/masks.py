"""Number formats that pad a code with zeros, such as 00000, 000-0000 or "INV-"0000."""

import re
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\[\]]*\]|.', re.DOTALL)
_CONDITION = re.compile(r"\[<(=?)(\d{1,20})\]")
_UNIT_AFTER = re.compile(r"\s+[^\d\s]*\s*$")


class Mask(NamedTuple):
    places: str  # a 0 or a # for each digit
    marks: tuple[str, ...]  # before each digit, and after the last
    below: int | None = None  # larger numbers take the next mask


def masks_of(code: str) -> tuple[Mask, ...]:
    """Empty for the format of a quantity, which pads nothing."""
    masks: list[Mask] = []
    for section in re.findall(r'(?:"[^"]*"|\\.|[^;])+', code):
        if not (mask := _mask(section)):
            break
        masks.append(mask)
        if mask.below is None:
            break
    return tuple(masks) if any("0" in mask.places[:-1] for mask in masks) else ()


def _mask(section: str) -> Mask | None:
    tokens = _TOKEN.findall(section)
    if tokens.count(".") == 1 or {",", "?", "%", "@", "E", "e"} & set(tokens):
        return None
    places, marks, below = "", [""], None
    for token in tokens:
        if token in ("0", "#"):
            places += token
            marks.append("")
        elif condition := _CONDITION.fullmatch(token):
            below = int(condition[2]) + bool(condition[1])
        elif token[0] not in "[_*":
            marks[-1] += token.strip('"').removeprefix("\\")
    marks[-1] = _UNIT_AFTER.sub("", marks[-1])
    return Mask(places, tuple(marks), below) if places else None


def masked(digits: str, masks: tuple[Mask, ...]) -> str | None:
    """As the sheet shows them. None if they fit no mask."""
    mask = next((mask for mask in masks if mask.below is None or int(digits) < mask.below), None)
    if not mask or len(digits) > len(mask.places):
        return None
    padding = [place.strip("#") for place in mask.places[: -len(digits)]]
    return "".join(mark + digit for mark, digit in zip(mask.marks, [*padding, *digits, ""], strict=True)).strip()
