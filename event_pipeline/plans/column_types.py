"""Settles the type and format with which one header fills its column, and what must be asked first."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from event_pipeline.errors import PipelineError
from event_pipeline.plans.plan import Question
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import TEXT, ColumnType
from event_pipeline.values.findings import Fit
from event_pipeline.values.fits import fit
from event_pipeline.values.profile import ColumnProfile

# A partner's answer to these holds for all their columns. Such a question goes by the column's bare name.
PARTNER_KINDS = ("date_order", "decimal_mark")
# Never read as empty unasked.
_BLANK_WORDS = frozenset({"nan", "?", "."})


@dataclass(frozen=True)
class Filled:
    """A column whose type is known before the file is looked at."""

    name: str
    type: ColumnType
    units: set[str]
    has_values: bool
    is_declared: bool
    is_in_intent: bool  # with this very type


@dataclass
class Typing:
    """One header's values on their way into a column."""

    profile: ColumnProfile
    topic: str  # what its questions' ids start with
    known: ValueFormat
    answers: Mapping[str, str]
    comma_likely: bool = False
    dot_likely: bool = False
    questions: list[Question] = field(default_factory=list)
    overruled: bool = False
    holds_type: bool = False

    def as_told(self, wanted: ColumnType, present: ColumnType | None) -> Fit:
        """Naming the type that the column has keeps it, whatever the file holds."""
        found = self.settle(wanted)
        if found.type != wanted != present:
            raise PipelineError(f'"{self.profile.header}" does not fit {wanted} without change. It needs {found.type}.')
        return self._held_to(wanted, found)

    def for_column(self, column: Filled, too_many_invalid: bool) -> Fit:
        wanted = column.type
        if too_many_invalid and not column.is_declared and self._ask_about_invalid(column) == "text":
            return self._as_text(wanted)
        found = self.settle(wanted)
        if found.type != wanted and self._keeps_type(column, found.type):
            found = self._held_to(wanted, found)
        unit = found.format.unit
        is_other_unit = found.type.number_paths and unit and column.units and unit not in column.units
        return self._as_text(wanted) if is_other_unit and self._ask_about_unit(column, str(unit)) == "text" else found

    def _as_text(self, wanted: ColumnType) -> Fit:
        return self.settle(wanted.replace(item=TEXT) if wanted.item and not wanted.item.is_nested else TEXT)

    def _held_to(self, wanted: ColumnType, found: Fit) -> Fit:
        self.holds_type = found.type != wanted
        return replace(found, type=wanted)

    def _keeps_type(self, column: Filled, needed: ColumnType) -> bool:
        """Only a person gives up a type that somebody has written down, or turns loaded values into text."""
        if column.is_declared:
            return True
        as_text = _turns_to_text(column.type, needed)
        if not (column.is_in_intent or (as_text and column.has_values)):
            return False
        option, source = "text" if as_text else "widen", ", as its intent says" * column.is_in_intent
        text = (
            f"some values would change in {column.name}, which is {column.type}{source}. `{option}` makes the column "
            f"{needed} and keeps them; `quarantine` sets their rows aside"
        )
        suggested = "quarantine" if column.is_in_intent or column.type.is_temporal else None
        return self._ask("type", text, (option, "quarantine"), suggested, about_file=True).choice == "quarantine"

    def _ask_about_unit(self, column: Filled, unit: str) -> str:
        units = ", ".join(sorted(column.units))
        step = "convert it with a `multiply` transform, or reject the file"
        step = step if column.is_declared else "you can give the header a new column"
        text = (
            f"the values are in {unit}, and {column.name} holds {units}. If those differ, {step}. "
            "`same` loads the numbers as they are"
        )
        if column.is_declared:
            return self._ask("unit", text, ("same",)).choice
        text += f"; `text` turns {column.name} into text, signs and all"
        return self._ask("unit", text, ("text", "same")).choice

    def settle(self, wanted: ColumnType | None) -> Fit:
        """Fit the values, taking each question's answer or suggestion in turn."""
        asked: set[str] = set()
        while True:
            found = self._fit(wanted)
            ambiguity = next((ambiguity for ambiguity in found.ambiguities if ambiguity.kind not in asked), None)
            if ambiguity is None:
                return found
            asked.add(ambiguity.kind)
            if ambiguity.kind == "century" and any("ymd" in one.options and not one.answer for one in self.questions):
                # Which digits are the year is still open, so this question may never arise.
                continue
            question = self._ask(
                ambiguity.kind, ambiguity.text, tuple(ambiguity.options), ambiguity.suggested, ambiguity.contradicts
            )
            self.known = self.known.replace(**ambiguity.options.get(question.choice, {"zone": question.choice}))
            self.overruled |= ambiguity.contradicts

    def _fit(self, wanted: ColumnType | None) -> Fit:
        return fit(self.profile, wanted, self.known, self.overruled, self.comma_likely, self.dot_likely)

    def _ask_about_invalid(self, column: Filled) -> str:
        name, wanted = column.name, column.type
        found = self._fit(wanted)
        shown = ", ".join(f'"{example}"' for example in found.invalid_examples[:3])
        text = (
            f"{found.invalid_values:,} of {self.profile.filled:,} values, such as {shown}, are not {wanted}. "
            f"`text` turns {name} into text and keeps them; `quarantine` sets their rows aside"
        )
        blanks = all(example.strip().casefold() in _BLANK_WORDS for example in found.invalid_examples)
        text += ". If they mean empty, make them null words (`--null-word`)" * blanks
        codes = wanted.is_number and all(any(map(str.isdigit, example)) for example in found.invalid_examples)
        has_turned = not blanks and (codes or 2 * found.invalid_values > self.profile.filled)
        # Where the values have become codes or words, neither answer is safe to assume. Dates as text never are.
        suggested = None if has_turned and not (column.is_in_intent or wanted.is_temporal) else "quarantine"
        return self._ask("strays", text, ("text", "quarantine"), suggested, about_file=True).choice

    def _ask(
        self, kind: str, text: str, options: tuple[str, ...], suggested: str | None = None, about_file: bool = False
    ) -> Question:
        question_id = self.topic if kind in PARTNER_KINDS else f"{self.topic}.{kind}"
        question = Question(
            id=question_id,
            kind=kind,
            text=f'"{self.profile.header}": {text}.',
            options=options,
            suggested=suggested,
            needs_person=about_file,
            about_file=about_file,
            header=self.profile.header,
        ).answered_from(self.answers)
        self.questions.append(question)
        return question


def _turns_to_text(old: ColumnType, new: ColumnType) -> bool:
    """At any depth."""
    if new.item:
        return _turns_to_text(old.item or old, new.item)
    before = {each.name: each.type for each in old.fields}
    inner = (_turns_to_text(before[each.name], each.type) for each in new.fields if each.name in before)
    return (new == TEXT and old != TEXT) or any(inner)
