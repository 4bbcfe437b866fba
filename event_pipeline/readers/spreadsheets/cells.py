"""A spreadsheet's cells as text, whichever kind of workbook holds them."""

import math
import re
from datetime import datetime, timedelta
from decimal import Decimal
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from event_pipeline.readers.spreadsheets.masks import Mask, masked, masks_of

ENCRYPTED = "it is encrypted. Ask for it without a password."
DAY_MILLISECONDS = 86_400_000
_LITERAL = re.compile(r'"[^"]*"|\\.|[_*].|\[(?![hms]+\])[^\[\]]*\]', re.IGNORECASE)
_CURRENCY = re.compile(r"[A-Z]{0,3}\$|[¢£¥฿₠-₿￥￡]|(?<![^\W\d])(?:[A-Z]{3}|kr|zł|Kč|Rs)(?![^\W\d])")
_FIRST_EDITION_MASK = re.compile(r"0[-0 ]*0")
# The built-in formats whose code a workbook need not store. Those of money take the viewer's currency, so name none.
BUILT_IN_FORMATS = {
    **dict.fromkeys((9, 10), "0%"),
    **dict.fromkeys((*range(14, 18), *range(27, 32), 34, 35, 36, *range(50, 59)), "yyyy-mm-dd"),
    **dict.fromkeys((*range(18, 22), 32, 33, 45, 47), "h:mm:ss"),
    22: "yyyy-mm-dd h:mm",
    46: "[h]:mm:ss",
}


class Kind(IntEnum):
    TEXT = 0
    WHOLE = 1
    FRACTION = 2
    DATETIME = 3
    UNCOMPUTED = 4  # a formula with no stored value; its text is the formula


Value = tuple[str, Kind]
Cell = tuple[int, int, str, Kind]  # row from 1, column from 0


class Merge(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int


class Display(NamedTuple):
    """What a number format adds to the meaning of a number."""

    date: bool = False
    clock: bool = False
    elapsed: bool = False
    unit: str = ""
    masks: tuple[Mask, ...] = ()


@lru_cache(maxsize=1024)
def display_of(code: str, edition: int) -> Display:
    code = code[:255]
    bare = _LITERAL.sub("", code).split(";")[0].lower().replace("general", "")
    clock = bool(re.search("[hs]", bare))
    date = bool(re.search("[dy]", bare)) or ("m" in bare and not clock and "[" not in bare)
    if date or clock or "[m" in bare:
        return Display(date, clock, elapsed="[" in bare)
    if "%" in bare:
        return Display(unit="%")
    shown = re.sub(r'[_*].|\[(?!\$)[^\[\]]*\]|["\\]', "", code).split(";")[0]
    if named := re.search(r"\[\$([^-\]]+)", shown):
        return Display(unit=named[1].strip())
    shown = re.sub(r"\[[^\[\]]*\]", "", shown)
    masks = masks_of(code) if edition >= 2 else masks_of(shown) if _FIRST_EDITION_MASK.fullmatch(shown) else ()
    currency = _CURRENCY.search(shown)
    if currency and not (masks and currency[0].isalpha()):  # capitals before a padded number are part of the code
        return Display(unit=currency[0])
    return Display(masks=masks)


def number_cell(written: str | float, display: Display, epoch_1904: bool = False) -> Value:
    if (display.date or display.clock or display.elapsed) and (when := _datetime(float(written), display, epoch_1904)):
        return when
    plain = isinstance(written, str) and written.isdecimal() and written[0] != "0"
    text = str(written) if plain else _digits(float(written))
    if display.unit == "%":
        text = format(Decimal(text).scaleb(2), "f")
    kind = Kind.FRACTION if "." in text else Kind.WHOLE
    if unit := display.unit:
        if unit == "%" or unit[-1].isalpha() or unit[-1] == ".":
            return f"{text}{' ' * (unit != '%')}{unit}", kind
        return (f"-{unit}{text[1:]}" if text[0] == "-" else unit + text), kind
    if display.masks and text.isdecimal() and (code := masked(text, display.masks)):
        return code, Kind.TEXT
    return text, kind


def _digits(number: float) -> str:
    if number.is_integer() and abs(number) < 2**53:
        return str(int(number))
    text = repr(number)
    if len(text) > 16:
        # Arithmetic leaves noise beside a short number. A value that fills Excel's 15 digits is no such thing.
        shown = f"{number:.15g}"
        count = len(shown.partition("e")[0].replace(".", "").strip("-0"))
        if count <= 10 or (count <= 12 and abs(float(shown) - number) <= 2 * math.ulp(number)):
            text = shown
    return format(Decimal(text), "f") if "e" in text and 1e-15 < abs(number) < 1e30 else text.removesuffix(".0")


def _datetime(serial: float, display: Display, epoch_1904: bool) -> Value | None:
    """None for a number that no date has, which a spreadsheet shows as ####."""
    if not abs(serial) < 2_957_004 + 1462 * (not epoch_1904) - 1e-8:
        return None
    milliseconds = round(serial * DAY_MILLISECONDS)
    days, rest = divmod(milliseconds, DAY_MILLISECONDS)
    if display.elapsed or (not display.date and days < 2) or (days == 0 and not epoch_1904):
        return clock_cell(milliseconds * 1000)
    if epoch_1904:
        days += 1462
    elif days == 60:
        return "1900-02-29", Kind.TEXT  # Excel counts a leap day that never was
    elif 0 < days < 60:
        days += 1
    if days < -693_593:
        return None
    return datetime_cell(datetime(1899, 12, 30) + timedelta(days, milliseconds=rest), display.clock)


def datetime_cell(when: datetime, timed: bool) -> Value:
    text = when.isoformat()
    if when.microsecond and not when.tzinfo:
        text = text.rstrip("0")
    return (text if timed else text.removesuffix("T00:00:00")), Kind.DATETIME


def clock_cell(microseconds: int) -> Value:
    """A time of day, or a length of time such as 36:30:00."""
    seconds, fraction = divmod(abs(microseconds), 1_000_000)
    text = f"{'-' * (microseconds < 0)}{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
    return text + f".{fraction:06}".rstrip("0").rstrip("."), Kind.DATETIME
