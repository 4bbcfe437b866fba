"""What the lexicon's spellings show of single words, whatever the subject."""

from collections import defaultdict
from functools import cache, lru_cache

from event_pipeline.matching.lexicon import Field, Lexicon
from event_pipeline.matching.words import Words

UNSEEN_ADDITION = 0.3  # how often a word that the lexicon never adds leaves a name's meaning alone
ALONE = 0.3  # two whole spellings of one field say less about their words than two that differ in one word
DOUBT = 1.5  # counted against every swap, so that one example proves little
MAX_WORDS = 2**15  # that are remembered


class Usage:
    """Two spellings of one subject that differ in one word are either one field or two."""

    def __init__(self, lexicon: Lexicon) -> None:
        self.lexicon = lexicon
        self._learned, self._frames = lru_cache(MAX_WORDS)(self._learn), cache(self._frames_of)
        self.subjects_with = lru_cache(MAX_WORDS)(self._subjects_with)

    def swaps(self, word: str) -> dict[str, float]:
        """The words that may stand in its place, each with how often that leaves the field the same."""
        return self._learned(word)[0]

    def harmlessness(self, word: str) -> float:
        """How often a name means the same with this word as without it."""
        return self._learned(word)[1]

    def _subjects_with(self, word: str) -> tuple[int, ...]:
        return tuple({field.subject for field, _ in self.lexicon.by_word.get(word, ())})

    def _learn(self, word: str) -> tuple[dict[str, float], float]:
        same, apart = self._neighbours_of(word)
        swaps = {other: n / (n + apart[other] + DOUBT) for other, n in same.items() if other and n}
        return swaps, (same[""] + 2 * UNSEEN_ADDITION) / (same[""] + apart[""] + 2)

    def _neighbours_of(self, word: str) -> tuple[dict[str, float], dict[str, float]]:
        """The words found in its place in the same field, and how often in another. The empty word stands for none."""
        in_same, in_another = dict[tuple[Field, str], float](), dict[tuple[Field, str], float]()
        # Longer spellings come last, since their word on a pair outweighs that of a lone word.
        for field, words in sorted(self.lexicon.by_word.get(word, ()), key=lambda found: len(found[1]) > 1):
            at, worth = words.index(word), 1.0 if words[1:] else ALONE
            for other, its_field in self._frames(field.subject).get(words[:at] + words[at + 1 :], ()):
                (in_same if its_field is field else in_another)[field, other] = worth
        same, apart = defaultdict[str, float](float), defaultdict[str, float](float)
        for (_, other), worth in in_same.items():
            same[other] += worth * (other != word)
        for (field, other), worth in in_another.items():
            if (other in same or not other) and (field, other) not in in_same:
                apart[other] += worth * (other != word)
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
