"""Tells a harmless difference between two names from one that narrows, by what else the two tables hold."""

from collections.abc import Sequence

from event_pipeline.matching.embedding import Embedder
from event_pipeline.matching.features import Side
from event_pipeline.matching.lexicon import lexicon
from event_pipeline.matching.naming import Reading, is_code, shortens
from event_pipeline.matching.traits import ENOUGH_VALUES
from event_pipeline.matching.words import Words, tokens

NAME_WORDS = frozenset({"name", "title"})
RELATED_WORDS = 0.5  # a cosine


class Context:
    def __init__(self, headers: Sequence[Side], columns: Sequence[Side], embedder: Embedder | None) -> None:
        self._embedder = embedder
        keys = [[side for side in table if _identified(side)] for table in (headers, columns)]
        # A table that opens with a unique `thing_id` is about things, so `thing_` on a header adds nothing.
        subjects = {_identified(table[0]) for table in keys if table and table[0].traits.seldom_repeats}
        self._subject = subjects.pop() if len(subjects) == 1 else ()
        self._things = {_identified(side)[-1] for side in keys[0]} & {_identified(side)[-1] for side in keys[1]}
        self._have_one_name = all(
            sum(side.naming.wordings[0][-1] in NAME_WORDS for side in table) == 1 for table in (headers, columns)
        )

    def explain(self, header: Side, column: Side, reading: Reading) -> str | None:
        """Why the words that differ make no difference, if they do not."""
        extra, missing = reading.extra, reading.missing
        if len(extra) == len(missing):
            pairs = list(zip(extra, missing, strict=True))
            # Any two runs of identifiers look alike, so their values cannot vouch for a swapped word.
            swappable = not _identified(header) and not _identified(column)
            if pairs and all((swappable and _are_close(*pair)) or self._abbreviates(*pair) for pair in pairs):
                return f'"{" ".join(extra)}" stands for "{" ".join(missing)}".'
        if _are_initials(header, column) or _are_initials(column, header):
            return "One name is the other's initials."
        if reading.verdict != "narrower":
            return None
        added = extra or missing
        if any(word in lexicon().sides or word in lexicon().narrowing or is_code(word) for word in added):
            return None
        shorter = min(header.naming.wordings[0], column.naming.wordings[0], key=len)
        if added == self._subject or self._name_the_rows(header, column, shorter):
            return f'"{" ".join(added)}" only says what each row is about.'
        if set(added) <= self._things and len(shorter) > 1 and shorter[0] in lexicon().sides:
            return f'"{shorter[0]}" already says which {" ".join(added)} is meant.'
        if added == ("type",) and header.traits.family == "text" and header.traits.distinct & column.traits.distinct:
            return '"type" only says that the values are labels.'
        return None

    def _name_the_rows(self, header: Side, column: Side, shorter: Words) -> bool:
        unique = header.traits.seldom_repeats and column.traits.seldom_repeats
        return self._have_one_name and unique and len(shorter) == 1 and shorter[0] in NAME_WORDS

    def _abbreviates(self, word: str, other: str) -> bool:
        short, long = sorted((word, other), key=len)
        if self._embedder is None or len(short) > 4 or not short.isascii() or not shortens(short, long):
            return False
        # With a vowel, the short one may be a word in its own right.
        vectors = self._embedder.embed([short, long])
        related = not set(short) & set("aeiouy") or vectors[0] @ vectors[1] >= RELATED_WORDS
        return bool(related) and self._embedder.knows(long)


def _are_initials(short: Side, long: Side) -> bool:
    """Initials fit many names, so they count only for dates, or for text that both sides hold."""
    words = tokens(long.naming.written[0])
    initials = {("".join(word[0] for word in words if word != skipped),) for skipped in ("", "of")}
    vouched = short.traits.family == "moment" or (
        short.traits.family == "text" and len(short.traits.distinct & long.traits.distinct) >= ENOUGH_VALUES
    )
    return len(words) > 1 and short.naming.wordings[0] in initials and vouched


def _are_close(word: str, other: str) -> bool:
    return any(word in group and other in group for group in lexicon().close)


def _identified(side: Side) -> Words:
    """The `thing` of `thing_id`."""
    words = side.naming.wordings[0]
    return words[:-1] if words[-1] == "id" else ()
