"""Works out how a delimited file separates, quotes and pads its fields."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from itertools import islice

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.csv.records import FORMULA, Dialect, Record, records
from event_pipeline.readers.csv.samples import Sample
from event_pipeline.readers.csv.text_layouts import explained
from event_pipeline.readers.encodings import Text
from event_pipeline.readers.rows import Ambiguity
from event_pipeline.readers.tables.headers import (
    COMMENT_MARKS,
    are_labels,
    follows_gap,
    heads_values,
    kind,
    usual_width,
)
from event_pipeline.schema.formats import ONE_COLUMN, SEPARATOR_NAMES, FileFormat, Limits

_USUAL = "\t;|," + ONE_COLUMN
# Tried only where the first line has none of the usual ones.
_RARE = "\x01^~: "
_SEP_LINE = re.compile(r'"?sep=([^\r\n])"?[,;\t]*[\r\n]', re.IGNORECASE)
_SINGLE_QUOTED = re.compile(r"'[^'\r\n]*'(?:[,;|\t] ?'[^'\r\n]*')+[\r\n]")
_BARE_SEPARATOR = re.compile(r"[\t;|]|,(?! )")
_STRUCTURAL_COMMA = re.compile(r"(?<!\d),(?! )|,(?![\d ])")
_MAX_ROWS, _STEADY_ROWS, _MAX_BYTES = 500, 16, 1 << 20


def sample_dialect(text: Text, head: str, file_format: FileFormat, limits: Limits) -> Sample:
    """`head` is the start of the text."""
    declared = _SEP_LINE.match(head)
    from_line = max(2 if declared else 1, file_format.header_row or 1)
    quote = file_format.quote if file_format.quote is not None else "'" if _SINGLE_QUOTED.match(head) else '"'
    escape = "" if file_format.escape in (None, quote) else file_format.escape or ""
    if given := file_format.delimiter or (declared and declared[1]):
        if {*given} & {quote, escape} or {*given, quote, escape} & {"\r", "\n"}:
            raise UnreadableFile("the delimiter, quote and escape must differ and be no line ends. Correct the format.")
        delimiters = [given]
    else:
        delimiters = [mark for mark in _USUAL if mark in head and mark not in (quote, escape)] or [ONE_COLUMN]

    is_current = file_format.edition >= 2

    @cache
    def sample(dialect: Dialect) -> Sample:
        return Sample(dialect, _first_rows(text, dialect, limits, from_line))

    def tried(delimiter: str) -> Sample:
        dialect = Dialect(delimiter, quote, escape, tidy=is_current, enclosures=(FORMULA,) * is_current)
        if delimiter != " " and delimiter + " " in head:
            padded, plain = replace(dialect, padded=True), sample(dialect)
            # Where no field starts with a space, both readings give the same rows.
            may_differ = any(row.fault or any(cell[:1] == " " for cell in row.cells) for row in plain.rows)
            dialect = padded if _is_padded(sample(padded) if may_differ else plain) else dialect
        if file_format.escape is None and quote and "\\" + quote in head and "\\" not in (delimiter, quote):
            rivals = [dialect, replace(dialect, escape="\\")]
            dialect = min(rivals, key=lambda rival: _faults(text, rival, limits, from_line, head))
        return sample(dialect)

    samples = [tried(delimiter) for delimiter in delimiters]
    plain = samples[0] if given else _likeliest(samples, tried, (quote, escape))
    return explained(plain, sample, file_format) if is_current and plain.rows else plain


def _likeliest(samples: list[Sample], tried: Callable[[str], Sample], taken: tuple[str, str]) -> Sample:
    """The best reading by a separator of one character, other than the `taken` ones."""
    is_settled = [sample.dialect.delimiter for sample in samples] == [ONE_COLUMN]
    choices = samples if is_settled else [choice or tried(ONE_COLUMN) for choice in _choices(samples)]
    if choices[0].dialect.delimiter == ONE_COLUMN and choices[0].rows:
        marks = (mark for mark in _RARE if mark in choices[0].rows[0].raw.strip() and mark not in taken)
        if rare := next(filter(_is_table, map(tried, marks)), None):
            is_rival = rare.dialect.delimiter == " " and not choices[0].rows[0].fault
            choices = [*choices, rare] if is_rival else [rare]
    if len(choices) == 1:
        return choices[0]
    options = {
        SEPARATOR_NAMES[choice.dialect.delimiter]: FileFormat(delimiter=choice.dialect.delimiter) for choice in choices
    }
    example = choices[0].rows[min(1, len(choices[0].rows) - 1)]
    question = f"What separates the fields? Line {example.line} reads {example.raw[:80]!r}."
    return replace(choices[0], ambiguity=Ambiguity("delimiter", question, options))


def _first_rows(text: Text, dialect: Dialect, limits: Limits, from_line: int) -> list[Record]:
    """Enough rows to be well into the table."""
    rows: list[Record] = []
    steady = size = 0
    for record in records(text, dialect, limits, from_line):
        if not "".join(record.cells).strip():
            continue
        cells = record.cells
        in_table = len(cells) > 1 and any(cells[1:]) and not cells[0].startswith(COMMENT_MARKS)
        steady = steady + 1 if in_table and rows and len(cells) == len(rows[-1].cells) else 0
        size += len(record.raw)
        rows.append(record)
        enough = _STEADY_ROWS * (1 if sum(map(bool, cells[:4])) > 2 else 3)  # export details come in pairs
        if steady >= enough or len(rows) >= _MAX_ROWS or (size > _MAX_BYTES and len(rows) > 1):
            break
    return rows


def _faults(text: Text, dialect: Dialect, limits: Limits, from_line: int, head: str) -> int:
    """How many lines of the head are in no well-formed row of the usual width."""
    last_line = max(head.count("\n"), head.count("\r")) + 1
    rows = [row for row in islice(records(text, dialect, limits, from_line), last_line) if row.line <= last_line]
    width = usual_width(rows) if rows else 0
    return sum(row.span for row in rows if row.fault or len(row.cells) != width)


def _table_rows(sample: Sample) -> list[Record]:
    split = [row for row in sample.rows if len(row.cells) > 1 and not row.fault]
    split = [row for row in split if not row.raw.startswith("# ")] or split
    width = usual_width(split) if split else 0
    return [row for row in split if len(row.cells) == width]


def _is_table(sample: Sample) -> bool:
    """Whether a rare separator splits every row alike. Colons and spaces are common in text, so need values too."""
    rows = sample.rows
    # Rows may start with a quoted name of their own, which the header lacks.
    are_named = len(rows) > 2 and all(
        row.raw[:1] == '"' and len(row.cells) == len(rows[0].cells) + 1 for row in rows[1:]
    )
    if len(rows) < 2 or len(_table_rows(sample)) + are_named < len(rows) or not are_labels(rows[0].cells):
        return False
    return sample.dialect.delimiter not in ": " or heads_values(rows, 0)


def _is_padded(sample: Sample) -> bool:
    delimiter, quote = re.escape(sample.dialect.delimiter), re.escape(sample.dialect.quote)
    rows = [row.raw for row in _table_rows(sample)]
    if quote and rows and sample.dialect.delimiter + " " in rows[0]:
        rows = [re.sub(f"{quote}(?:\\\\{quote}(?!{delimiter}|$)|[^{quote}])*+{quote}", quote, raw) for raw in rows]
    if not rows or sample.dialect.delimiter + " " not in rows[0]:
        return False
    return not any(re.search(f"{delimiter}[^ {delimiter}{quote}]", raw) for raw in rows)


def _score(sample: Sample) -> float:
    """The share of rows that split alike, with a bonus if the first of them is a clean header."""
    table = _table_rows(sample)
    if not table:
        return 0.0
    top = table[0]
    alike = sum(
        row.span for row in sample.rows if not row.fault and len(row.cells) >= len(top.cells)
        if not any(row.cells[len(top.cells) :])
    )  # fmt: skip
    score = alike / sum(row.span for row in sample.rows)
    unquoted = re.sub('"[^"]*"', "", top.raw).split(sample.dialect.delimiter)
    if are_labels(top.cells) and not any(map(_BARE_SEPARATOR.search, unquoted)):
        at = sample.rows.index(top)
        score += 0.3 * all(len(row.cells) > 1 for row in sample.rows[at + 1 : at + 2])
    if sample.dialect.delimiter == "," and not any(_STRUCTURAL_COMMA.search(row.raw) for row in table):
        score -= 0.1  # these may all be decimal commas or punctuation
    return score


def _choices(samples: list[Sample]) -> list[Sample | None]:
    """The likely readings, best first. None is the reading as one column."""
    scores = [_score(sample) for sample in samples] if len(samples) > 1 else [1.0]
    ranked = sorted(zip(scores, samples, strict=True), key=lambda pair: -pair[0])
    best = ranked[0][1]
    rows = [row for row in best.rows if not row.raw.startswith(("# ", "```"))] or best.rows
    split = [index for index, row in enumerate(rows) if len(row.cells) > 1]
    if not split:
        return [None if rows else best]
    if (top := split[0]) > 0:
        labelled = are_labels(rows[top].cells)
        sure = labelled and (follows_gap(rows, top) or heads_values(rows, top))
        if not sure and (len(split) * 2 <= len(rows) - top or all(kind(row.raw) == "number" for row in rows[1:])):
            return [None]
        if not sure and top == 1 and not follows_gap(rows, top) and (best.dialect.padded or len(rows[top].cells) < 3):
            return [best, None] if labelled and not best.dialect.padded else [None, best]
    return [sample for score, sample in ranked if score > 0 and ranked[0][0] - score < 0.05] or [best]
