"""Tells a harmless difference between two names from one that narrows, by what else the two tables hold."""

from collections.abc import Sequence

from event_pipeline.matching.embedding import Embedder
from event_pipeline.matching.features import Side, row_namer
from event_pipeline.matching.lexicon import lexicon
from event_pipeline.matching.names import NAME_WORDS, Reading, is_code, narrows, shortens
from event_pipeline.matching.traits import ENOUGH_VALUES, closely_alike, share_labels
from event_pipeline.matching.words import Words, tokens

RELATED_WORDS = 0.5  # a cosine
SHORTEST_CUT = 3  # fewer letters could be the start of anything
ROLE_ENDINGS = ("er", "or", "ee", "ed", "ing")


class Context:
    def __init__(self, headers: Sequence[Side], columns: Sequence[Side], embedder: Embedder | None) -> None:
        self._embedder = embedder
        keys = [[side for side in table if _identified(side)] for table in (headers, columns)]
        # A table that opens with a unique `thing_id` is about things, so `thing_` on a header adds nothing.
        subjects = {_identified(table[0]) for table in keys if table and table[0].traits.seldom_repeats}
        self._subject = subjects.pop() if len(subjects) == 1 else ()
        self._things = {_identified(side)[-1] for side in keys[0]} & {_identified(side)[-1] for side in keys[1]}
        self._namers = row_namer(headers), row_namer(columns)
        self._words = [{word for side in table for word in side.naming.wordings[0]} for table in (headers, columns)]

    def explain(self, header: Side, column: Side, reading: Reading) -> str | None:
        """Why the words that differ make no difference, if they do not."""
        if reading.verdict in ("same", "opposed"):
            return None
        extra, missing = reading.extra, reading.missing
        if self._stand_for(header, column, extra, missing):
            return f'"{" ".join(extra)}" stands for "{" ".join(missing)}".'
        if _are_initials(header, column) or _are_initials(column, header):
            return "One name is the other's initials."
        if any(map(narrows, extra + missing)):
            return None
        if self._name_the_rows(header, column):
            return "Each is the one column that names its table's rows."
        return self._adds_nothing(header, column, extra or missing) if reading.verdict == "narrower" else None

    def _adds_nothing(self, header: Side, column: Side, added: Words) -> str | None:
        shorter = min(header.naming.wordings[0], column.naming.wordings[0], key=len)
        if set(added) - {"in"} <= lexicon().units and closely_alike(header.traits, column.traits):
            return f'"{" ".join(added)}" only gives the unit, and the values are of one size.'
        if any(map(is_code, added)):
            return None
        if added == self._subject:
            return f'"{" ".join(added)}" only says what each row is about.'
        if set(added) <= self._things and len(shorter) > 1 and shorter[0] in lexicon().sides:
            return f'"{shorter[0]}" already says which {" ".join(added)} is meant.'
        labels = header.traits.family == "text" and header.traits.distinct & column.traits.distinct
        if added in (("type",), ("category",), ("code",)) and labels:
            return f'"{added[0]}" only says that the values are labels.'
        return None

    def thing_and_name(self, header: Side, column: Side) -> bool:
        """`name` in one table and `thing` in the other, where each names the rows."""
        things = self._things_named(header, column)
        if self._embedder is None or things is None or len(things) != 1:
            return False
        # A work has a title, but the first names in its table may be its makers'.
        is_titled = any("title" in side.naming.wordings[0] for side in (header, column))
        return not (is_titled or is_code(things[0]) or narrows(things[0]) or things[0].endswith("name"))

    def _name_the_rows(self, header: Side, column: Side) -> bool:
        """`name` in one table and `thing_name` in the other."""
        things = self._things_named(header, column)
        both_say_name = all(NAME_WORDS.intersection(side.naming.wordings[0]) for side in (header, column))
        return things is not None and both_say_name and not any(map(is_code, things))

    def _things_named(self, header: Side, column: Side) -> Words | None:
        """What one of the two row-naming columns says, if the other says only "name"."""
        if header is not self._namers[0] or column is not self._namers[1]:
            return None
        things = [tuple(w for w in side.naming.wordings[0] if w not in NAME_WORDS) for side in (header, column)]
        return None if all(things) else max(things)

    def _stand_for(self, header: Side, column: Side, extra: Words, missing: Words) -> bool:
        # Any two runs of identifiers look alike, so their values cannot vouch for a swapped word.
        swappable = not _identified(header) and not _identified(column)
        vouched = swappable and closely_alike(header.traits, column.traits)
        groups = lexicon().near if share_labels(header.traits, column.traits) else lexicon().close

        def stands_for(word: str, other: str) -> bool:
            grouped = any(word in group and other in group for group in groups)
            return (swappable and grouped) or self._abbreviates(word, other, vouched)

        return len(extra) == len(missing) > 0 and all(map(stands_for, extra, missing))

    def _abbreviates(self, word: str, other: str, vouched: bool) -> bool:
        short, long = sorted((word, other), key=len)
        if self._embedder and len(short) >= SHORTEST_CUT and long == f"{short}s":
            return vouched and self._embedder.knows(short) and self._embedder.knows(long)  # a plural, and no code
        if self._embedder is None or not short.isascii() or not shortens(short, long):
            return False
        # A table that has both words tells them apart.
        if not self._embedder.knows(long) or any({short, long} <= words for words in self._words):
            return False
        if not set(short) & set("aeiouy"):
            return True
        is_word = self._embedder.knows(short)
        if is_word and (short in lexicon().whole_words or long.endswith(ROLE_ENDINGS)):
            return False
        if len(short) >= SHORTEST_CUT and (vouched or (not is_word and long.startswith(short))):
            return True
        vectors = self._embedder.embed([short, long])
        return len(short) <= 4 and bool(vectors[0] @ vectors[1] >= RELATED_WORDS)


def _are_initials(short: Side, long: Side) -> bool:
    """Initials fit many names, so they count only for dates, text that both sides hold, or three words or more."""
    words = tokens(long.naming.written[0])
    initials = {("".join(word[0] for word in words if word != skipped),) for skipped in ("", "of")}
    vouched = (
        short.traits.family == "datetime"
        or (short.traits.family == "text" and len(short.traits.distinct & long.traits.distinct) >= ENOUGH_VALUES)
        or (len(words) > 2 and min(map(len, words)) > 1 and closely_alike(short.traits, long.traits))
    )
    return len(words) > 1 and short.naming.wordings[0] in initials and vouched


def _identified(side: Side) -> Words:
    """The `thing` of `thing_id`."""
    words = side.naming.wordings[0]
    return words[:-1] if words[-1] == "id" else ()
