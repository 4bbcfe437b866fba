"""What a reviewer says about how a file is read, and how that is kept for its partner's later files."""

import json
from collections.abc import Iterable, Sequence
from collections.abc import Mapping as Lookup
from typing import Any

from pydantic import Field, ValidationError

from event_pipeline.errors import PipelineError
from event_pipeline.frozen import Frozen
from event_pipeline.plans.mapping import digest
from event_pipeline.readers.encodings import codec_name
from event_pipeline.readers.excluded_rows import Rule
from event_pipeline.readers.rows import Ambiguity
from event_pipeline.schema.formats import SEPARATOR_NAMES, FileFormat
from event_pipeline.schema.names import header_key

# Fields of a FileFormat, or names that it settles. Unlike one, it can also set a field back to its default.
Reading = dict[str, Any]

STORED_PREFIX, SHEET_PREFIX = "reading.", "sheet."
_SEPARATORS = {name: separator for separator, name in SEPARATOR_NAMES.items()} | {"\\t": "\t"}
_FIXED_WIDTH = "fixed_width"
_SETTLED = ("text_layout", "non_data_rows")
_LISTS = ("leave_out", "null_words")
_LABELS = {
    "header_row": "header row",
    "leave_out": "rows left out",
    "delimiter": "separator",
    "text_layout": "layout",
    "non_data_rows": "totals and headings",
    "encoding": "encoding",
    "sheet": "sheet",
    "null_words": "null words",
}


def parse_reading(
    *,
    header_row: str | None = None,
    leave_out: Sequence[str] = (),
    separator: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    null_words: Sequence[str] = (),
    keep_rows: bool = False,
) -> Reading:
    """A list with nothing but an empty text clears what was stored."""
    reading: Reading = {}
    if header_row:
        if not (header_row.isascii() and header_row.isdigit() and len(header_row) < 10):
            raise PipelineError(f'The header row is a line number, or 0 for none, and "{header_row}" is neither.')
        reading["header_row"] = int(header_row)
    if leave_out:
        reading["leave_out"] = [_checked(Rule(text.strip())) for text in leave_out if text.strip()]
    if separator == _FIXED_WIDTH:
        reading |= {"delimiter": None, "text_layout": _FIXED_WIDTH}
    elif separator:
        reading |= {"delimiter": _SEPARATORS.get(separator.lower(), separator), "text_layout": None}
    if encoding:
        reading["encoding"] = codec_name(encoding)
    if sheet:
        reading["sheet"] = sheet
    if null_words:
        reading["null_words"] = [word.strip() for word in null_words if word.strip()]
    if keep_rows:
        reading["non_data_rows"] = "keep"
    try:
        applied(FileFormat(), reading)
    except ValidationError as error:
        fault = error.errors()[0]
        raise PipelineError(f"The {_LABELS[str(fault['loc'][0])]} will not do: {fault['msg']}.") from None
    return reading


def _checked(rule: Rule) -> str:
    if rule.lines and not 0 < rule.lines[0] <= rule.lines[1]:
        raise PipelineError(f'"{rule.written}" names no line. Lines count from 1, as in 12, 12-15 or 12-.')
    if not rule.words:
        raise PipelineError(
            f'"{rule.written}" would leave out every row. Put the words that they start with before it.'
        )
    return rule.written


def applied(file_format: FileFormat, reading: Reading) -> FileFormat:
    """Lists add to the format's own."""
    if not reading:
        return file_format
    own = file_format.model_dump()
    lists = {name: list(dict.fromkeys([*own[name], *reading[name]])) for name in _LISTS if name in reading}
    settled = dict(file_format.settled) | {name: reading[name] for name in _SETTLED if name in reading}
    fields = {name: value for name, value in reading.items() if name not in _SETTLED}
    pairs = sorted(pair for pair in settled.items() if pair[1])
    return FileFormat.model_validate(own | fields | lists | {"settled": pairs})


def names_lines(reading: Reading) -> bool:
    return any(Rule(text).lines for text in reading.get("leave_out", ()))


def described(reading: Reading) -> str:
    shown = {
        name: json.dumps(value, ensure_ascii=False).strip("[]") or "none"
        for name, value in reading.items()
        if value is not None
    }
    return "; ".join(f"{label} {shown[name]}" for name, label in _LABELS.items() if name in shown)


class StoredReading(Frozen):
    """It is for the partner's files that have, when read this way, at least half of its headers."""

    headers: tuple[str, ...] = ()
    fields: Reading = Field(default_factory=dict)
    answers: dict[str, str] = Field(default_factory=dict)  # to the reader's ambiguities
    about: tuple[str, ...] = ()  # digests of the rows' labels that those answers were about

    def fit(self, headers: Sequence[str]) -> float:
        keys = set(map(header_key, headers))
        share = len(keys.intersection(self.headers)) / max(len(keys), len(self.headers), 1)
        # Without a header the names are only positions, which any file has.
        return share if share == 1 or self.fields.get("header_row") != 0 else 0

    def answer_to(self, ambiguity: Ambiguity) -> str | None:
        return self.answers.get(ambiguity.kind) if _digests(ambiguity.about) <= set(self.about) else None

    def then(
        self, reading: Reading, answers: Lookup[str, str], about: Iterable[str], headers: Sequence[str]
    ) -> "StoredReading":
        """Line numbers hold for one file, and the sheet is chosen before any header is read."""
        fields = {name: value for name, value in (self.fields | reading).items() if name != "sheet"}
        fields["leave_out"] = [text for text in fields.get("leave_out", ()) if not Rule(text).lines]
        is_consistent = all(self.answers.get(kind, answer) == answer for kind, answer in answers.items())
        return StoredReading(
            headers=tuple(map(header_key, headers)),
            fields={name: value for name, value in fields.items() if value not in ([], None)},
            answers=self.answers | dict(answers),
            about=tuple(sorted(_digests(about).union(self.about if is_consistent else ()))),
        )


def _digests(labels: Iterable[str]) -> set[str]:
    return {digest(label, 8) for label in labels}


def passed_over(remembered: Lookup[str, str]) -> dict[str, list[str]]:
    """For each sheet that a reviewer has chosen, the others that its workbook had."""
    chosen = (name for name in sorted(remembered) if name.startswith(SHEET_PREFIX))
    return {name.removeprefix(SHEET_PREFIX): remembered[name].split("\n") for name in chosen}


def stored_readings(remembered: Lookup[str, str]) -> list[StoredReading]:
    return [parse_stored(text) for name, text in sorted(remembered.items()) if name.startswith(STORED_PREFIX)]


def parse_stored(text: str) -> StoredReading:
    stored = StoredReading.model_validate_json(text)
    try:
        applied(FileFormat(), stored.fields)
    except TypeError as error:
        raise ValueError(error) from None
    return stored
