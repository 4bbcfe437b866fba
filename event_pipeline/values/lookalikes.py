"""Values that read as numbers or times of day, but would lose what was written as either."""

from dataclasses import replace

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import TEXT
from event_pipeline.values.evidence import Evidence, total
from event_pipeline.values.findings import Ambiguity, Fit
from event_pipeline.values.header_hints import hints
from event_pipeline.values.words import quoted

_TEXT_OR_NUMBER = {meaning: {"meaning": meaning} for meaning in ("text", "number")}


def unless_codes(evidence: Evidence, numbers: Fit, known: ValueFormat, comma_likely: bool, dot_likely: bool) -> Fit:
    """The fit of a new column's numbers, or text if they are dotted codes or short lists."""
    said, fractions, mark = hints(evidence.name), evidence.fractions, numbers.format.decimal_mark or "."
    if not numbers.type.scale or known.meaning == "number" or (evidence.native and evidence.native.is_number):
        return numbers
    if "code" in said:
        return _text(known, "its header names a code, whose last zero counts")
    if "quantity" in said or not fractions.all_bare:
        return numbers
    if pair := fractions.merging(mark):
        return _text(known, f'"{pair[0]}" and "{pair[1]}" would become one number')
    if mark == "." or known.decimal_mark == "," or not fractions.could_be_pairs:
        return numbers
    example = quoted(total([tally for style, tally in evidence.numbers.items() if style.marks == ","]).examples[0])
    if dot_likely and (comma_likely or fractions.lengths == [2]) and not fractions.is_ragged:
        text = f"{example} could be a list or a number, since other columns have decimal dots"
        return replace(numbers, ambiguities=(Ambiguity("meaning", text, _TEXT_OR_NUMBER),))
    if dot_likely or (fractions.is_ragged and not comma_likely):
        return _text(known, f"{example} looks like a list, and not like a number with a decimal comma")
    return numbers


def unless_durations(evidence: Evidence, times: Fit, known: ValueFormat) -> Fit:
    """The fit of a new column's times of day, or text if they may be lengths of time."""
    said, clocks = hints(evidence.name), evidence.clocks
    if clocks.with_meridiem or (evidence.native and evidence.native.is_temporal):
        return times
    mostly_small = 2 * clocks.before_dawn > clocks.count and (clocks.unpadded or not clocks.past_noon)
    unexplained = clocks.unpadded and not clocks.past_noon and "time" not in said
    if "clock" not in said and ("duration" in said or mostly_small or unexplained):
        example = total(list(evidence.date_times.by_traits.values())).examples[0]
        return _text(known, f"{quoted(example)} may be a length of time, and not a time of day")
    return times


def _text(known: ValueFormat, reason: str) -> Fit:
    return Fit(TEXT, known, why_text=reason)
