"""What the lexicon's spellings show of single words, whatever the subject."""

from collections import defaultdict
from functools import cache, lru_cache

from event_pipeline.matching.lexicon import Field, Lexicon
from event_pipeline.matching.words import Words

UNSEEN_ADDITION = 0.3  # how often a word that the lexicon never adds leaves a name's meaning alone
ALONE = 0.3  # two whole spellings of one field say less about their words than two that differ in one word
DOUBT = 1.5  # counted against every swap, so that one example proves little


class Usage:
    """Two spellings of one subject that differ in one word are either one field or two."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self.swaps, self.harmlessness = cache(self._swaps), cache(self._harmlessness)
        self._neighbours, self._frames = cache(self._neighbours_of), cache(self._frames_of)

    def _swaps(self, word: str) -> dict[str, float]:
        """The words that may stand in its place, each with how often that leaves the field the same."""
        same, apart = self._neighbours(word)
        return {other: n / (n + apart[other] + DOUBT) for other, n in same.items() if other and n}

    def _harmlessness(self, word: str) -> float:
        """How often a name means the same with this word as without it."""
        same, apart = self._neighbours(word)
        return (same[""] + 2 * UNSEEN_ADDITION) / (same[""] + apart[""] + 2)

    def _neighbours_of(self, word: str) -> tuple[dict[str, float], dict[str, float]]:
        """The words found in its place in the same field, and in another. The empty word stands for none."""
        seen: dict[tuple[Field, str], tuple[bool, float]] = {}
        for field, words in self.lexicon.by_word.get(word, ()):
            at = words.index(word)
            for other, its_field in self._frames(field.subject).get(words[:at] + words[at + 1 :], ()):
                found = (its_field is field, 1.0 if words[1:] else ALONE)
                seen[field, other] = max(found, seen.get((field, other), found))
        same, apart = defaultdict[str, float](float), defaultdict[str, float](float)
        for (_, other), (is_same, worth) in seen.items():
            (same if is_same else apart)[other] += worth * (other != word)
        return same, apart

    def _frames_of(self, subject: int) -> dict[Words, list[tuple[str, Field]]]:
        """Each spelling with one word left out, and the words that fill the gap."""
        frames: dict[Words, list[tuple[str, Field]]] = defaultdict(list)
        for field in self.lexicon.subjects[subject].fields:
            for words in field.spellings:
                frames[words].append(("", field))
                for at, word in enumerate(words):
                    frames[words[:at] + words[at + 1 :]].append((word, field))
        return frames


@lru_cache(maxsize=2)
def usage_of(lexicon: Lexicon) -> Usage:
    return Usage(lexicon)
