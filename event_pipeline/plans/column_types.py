"""Settles the type and format with which one header fills its column, and what must be asked first."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from event_pipeline.errors import PipelineError
from event_pipeline.plans.plan import Question
from event_pipeline.schema.formats import ValueFormat
from event_pipeline.schema.types import TEXT, ColumnType
from event_pipeline.values.findings import Fit
from event_pipeline.values.fits import fit
from event_pipeline.values.profile import ColumnProfile

# A partner's answer to these holds for all their columns. Such a question goes by the column's bare name.
PARTNER_KINDS = ("date_order", "decimal_mark")
# Never read as empty unasked, but no sign that a column has turned to text either.
_BLANK_WORDS = frozenset({"nan", "?", "."})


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

    def for_new_column(self, declared: ColumnType | None) -> Fit:
        """The intent's type if every value fits it, else the type that keeps them all."""
        trial = self._fit(declared) if declared else None
        usable = trial and not trial.invalid_values and all(ambiguity.kind != "zone" for ambiguity in trial.ambiguities)
        return self.settle(declared if usable else None)

    def as_told(self, wanted: ColumnType) -> Fit:
        found = self.settle(wanted)
        if found.type != wanted:
            raise PipelineError(f'"{self.profile.header}" does not fit {wanted} without change. It needs {found.type}.')
        return found

    def for_column(self, name: str, wanted: ColumnType, units: set[str], too_many_invalid: bool) -> Fit:
        if too_many_invalid and self._ask_about_invalid(name, wanted) == "text":
            return self.settle(wanted.replace(item=TEXT) if wanted.item and not wanted.item.is_nested else TEXT)
        found = self.settle(wanted)
        unit = found.format.unit
        if found.type.is_number and unit and units and unit not in units:
            text = (
                f"is in {unit}, and {name} holds {', '.join(sorted(units))}. `text` turns {name} into text, signs and "
                "all; `same` says that they are one unit. Or give the header a new column"
            )
            if self._ask("unit", text, ("text", "same")).choice == "text":
                return self.settle(TEXT)
        return found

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

    def _ask_about_invalid(self, name: str, wanted: ColumnType) -> str:
        found = self._fit(wanted)
        shown = ", ".join(f'"{example}"' for example in found.invalid_examples[:3])
        text = (
            f"{found.invalid_values:,} of {self.profile.filled:,} values, such as {shown}, are not {wanted}. "
            f"`text` turns {name} into text and keeps them; `quarantine` sets their rows aside"
        )
        codes = wanted.is_number and all(any(map(str.isdigit, example)) for example in found.invalid_examples)
        blanks = all(example.strip().casefold() in _BLANK_WORDS for example in found.invalid_examples)
        has_turned = not blanks and (codes or 2 * found.invalid_values > self.profile.filled)
        text += ". If they mean empty, list them under `null_words` in the settings and ingest the file again" * blanks
        # Turning dates into text would spoil a column for everyone, so it is never done unattended.
        unattended = has_turned and wanted.is_number
        suggested = "text" if has_turned else "quarantine"
        return self._ask("strays", text, ("text", "quarantine"), suggested, not unattended).choice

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
