"""The names of the months and weekdays, from CLDR. They are loaded only when a cell may hold one."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache

# English is spelled out, since most dates are in it and should not wait for CLDR.
_ENGLISH = "january february march april may june july august september october november december".split()  # noqa: SIM905
ENGLISH_MONTH = "|".join([*_ENGLISH, "sept", *(name[:3] for name in _ENGLISH)])
# Edition 1 read these alone. Their names still come first, so that "mar" is March whoever else uses the word.
_FIRST_LANGUAGES = ("en", "en_GB", "de", "de_AT", "fr", "es", "es_PE", "it", "pt", "nl", "sv", "da", "no")
_NOT_IN_CLDR = {"maerz": 3, "mrz": 3, "feber": 2, "aou": 8}
_OTHER_ERAS = {"th"}  # its Gregorian months go with Buddhist years


def english_month(name: str) -> int:
    return 1 + next(n for n, month in enumerate(_ENGLISH) if month.startswith(name[:3].lower()))


def first_language_month(name: str) -> int | None:
    key = _folded(name)
    return next(iter(_months(_FIRST_LANGUAGES).get(key, {}).values()), _NOT_IN_CLDR.get(key))


def months_named(name: str) -> Mapping[str, int]:
    """By language, since they may disagree: listopad is November in Polish and October in Croatian."""
    return _months(_languages()).get(_folded(name), {})


def is_weekday(name: str) -> bool:
    return _folded(name) in _weekdays(_FIRST_LANGUAGES) or _folded(name) in _weekdays(_languages())


def language_name(language: str) -> str:
    from babel import Locale

    return str(Locale.parse(language).english_name)


def _folded(name: str) -> str:
    """Exports often drop accents and dots."""
    letters = unicodedata.normalize("NFD", name.casefold().replace("ı", "i").replace("’", "'").rstrip("."))
    return "".join(letter for letter in letters if not "\u0300" <= letter <= "\u036f")


@cache
def _languages() -> tuple[str, ...]:
    """Those that are official somewhere. The rest would make a month of nearly any three letters."""
    from babel import core, localedata

    spoken = (item for place in core.get_global("territory_languages").values() for item in place.items())
    official = {language for language, use in spoken if use.get("official_status")} - _OTHER_ERAS
    return tuple(sorted(filter(localedata.exists, official | {"ar_SY", "ar_DZ", "ar_MA"})))


def _names(languages: Iterable[str], unit: str) -> Iterator[tuple[str, int, str]]:
    from babel import Locale

    for language in languages:
        for context in getattr(Locale.parse(language), unit).values():
            for width in ("wide", "abbreviated"):
                yield from ((_folded(name), number, language) for number, name in context[width].items())


@cache
def _months(languages: tuple[str, ...]) -> dict[str, dict[str, int]]:
    found: dict[str, dict[str, int]] = defaultdict(dict)
    for name, number, language in _names(languages, "months"):
        found[name][language] = number
    return dict(found)


@cache
def _weekdays(languages: tuple[str, ...]) -> frozenset[str]:
    return frozenset(name for name, _, _ in _names(languages, "days"))
