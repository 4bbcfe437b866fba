"""A small closed set of words replaced by another, told apart from new names and labels."""

from collections import Counter
from collections.abc import Callable
from itertools import pairwise

from event_pipeline.drift.findings import Drift
from event_pipeline.drift.sample import Column, Sample, shape_of

MIN_RESPELLED = 8
MIN_REPLACED = 16
MAX_WORDS = 12
MAX_WORDS_OF_OTHERS = 4
_CLOSED_WORDS = (
    "type status kind class category method mode level tier flag segment gender sex result outcome priority "
    "channel plan role grade size direction unit"
)
_OPEN_WORDS = "name title city town country region place location site address product item brand batch period month"


def changed_vocabulary(column: Column) -> Drift | None:
    now, before = column.now, column.before
    if "text" not in (now.family, before.family) or "datetime" in (now.family, before.family):
        return None
    # Yes and no are sketched as true and false however they were written, so their words cannot be compared.
    if now.sketch.kind == "boolean" or (before.sketch.kind == "boolean" and now.counts.keys() <= {"0", "1"}):
        return None
    if column.least_sample < MIN_RESPELLED or not (_is_closed(before) and _is_closed(now)):
        return None
    new = Counter({word: count for word, count in now.counts.items() if word not in before.counts})
    gone = Counter({word: count for word, count in before.counts.items() if word not in now.counts})
    if new.total() < 0.5 * len(now.values) or len(before.counts) < 2:
        return None
    pairs = _by_spelling(new, gone)
    if sum(new[word] for word in pairs) < 0.8 * new.total():
        is_all_new = len(new) > 1 and new.total() >= 0.8 * len(now.values)
        if not is_all_new or column.least_sample < MIN_REPLACED or not _is_recoded(column, new, gone):
            return None
        by_share = _by_share(new, gone)
        pairs = by_share if pairs.items() <= by_share.items() else pairs
    text = f"values are {_listed(now.counts)} where {column.name} had {_listed(before.counts)} before"
    return Drift("vocabulary", column.header, text, value_map=tuple(sorted(pairs.items())))


def _is_closed(sample: Sample) -> bool:
    """Few words, and few of them seen only once, so that a larger sample would show few more."""
    counts, size = sample.counts, len(sample.values)
    return len(counts) <= min(MAX_WORDS, size / 2.5) and sum(n == 1 for n in counts.values()) <= size / 8


def _is_recoded(column: Column, new: Counter[str], gone: Counter[str]) -> bool:
    """Other places or products are written as the old ones were. Another code list mostly is not."""
    if column.is_own_history and all(map(str.isdigit, new)) != all(map(str.isdigit, gone)):
        return True  # words for numbers, or numbers for words
    is_named_closed = column.is_called(_CLOSED_WORDS)
    if column.is_called(_OPEN_WORDS) and not is_named_closed:
        return False
    is_restyled = not set(map(_style, new)) & set(map(_style, gone))
    if not column.is_own_history:
        is_few = max(len(new), len(gone)) <= MAX_WORDS_OF_OTHERS
        return is_few and is_restyled and (is_named_closed or len(new) == len(gone) == 2 or bool(_by_share(new, gone)))
    if is_restyled:
        return True
    if any(map(_is_numbered, new)):
        return False
    return is_named_closed or (all(map(str.islower, new)) and bool(_by_share(new, gone)))


def _style(word: str) -> str:
    if _is_numbered(word):
        return "label" if "a" in shape_of(word) else "number"
    return "lower" if word.islower() else "upper" if word.isupper() else "mixed"


def _is_numbered(word: str) -> bool:
    return any(map(str.isdigit, word))


def _by_spelling(new: Counter[str], old: Counter[str]) -> dict[str, str]:
    """Each new word that can stand for only one old word. Of an old word's spellings, the commonest is taken."""
    commonest = list({_plain(word): word for word, _ in reversed(old.most_common())}.values())
    tests: tuple[Callable[[str, str], bool], ...] = (_is_same, _is_shortened)
    pairs: dict[str, str] = {}
    for test in tests:
        free = [word for word in commonest if word not in pairs.values()]
        fits = {word: [other for other in free if test(word, other)] for word in new if word not in pairs}
        claims = Counter(other for others in fits.values() for other in others)
        for word, others in fits.items():
            if len(others) == 1 and (test is _is_same or claims[others[0]] == 1):
                pairs[word] = others[0]
    return pairs


def _plain(word: str) -> str:
    return " ".join(word.casefold().replace("_", " ").split())


def _is_same(one: str, other: str) -> bool:
    return _plain(one) == _plain(other)


def _is_shortened(one: str, other: str) -> bool:
    """A prefix or the initials. 'Zone 1' is not short for 'Zone 12', nor 'North' for 'North East'."""
    short, long = sorted((_plain(one), _plain(other)), key=len)
    if not short.isalpha() or _is_numbered(long):
        return False
    words = long.split()
    return (long.startswith(short) and short not in words) or short == "".join(word[0] for word in words)


def _by_share(new: Counter[str], old: Counter[str]) -> dict[str, str]:
    """The words paired by rank, if their shares agree and no two could have traded ranks by chance."""
    if len(new) != len(old):
        return {}
    ranked = new.most_common(), old.most_common()
    if any(a - b < 3 * (a + b) ** 0.5 for side in ranked for (_, a), (_, b) in pairwise(side)):
        return {}
    pairs = {word: other for (word, _), (other, _) in zip(*ranked, strict=True)}
    is_alike = all(abs(new[word] / new.total() - old[other] / old.total()) <= 0.15 for word, other in pairs.items())
    return pairs if is_alike else {}


def _listed(counts: Counter[str]) -> str:
    shown = ", ".join(repr(word) for word, _ in counts.most_common(4))
    return shown if len(counts) <= 4 else f"{shown} and {len(counts) - 4} more"
