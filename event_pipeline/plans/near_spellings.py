"""Values that a `Values` rule does not list, and that are spelled nearly as one that it does."""

import re
from collections.abc import Iterable, Sequence

from anyascii import anyascii
from rapidfuzz import process
from rapidfuzz.distance import OSA

from event_pipeline.schema.names import header_key

_SHORTEST_WITH_A_TYPO = 4


def near_spellings(unlisted: Iterable[str], listed: Sequence[str]) -> tuple[tuple[str, str], ...]:
    """Each with the one listed value that differs only in case, spacing and accents, or else by one letter."""
    keys = [_key(value) for value in listed]
    pairs = {}
    for value in unlisted:
        key = _key(value)
        limit = int(len(key) >= _SHORTEST_WITH_A_TYPO and key not in keys)
        near = process.extract(key, keys, scorer=OSA.distance, score_cutoff=limit, limit=2)
        # Another number is another thing, as tier 1 and tier 2 are.
        if len(near) == 1 and re.findall(r"\d+", key) == re.findall(r"\d+", near[0][0]):
            pairs[value.strip()] = listed[near[0][2]]
    return tuple(sorted(pairs.items()))


def _key(value: str) -> str:
    return header_key(anyascii(value).strip(" ."))
