"""Reads delimited text: CSV and its relatives."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.blocks import Block, blocks, field_too_long
from event_pipeline.readers.csv.bulk import BulkParser, Rows, with_nulls
from event_pipeline.readers.csv.dialects import sample_dialect
from event_pipeline.readers.csv.records import UNCLOSED, Record, RecordParser, records
from event_pipeline.readers.csv.row_widths import Widths, fit_widths
from event_pipeline.readers.encodings import Text, printable
from event_pipeline.readers.read_ahead import read_ahead
from event_pipeline.readers.rows import Ambiguity, BadRow, Chunk
from event_pipeline.readers.tables.headers import DECIMAL_COMMA, clean, layout_notes, name_columns, usual_width
from event_pipeline.readers.tables.non_data_rows import EMPTY, NonDataRows
from event_pipeline.readers.tables.row_batch import RowBatch
from event_pipeline.readers.tables.row_patterns import RowPatterns
from event_pipeline.readers.tables.table_top import find_top, joined
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.schema.types import ColumnType

BLOCK_BYTES = 4 << 20
_KEPT_BYTES = 1 << 20
_ROWS_SEARCHED_FOR_UNNAMED_DATA = 20_000
_BYTES_SEARCHED_FOR_UNNAMED_DATA = 2 << 20


class DelimitedReader:
    def __init__(
        self, text: Text, head: str, file_format: FileFormat, limits: Limits, block_bytes: int = BLOCK_BYTES
    ) -> None:
        self._text, self._limits, self._block_bytes = text, limits, block_bytes
        self._format, self._null_words = file_format, file_format.null_words
        self._only_chunk: Chunk | None = None
        sample = sample_dialect(text, head, file_format, limits)
        self._dialect, rows = sample.dialect, sample.rows
        if not rows and not file_format.header_row:
            raise UnreadableFile("it is empty. Ask for it to be sent again.")
        choice = find_top(rows, file_format)
        self._titles = rows[: choice.index or 0]
        self._repeatable = [title.cells for title in self._titles]
        widths = Widths([], 0, 0)
        if choice.index is None:
            self._from_line, self._width = rows[0].line, usual_width(rows)
            self._header = self._top_row = [""] * self._width
            self._names = name_columns(self._header, range(max(self._unnamed_with_data(), default=0) + 1))
            self._least = self._least_at_end = len(self._names)
        else:
            stack, body = rows[choice.index : choice.index + choice.depth], rows[choice.index + choice.depth :]
            for header in stack:
                self._check_header(header)
            widths = fit_widths(joined(stack), body, self._dialect, file_format)
            self._from_line, self._header = stack[-1].line + stack[-1].span, widths.header
            self._top_row = stack[0].cells if choice.depth > 1 else widths.header
            self._repeatable += [row.cells for row in stack[1:]]
            self._least, self._least_at_end = widths.least, widths.least_at_end
            fitting = [row for row in body if len(row.cells) >= self._least and not any(row.cells[len(self._header) :])]
            self._width = usual_width([*fitting, stack[-1]._replace(cells=self._header)])
            self._names = name_columns(self._header, self._unnamed_with_data())
        if len(self._names) > limits.columns:
            raise UnreadableFile(
                f"it has more than {limits.columns:,} columns. Check its line ends, or raise limits.columns."
            )
        if not self._names:
            raise UnreadableFile("it is empty. Ask for it to be sent again.")
        self.headers: Sequence[str] = list(self._names.values())
        self.native: Mapping[str, ColumnType] = {}
        self._ambiguities = [*text.ambiguities, *filter(None, (sample.ambiguity, choice.ambiguity, widths.ambiguity))]
        self.notes: Sequence[str] = [
            *text.notes,
            *sample.notes,
            *layout_notes(self._titles, self._header, self._names, choice.depth),
            *filter(None, [widths.note]),
        ]
        self.comma_likely = self._dialect.delimiter == ";" or any(
            DECIMAL_COMMA.match(cell) for row in rows for cell in row.cells if len(cell) < 50
        )

    @cached_property
    def ambiguities(self) -> Sequence[Ambiguity]:
        """Reads the first block. Where that is the whole file, it is kept, and not read twice."""
        patterns = RowPatterns(self._format)
        with suppress(UnreadableFile):  # reading the rows reports it
            chunk, final = next(self._read(patterns), (None, False))
            self._only_chunk = chunk if chunk and final and chunk.cells.nbytes < _KEPT_BYTES else None
        return [*self._ambiguities, *filter(None, [patterns.ambiguity])]

    def chunks(self) -> Iterator[Chunk]:
        read = [(self._only_chunk, True)] if self._only_chunk else self._read(RowPatterns(self._format))
        return read_ahead(chunk for chunk, _ in read if len(chunk.lines) or chunk.bad)

    def _read(self, patterns: RowPatterns) -> Iterator[tuple[Chunk, bool]]:
        """Each chunk, and whether it is the last."""
        strict = RecordParser(self._text, self._dialect, self._limits, self._width)
        bulk = BulkParser(strict, self._dialect, self._limits, self._width)
        non_data_rows = NonDataRows(self._top_row, self._repeatable, self._format.edition)
        for block in blocks(self._text.pieces(self._block_bytes), self._limits, self._from_line, bulk.prove):
            yield self._chunk(block, strict, bulk, non_data_rows, patterns), block.final

    def _check_header(self, header: Record) -> None:
        self._check_lengths(header)
        if header.fault:
            raise UnreadableFile(
                f"the header at line {header.line} cannot be read: {header.fault}. Mend it, or set the file's format."
            )

    def _check_lengths(self, record: Record) -> None:
        most = self._limits.field_bytes
        if len(record.raw) * 4 > most and any(len(cell.encode(errors="replace")) > most for cell in record.cells):
            raise field_too_long(record.line, self._limits)

    def _unnamed_with_data(self) -> set[int]:
        """The columns with a blank header that hold something near the top of the file."""
        blank = {at for at, cell in enumerate(self._header) if not clean(cell)}
        unseen, size = set(blank), 0
        rows = records(self._text, self._dialect, self._limits, self._from_line)
        for row in islice(rows, _ROWS_SEARCHED_FOR_UNNAMED_DATA if blank else 0):
            # A longer row may have been pushed into the column by a stray separator.
            if not row.fault and len(row.cells) <= max(self._width, len(self._header)):
                unseen -= {at for at in unseen if at < len(row.cells) and row.cells[at].strip()}
            size += len(row.raw)
            if not unseen or size > _BYTES_SEARCHED_FOR_UNNAMED_DATA:
                break
        return blank - unseen

    def _chunk(
        self, block: Block, strict: RecordParser, bulk: BulkParser, non_data_rows: NonDataRows, patterns: RowPatterns
    ) -> Chunk:
        rows, others = self._named_columns(*bulk.read(block), block, strict)
        faults = [(record, self._fault(record)) for record in others]
        rows = self._merged(rows, [record for record, fault in faults if not fault], block)
        first = block.first_line
        found = non_data_rows.among(rows.columns, rows.starts + first, rows.stops + first, block.final)
        last = next((at for at in range(len(rows.stops) - 1, -1, -1) if at not in found), None)
        after_data = first + (0 if last is None else int(rows.stops[last]))
        misfits = {record.line: (record, fault) for record, fault in faults if fault}
        known = {first + int(rows.starts[at]): reason for at, reason in found.items()}
        for line, (record, _) in misfits.items():
            if reason := non_data_rows.misfit(
                record.cells, line, block.final and line >= after_data, line > after_data
            ):
                known[line] = reason
        known = self._by_pattern(
            rows, [record for record, _ in misfits.values()], known, block, non_data_rows, patterns
        )
        dropped = np.searchsorted(rows.starts, [line - first for line in known if line not in misfits]).tolist()
        raws = {first + int(rows.starts[at]): strict.raw(block, rows.starts[at], rows.stops[at]) for at in dropped}
        raws |= {line: printable(record.raw) for line, (record, _) in misfits.items()}
        bad = [BadRow(line, raws[line], why, patterns.counts(why)) for line, why in known.items() if why != EMPTY]
        for line, (_, fault) in misfits.items():
            if line not in known:
                bad.append(BadRow(line, raws[line], fault))
                if fault == UNCLOSED and block.unterminated and line >= after_data:
                    raise _cut_off(line)  # a quote opened on an earlier line runs on to the end, and no row follows
        for record, _ in faults:
            ends_file = block.unterminated and record.line + record.span == first + block.count
            if ends_file and len(record.cells) < self._least_at_end and record.line not in known:
                raise _cut_off(record.line)
        rows = rows.without(dropped)
        columns = (
            [with_nulls(column, self._null_words) for column in rows.columns] if self._null_words else rows.columns
        )
        starts, stops = rows.starts, rows.stops
        return Chunk(
            pa.RecordBatch.from_arrays(columns, names=self.headers),
            pa.array(starts + first),
            sorted(bad, key=lambda row: row.line),
            lambda positions: [strict.raw(block, starts[at], stops[at]) for at in positions],
        )

    def _by_pattern(
        self,
        rows: Rows,
        misfits: list[Record],
        known: dict[int, str],
        block: Block,
        non_data_rows: NonDataRows,
        patterns: RowPatterns,
    ) -> dict[int, str]:
        """All the rows that are not data, by line. Rows of another width take their place among the rest."""
        labelled = rows.starts[non_data_rows.labelled]
        rows = self._merged(rows, [record._replace(cells=[]) if record.fault else record for record in misfits], block)
        lines = rows.starts + block.first_line
        placed = dict(zip(np.searchsorted(lines, list(known)).tolist(), known.values(), strict=True))
        odd = {int(lines.searchsorted(record.line)): [printable(cell) for cell in record.cells] for record in misfits}
        batch = RowBatch(rows.columns, lines, rows.stops + block.first_line, placed, odd)
        found = patterns.among(batch, np.searchsorted(rows.starts, labelled).tolist(), block.final)
        return {int(lines[at]): reason for at, reason in found.items()}

    def _named_columns(
        self, rows: Rows, others: list[Record], block: Block, strict: RecordParser
    ) -> tuple[Rows, list[Record]]:
        """Drops the unnamed columns. A row with something in one of them is left to be judged alone."""
        count = len(rows.starts)
        unnamed = [column for at, column in enumerate(rows.columns) if at not in self._names]
        stray = [column.is_valid().to_numpy(zero_copy_only=False) for column in unnamed if column.null_count < count]
        named = [rows.columns[at] if at < self._width else pa.nulls(count, pa.string()) for at in self._names]
        rows = Rows(named, rows.starts, rows.stops)
        if not stray:
            return rows, others
        positions = np.flatnonzero(np.any(stray, axis=0))
        again = [record for at in rows.starts[positions].tolist() if (record := strict.read(block, at))]
        return rows.without(positions), others + again

    def _fault(self, record: Record) -> str | None:
        self._check_lengths(record)
        cells, wanted = record.cells, max(self._least, max(self._names) + 1)
        if record.fault:
            return record.fault
        if len(cells) == len(self._names) == wanted:
            return None
        stray = next((at for at, cell in enumerate(cells) if at not in self._names and cell.strip()), None)
        if stray is not None and len(cells) <= len(self._header):
            return f"column {stray + 1} has a value but no header, and is empty at the top of the file"
        # Empty fields at the end are harmless, unless an unquoted "a, b" has pushed the last one there.
        longer = len(cells) > max(self._width, len(self._header))
        pushed = longer and cells[wanted - 1].strip() and any(cell[:1] == " " != cell for cell in cells[1:wanted])
        if stray is not None or pushed or len(cells) < self._least:
            count = f"more than {self._limits.columns:,}" if len(cells) > self._limits.columns else len(cells)
            return f"the row has {count} field{'s' * (count != 1)}, not {self._width}"
        return None

    def _merged(self, rows: Rows, good: list[Record], block: Block) -> Rows:
        if not good:
            return rows
        columns = [
            pa.concat_arrays(
                [column, pa.array([(at < len(row.cells) and row.cells[at]) or None for row in good], pa.string())]
            )
            for at, column in zip(self._names, rows.columns, strict=True)
        ]
        starts = np.concatenate((rows.starts, [row.line - block.first_line for row in good]))
        stops = np.concatenate((rows.stops, [row.line + row.span - block.first_line for row in good]))
        return Rows(columns, starts, stops).only(np.argsort(starts))


def _cut_off(line: int) -> UnreadableFile:
    return UnreadableFile(
        f"it is cut off: it ends in the middle of the row at line {line}. Ask for it to be sent again."
    )
