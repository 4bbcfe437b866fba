"""Decides whether a matched pair is sure, and words the evidence."""

from event_pipeline.matching.context import Context
from event_pipeline.matching.features import Side
from event_pipeline.matching.naming import read
from event_pipeline.matching.scoring import Choice
from event_pipeline.matching.traits import FAMILY_WORDS, clear_difference

Verdict = tuple[bool, tuple[str, ...]]

SURE_IF_SAME = 0.7
SURE_IF_CLOSE = 0.8
CLEAR_MARGIN = 1.0
IDENTIFIER_WORDS = frozenset({"id", "number", "key", "code", "reference", "sequence"})


def judge_identical(header: Side, column: Side, alias: str | None, contested: bool) -> Verdict:
    name = f'"{alias}" has filled this column before.' if alias else "The header is the column's name."
    difference = _difference(header, column)
    evidence: tuple[str, ...] = (name, difference or _likeness(header, column))
    if contested:
        evidence += ("Another header or column has the same claim.",)
    return not difference and not contested, evidence


def judge_chosen(
    header: Side, column: Side, meaning: float, choice: Choice, confidence: float, context: Context
) -> Verdict:
    """Sure needs the names to say the same, the values to agree, and no close rival."""
    family = header.traits.family if header.traits.family == column.traits.family else None
    reading = read(header.naming, column.naming, family)
    difference = _difference(header, column)
    if family == "moment" and header.traits.is_day != column.traits.is_day:
        difference = "One side has a time of day, and the other only a date."
    excuse = context.explain(header, column, reading)
    evidence = [excuse or reading.why]
    if reading.verdict not in ("same", "opposed") and meaning >= 0.4:
        evidence.append(f"The names are close in meaning ({meaning:.2f} of 1).")
    evidence.append(difference or _likeness(header, column))
    rivalled = min(choice.row_margin, choice.column_margin) < CLEAR_MARGIN
    if rivalled:
        evidence.append(f"Another {'column' if choice.row_margin < CLEAR_MARGIN else 'header'} fits nearly as well.")
    names_agree = confidence >= SURE_IF_SAME if reading.verdict == "same" else excuse and confidence >= SURE_IF_CLOSE
    values_agree = header.traits.count and column.traits.count and not difference
    return bool(names_agree and values_agree and not rivalled), tuple(evidence)


def _difference(header: Side, column: Side) -> str | None:
    identifiers = any(side.naming.wordings[0][-1] in IDENTIFIER_WORDS for side in (header, column))
    return clear_difference(header.traits, column.traits, identifiers)


def _likeness(header: Side, column: Side) -> str:
    mine, theirs = header.traits, column.traits
    if mine.family is None or theirs.family is None:
        return f"The {'column' if mine.family else 'file'} has no values to compare."
    if mine.family == "text" and (common := len(mine.distinct & theirs.distinct)):
        return f"{common} of {len(mine.distinct)} sampled values are already in the column."
    examples = f'"{mine.examples[0][:40]}" here and "{theirs.examples[0][:40]}" in the column'
    if mine.family != theirs.family:
        return f"The values are such as {examples}."
    return f"Both hold {FAMILY_WORDS[mine.family]}, such as {examples}."
