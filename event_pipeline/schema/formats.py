"""How a file is laid out and how a column's values are spelled. Both are stored, so a file always reads the same."""

from typing import Literal

from pydantic import Field

from event_pipeline.frozen import Frozen

# The rules for what a format leaves to inference. A loaded file keeps the edition that read it, and so its rows.
EDITION = 2

ONE_COLUMN = "\x1f"  # a separator that text does not hold
SPACE_RUNS = "  "  # as a separator: two spaces or more
SEPARATOR_NAMES = {
    "\t": "tab",
    ";": "semicolon",
    "|": "pipe",
    ",": "comma",
    "\x01": "control-a",
    "^": "caret",
    "~": "tilde",
    ":": "colon",
    " ": "space",
    SPACE_RUNS: "spaces",
    ONE_COLUMN: "none",
}


class FileFormat(Frozen):
    """What is set here overrides inference."""

    delimiter: str | None = Field(None, min_length=1, max_length=8)
    quote: str | None = Field(None, max_length=1)  # "" means that nothing is quoted
    escape: str | None = Field(None, max_length=1)  # "" means that quotes are doubled
    encoding: str | None = None
    header_row: int | None = Field(None, ge=0)  # a line number; 0 means that there is no header
    null_words: tuple[str, ...] = ()
    sheet: str | None = None
    record_path: str | None = None
    leave_out: tuple[str, ...] = ()  # rows that are no data: by line, or by how they start
    # The pipeline sets the rest.
    reader: str | None = None  # where a processor gave the records: which one, and how
    settled: tuple[tuple[str, str], ...] = ()  # answers to a reader's ambiguities that no field above holds, by name
    edition: int = 1

    def then(self, later: "FileFormat") -> "FileFormat":
        """With whatever the later one sets."""
        given = {name: value for name, value in later if value != FileFormat.model_fields[name].default}
        return self.replace(**given | {"settled": tuple(sorted(dict((*self.settled, *later.settled)).items()))})


class ValueFormat(Frozen):
    """A field is None until a column's values, or a person, have settled it."""

    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    century_pivot: int | None = None  # two-digit years from here up are 19xx
    decimal_mark: Literal[".", ","] | None = None
    unit: str | None = None  # the currency sign, currency code or "%" written beside the numbers
    zone: str | None = None  # the IANA zone of times written without an offset
    clock_change: Literal["earlier", "later"] | None = None  # for a time that the zone's clocks show twice
    language: str | None = None  # of month names that languages disagree on
    credit: Literal["positive", "negative"] | None = None  # the sign of amounts marked CR; DR has the other
    meaning: Literal["text", "number", "days_1900", "days_1904"] | None = None  # of what only looks like a number


class Limits(Frozen):
    """Past these a file is refused."""

    file_bytes: int = Field(100 * 2**30, gt=0)
    document_bytes: int = Field(512 * 2**20, gt=0)  # for formats that cannot be streamed
    expansion_ratio: int = Field(1000, gt=0)
    archive_members: int = Field(10_000, gt=0)
    columns: int = Field(2000, gt=0)
    field_bytes: int = Field(16 * 2**20, gt=0)
    nesting: int = Field(32, gt=0)
