"""Says in words what speaks for a pair, and what against it."""

from event_pipeline.matching.conflicts import narrowing_words, opposed_words
from event_pipeline.matching.lexicon import Field
from event_pipeline.matching.sides import Side
from event_pipeline.matching.traits import FAMILY_WORDS, clear_difference

IDENTIFIER_WORDS = frozenset({"id", "number", "key", "code", "reference", "sequence"})
COORDINATES, FULL_CIRCLE = frozenset({"latitude", "longitude"}), 360


def difference(header: Side, column: Side) -> str | None:
    """Why the values cannot be taken for the column's without asking. It is enough to be like one partner's."""
    identifiers = any(side.naming.own[-1] in IDENTIFIER_WORDS for side in (header, column))
    if all(map(_are_degrees, (header, column))):
        return None
    found = [clear_difference(header.traits, theirs, identifiers) for theirs in (column.traits, *column.deliveries)]
    return found[0] if all(found) else None


def _are_degrees(side: Side) -> bool:
    """Partners in different places have coordinates of any size and sign."""
    quantiles, words = side.traits.quantiles, (word for words in side.naming.wordings for word in words)
    return quantiles is not None and bool(abs(quantiles).max() <= FULL_CIRCLE) and not COORDINATES.isdisjoint(words)


def about_values(header: Side, column: Side) -> str:
    mine, theirs = header.traits, column.traits
    if not (mine.count and theirs.count and mine.family):
        return f"The {'column' if mine.count else 'file'} has no values to compare."
    if differs := difference(header, column):
        return differs
    if mine.family == "text" and (common := len(mine.distinct & theirs.distinct)):
        return f"{common} of {len(mine.distinct)} sampled values are already in the column."
    examples = f'"{mine.examples[0][:40]}" here and "{theirs.examples[0][:40]}" in the column'
    if mine.family != theirs.family:
        return f"The values are such as {examples}."
    return f"Both hold {FAMILY_WORDS[mine.family]}, such as {examples}."


def about_times(header: Side, column: Side) -> str:
    mine, theirs = header.traits, column.traits
    differ = mine.family == theirs.family == "datetime" and theirs.count and mine.is_day != theirs.is_day
    return "One side has a time of day, and the other only a date." if differ else ""


def about_names(header: Side, column: Side, known_as: tuple[str, Field] | None) -> str:
    """`known_as` is the subject and field that the lexicon has for both."""
    mine, naming = header.naming.own, column.naming
    for position, theirs in enumerate(naming.wordings):
        if sorted(mine) == sorted(theirs):
            if position < len(naming.written):
                return f'The header has the same words as "{naming.written[position]}".'
            return f'The column\'s description also calls it "{" ".join(theirs)}".'
    if clash := opposed_words(mine, naming.own):
        return f'"{clash[0]}" and "{clash[1]}" are opposed.'
    if narrowing := narrowing_words(mine, naming.own):
        side = "header" if narrowing[0] in mine else "column"
        return f'Only the {side} says "{narrowing[0]}", which may narrow it.'
    if known_as:
        return f'In tables of {known_as[0]}, both are names for "{known_as[1].name}".'
    if common := [word for word in mine if any(word in words for words in naming.wordings)]:
        rest = " ".join(word for word in mine if word not in common)
        return f'Both names say "{" ".join(common)}".' + f' Only the header says "{rest}".' * bool(rest)
    if common := [word for word in mine if word in naming.described]:
        return f'The column\'s description says "{" ".join(common)}".'
    return "The names share no word."
