"""How a profiled column would fill a new column or an existing one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import BOOLEAN, TEXT, TIME, Column, ColumnType
from event_pipeline.values.datetime_fits import ask_about_day_numbers, fit_datetimes
from event_pipeline.values.day_numbers import EPOCHS
from event_pipeline.values.evidence import Evidence, Tally, total
from event_pipeline.values.findings import Fit
from event_pipeline.values.header_hints import hints
from event_pipeline.values.lookalikes import unless_codes, unless_durations
from event_pipeline.values.nested import TEXT_KEY, field_type, pair_fields
from event_pipeline.values.number_fits import fit_numbers
from event_pipeline.values.profile import ColumnProfile
from event_pipeline.values.scalar_casts import is_whole


def fit(
    profile: ColumnProfile,
    wanted: ColumnType | None,
    known: ValueFormat,
    answered: bool = False,
    comma_likely: bool = False,
    dot_likely: bool = False,
) -> Fit:
    """`wanted` is None for a new column, and `known` is what is stored or answered for the partner.

    `answered` means that a person chose `known` for this very file, so that cells which go against it are invalid.
    `comma_likely` means that the file is separated by semicolons, or has decimal commas elsewhere.
    `dot_likely` means that it has decimal dots elsewhere.
    While there are ambiguities, the type and the invalid values are those of a likely reading.
    """
    asked = wanted, known, answered, comma_likely, dot_likely
    if (found := profile.fits.get(asked)) is None:
        found = profile.fits[asked] = fit_evidence(profile.evidence, *asked)
    return found


def fit_evidence(
    evidence: Evidence,
    wanted: ColumnType | None,
    known: ValueFormat,
    answered: bool = False,
    comma_likely: bool = False,
    dot_likely: bool = False,
) -> Fit:
    wanted = _grown(evidence, wanted)
    if not (wanted.is_nested if wanted else evidence.fields or evidence.item):
        return _fit_scalars(evidence, wanted, known, answered, comma_likely, dot_likely)
    bare = any(style.unit != "%" for part in _parts(evidence) for style in part.numbers)
    nested = _NestedFitter(answered, comma_likely, dot_likely, percent_allowed=not bare or known.unit == "%")
    # The leaves share one format, so what a later one proves must be put to the earlier ones.
    while (found := nested.fit(evidence, wanted, known)).format != known:
        known = found.format
    return found


def _grown(evidence: Evidence, wanted: ColumnType | None) -> ColumnType | None:
    """XML declares no shape, so any file may be the first to repeat an element or to give it attributes."""
    if wanted is None or evidence.native:
        return wanted
    if evidence.lists.count and not wanted.item:
        return ColumnType(kind="list", item=wanted)
    if TEXT_KEY in evidence.fields and not wanted.is_nested:
        return ColumnType(kind="struct", fields=(Column(name=TEXT_KEY, type=wanted),))
    return wanted


def _fit_scalars(
    evidence: Evidence,
    wanted: ColumnType | None,
    known: ValueFormat,
    answered: bool,
    comma_likely: bool,
    dot_likely: bool,
) -> Fit:
    if wanted:
        found = _fit_existing(evidence, wanted, known, answered, comma_likely)
    else:
        found = _fit_new(evidence, known, answered, comma_likely, dot_likely)
    marks = evidence.null_marks
    return found if found.type == TEXT else replace(found, nulled=marks.count, nulled_examples=marks.examples)


def _fit_existing(
    evidence: Evidence, wanted: ColumnType, known: ValueFormat, answered: bool, comma_likely: bool
) -> Fit:
    if wanted.is_number:
        return fit_numbers(evidence, wanted, known, answered, comma_likely)
    if wanted.is_temporal:
        return fit_datetimes(evidence, wanted, known, answered)
    if wanted.kind == "boolean":
        words = evidence.words
        invalid_values = total(
            [words["other"], words["non_finite"], evidence.free_text, evidence.structs, evidence.lists]
        )
        return Fit(wanted, known, invalid_values.count, invalid_values.examples)
    return Fit(wanted, known)


def _fit_new(evidence: Evidence, known: ValueFormat, answered: bool, comma_likely: bool, dot_likely: bool) -> Fit:
    if not evidence.valued:
        return Fit(TEXT, known)
    if evidence.words["boolean"].count == evidence.valued:
        return Fit(BOOLEAN, known)
    # The family is chosen before an answer makes invalid values of the cells that go against it.
    numbers = fit_numbers(evidence, None, known, False, comma_likely)
    if numbers.type.is_number and not numbers.invalid_values and known.meaning not in EPOCHS:
        if evidence.day_numbers.count == evidence.valued and "date" in hints(evidence.name) and not known.meaning:
            return replace(numbers, ambiguities=(ask_about_day_numbers(evidence, "number"),))
        is_bare = not any(style.unit or style.side for style in evidence.numbers)
        if evidence.native == TEXT and is_whole(numbers.type) and is_bare:
            return Fit(TEXT, known)
        numbers = fit_numbers(evidence, None, known, True, comma_likely) if answered else numbers
        return unless_codes(evidence, numbers, known, comma_likely, dot_likely)
    dates = fit_datetimes(evidence, None, known.replace(zone=None), False)
    if dates.type.is_temporal and not dates.invalid_values:
        dates = fit_datetimes(evidence, None, known, answered)
        return unless_durations(evidence, dates, known) if dates.type == TIME else dates
    return Fit(TEXT, known)


def _parts(evidence: Evidence) -> Iterator[Evidence]:
    yield evidence
    for part in (*evidence.fields.values(), *filter(None, [evidence.item])):
        yield from _parts(part)


@dataclass(frozen=True)
class _NestedFitter:
    answered: bool
    comma_likely: bool
    dot_likely: bool
    percent_allowed: bool  # a format whose unit is % reads no other number

    def fit(self, evidence: Evidence, wanted: ColumnType | None, known: ValueFormat) -> Fit:
        wanted = _grown(evidence, wanted)
        if wanted and evidence.scalars and not evidence.structs.count and (inner := field_type(wanted, TEXT_KEY)):
            text = self.fit(evidence, inner, known)
            fields = (field.replace(type=text.type) if field.name == TEXT_KEY else field for field in wanted.fields)
            return replace(text, type=wanted.replace(fields=tuple(fields)))
        if wanted.kind == "struct" if wanted else evidence.fields and evidence.structs.count == evidence.filled:
            return self._fit_struct(evidence, wanted, known)
        if wanted and wanted.item and evidence.filled and not evidence.lists.count:
            single = self.fit(evidence, wanted.item, known)
            return replace(single, type=wanted.replace(item=single.type))
        if wanted.item if wanted else evidence.item and evidence.lists.count == evidence.filled:
            item = self.fit(evidence.item or Evidence("", None), wanted.item if wanted else None, known)
            return _whole(evidence, ColumnType(kind="list", item=item.type), item.format, [item])
        found = _fit_scalars(evidence, wanted, known, self.answered, self.comma_likely, self.dot_likely)
        other_unit = found.format.unit != known.unit and (
            known.unit or (found.format.unit == "%" and not self.percent_allowed)
        )
        if other_unit or (wanted is None and (found.ambiguities or found.invalid_values)):
            return Fit(TEXT, known)
        return found

    def _fit_struct(self, evidence: Evidence, wanted: ColumnType | None, known: ValueFormat) -> Fit:
        fields = {field.name: field for field in wanted.fields} if wanted else {}
        parts, pairs = [], pair_fields(evidence.fields, wanted)
        for given, part in evidence.fields.items():
            name = pairs.get(given, given)
            old = fields.get(name)
            if part.present or not wanted:
                parts.append(found := self.fit(part, old.type if old else None, known))
                fields[name] = old.replace(type=found.type) if old else Column(name=name, type=found.type)
                known = found.format
        return _whole(evidence, ColumnType(kind="struct", fields=tuple(fields.values())), known, parts)


def _whole(evidence: Evidence, type: ColumnType, format: ValueFormat, parts: list[Fit]) -> Fit:
    """The fit of structs or lists, from those of their parts. A cell with several invalid values counts for each."""
    right, wrong = (evidence.structs, evidence.lists) if type.kind == "struct" else (evidence.lists, evidence.structs)
    inside = total([Tally(part.invalid_values, part.invalid_examples) for part in parts])
    inside.count = min(inside.count, right.count)
    invalid_values = total([inside, wrong, evidence.free_text, evidence.null_marks, *evidence.words.values()])
    ambiguities = sorted((one for part in parts for one in part.ambiguities), key=lambda one: one.contradicts)
    asked = tuple({one.kind: one for one in ambiguities}.values())
    marks = total([Tally(part.nulled, part.nulled_examples) for part in parts])
    return Fit(type, format, invalid_values.count, invalid_values.examples, asked, marks.count, marks.examples)
