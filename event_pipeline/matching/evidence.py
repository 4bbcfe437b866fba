"""Says in words what speaks for a pair, and what against it."""

from collections.abc import Sequence

from event_pipeline.matching.columns import TargetColumn
from event_pipeline.matching.conflicts import narrowing_words, opposed_words, other_unit
from event_pipeline.matching.lexicon import Field
from event_pipeline.matching.names import spelling
from event_pipeline.matching.sides import Side
from event_pipeline.matching.traits import FAMILY_WORDS, are_out_of_scale, clear_difference
from event_pipeline.matching.words import plain_words

IDENTIFIER_WORDS = frozenset({"id", "number", "key", "code", "reference", "sequence"})
COORDINATES, FULL_CIRCLE = frozenset({"latitude", "longitude"}), 360


def difference(header: Side, column: Side) -> str | None:
    """Why the values cannot be taken for the column's without asking. It is enough to be like one partner's."""

    def from_every_partner(identifiers: bool) -> str | None:
        found = [clear_difference(header.traits, theirs, identifiers) for theirs in (column.traits, *column.deliveries)]
        return found[0] if all(found) else None

    # The names can only excuse a difference, and reading them takes the lexicon.
    if not from_every_partner(identifiers=False) or all(map(_are_degrees, (header, column))):
        return None
    return from_every_partner(are_identifiers(header, column))


def are_identifiers(header: Side, column: Side) -> bool:
    return any(side.naming.own[-1] in IDENTIFIER_WORDS for side in (header, column))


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


def against_intent(header: Side, column: Side, target: TargetColumn) -> str:
    """What the user has said of the column that this header goes against."""
    mine, naming = header.naming.own, column.naming
    # The unit that is declared goes before any that a name or the description mentions.
    for said in (plain_words(target.unit), sum(naming.wordings, naming.described)):
        if found := other_unit(mine, said):
            return f'The header says "{found[0]}", but the column is in "{found[1]}".'
    ruled_out = (name for name in target.is_not if (words := set(plain_words(name))) and words <= set(mine))
    return next((f'The intent says that the column is not "{name}".' for name in ruled_out), "")


def lesser_difference(header: Side, column: Side) -> str:
    """One that would not be held against the column's own name."""
    mine, theirs = header.traits, column.traits
    if mine.family == theirs.family == "datetime" and theirs.count and mine.is_day != theirs.is_day:
        return "One side has a time of day, and the other only a date."
    is_far = are_out_of_scale(mine, theirs) and not are_identifiers(header, column)
    return "The values are few, and of quite another size than the column's." if is_far else ""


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
    name, words = max(zip(naming.written, naming.wordings, strict=False), key=lambda each: len({*each[1]} & {*mine}))
    if common := [word for word in mine if word in words]:
        rest = " ".join(word for word in mine if word not in common)
        return f'The header and "{name}" both say "{" ".join(common)}".' + f' The header adds "{rest}".' * bool(rest)
    if common := [word for word in mine if word in naming.described]:
        return f'The column\'s description says "{" ".join(common)}".'
    return "The names share no word."


def why_unmatched(headers: Sequence[str], targets: Sequence[TargetColumn]) -> list[str]:
    """For each header. The first column that rules it out is named."""
    reasons: dict[str, str] = {}
    for target in reversed(targets):
        refused = f"A reviewer has kept it out of {target.name}, and no other column is close enough."
        denied = f"The intent says that it is not {target.name}, and no other column is close enough."
        reasons |= dict.fromkeys(map(spelling, target.refused), refused)
        reasons |= dict.fromkeys(map(spelling, target.is_not), denied)
    return [reasons.get(spelling(header), "No column is close enough in name and values.") for header in headers]
