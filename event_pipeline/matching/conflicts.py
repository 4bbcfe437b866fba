"""Whether two names have words that keep them from surely meaning the same."""

from event_pipeline.matching.names import narrows, opposed_words
from event_pipeline.matching.words import plain_words, vocabulary


def words_conflict(header: str, column: str) -> bool:
    """They have opposed words, such as start and end, or only one has a word that narrows it, such as vip."""
    known = vocabulary((header, column))
    mine, theirs = plain_words(header, known), plain_words(column, known)
    return bool(opposed_words(mine, theirs)) or any(map(narrows, set(mine) ^ set(theirs)))
