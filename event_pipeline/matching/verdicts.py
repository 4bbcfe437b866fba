"""Decides whether a matched pair is sure, and words the evidence."""

from dataclasses import dataclass

from event_pipeline.matching.context import Context
from event_pipeline.matching.features import Side
from event_pipeline.matching.names import is_code, narrows, read
from event_pipeline.matching.scorer import Choice
from event_pipeline.matching.traits import FAMILY_WORDS, clear_difference

Verdict = tuple[bool, tuple[str, ...]]

SURE_IF_AGREED = 0.85
SURE_IF_BOTH_NAME_ROWS = 0.95
CLOSE_MEANING = 0.4  # a cosine
CLEAR_MARGIN = 1.0
WIDE_MARGIN = 3.5  # more than naming the rows earns a pair by itself
IDENTIFIER_WORDS = frozenset({"id", "number", "key", "code", "reference", "sequence"})


@dataclass(frozen=True)
class Appraisal:
    """What the names and values of one pair say, whatever its rivals."""

    names_agree: bool
    names_conflict: bool  # by opposed or narrowing words, or by two codes
    values_agree: bool
    name_rows: bool  # one is called "name", and the other after what the rows are
    evidence: tuple[str, ...]


def judge_identical(header: Side, column: Side, alias: str | None, contested: bool) -> Verdict:
    name = f'"{alias}" has filled this column before.' if alias else "The header is the column's name."
    difference = _difference(header, column)
    evidence: tuple[str, ...] = (name, difference or _likeness(header, column))
    if contested:
        evidence += ("Another header or column has the same claim.",)
    return not difference and not contested, evidence


def appraise(header: Side, column: Side, meaning: float, context: Context) -> Appraisal:
    family = header.traits.family if header.traits.family == column.traits.family else None
    reading = read(header.naming, column.naming, family)
    difference = _difference(header, column)
    if family == "datetime" and header.traits.is_day != column.traits.is_day:
        difference = "One side has a time of day, and the other only a date."
    excuse = context.explain(header, column, reading)
    name_rows = context.thing_and_name(header, column)
    evidence = [excuse or ("Each is the column that names its table's rows." if name_rows else reading.why)]
    if reading.verdict not in ("same", "opposed") and meaning >= CLOSE_MEANING:
        evidence.append(f"The names are close in meaning ({meaning:.2f} of 1).")
    differing = reading.extra + reading.missing
    conflict = reading.verdict == "opposed" or any(map(narrows, differing))
    both_coded = any(map(is_code, reading.extra)) and any(map(is_code, reading.missing))
    return Appraisal(
        names_agree=reading.verdict == "same" or bool(excuse),
        names_conflict=conflict or (both_coded and family == "number"),
        values_agree=bool(header.traits.count and column.traits.count and not difference),
        name_rows=name_rows,
        evidence=(*evidence, difference or _likeness(header, column)),
    )


def judge_chosen(appraisal: Appraisal, choice: Choice, confidence: float) -> Verdict:
    """Sure needs the names to say the same, the values to agree, and no close rival."""
    margin = min(choice.row_margin, choice.column_margin)
    if margin < CLEAR_MARGIN:
        rival = "column" if choice.row_margin < CLEAR_MARGIN else "header"
        return False, (*appraisal.evidence, f"Another {rival} fits nearly as well.")
    by_names = appraisal.names_agree and confidence >= SURE_IF_AGREED
    by_role = appraisal.name_rows and confidence >= SURE_IF_BOTH_NAME_ROWS and margin >= WIDE_MARGIN
    return appraisal.values_agree and (by_names or by_role), appraisal.evidence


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
