"""Builds a column's profile from every one of its cells, a chunk at a time."""

import numpy as np
import pyarrow as pa

from event_pipeline.schema.formats import EDITION, ValueFormat
from event_pipeline.schema.sketch import SKETCH_VALUE_LENGTH, SKETCH_VALUES, Sketch
from event_pipeline.schema.types import TEXT, ColumnType
from event_pipeline.values.casts import cast
from event_pipeline.values.datetime_fits import fit_datetimes, likely_order
from event_pipeline.values.datetimes import LATE_PIVOT
from event_pipeline.values.evidence import Evidence
from event_pipeline.values.findings import Fit
from event_pipeline.values.fits import fit_evidence
from event_pipeline.values.nested import as_json, is_nested, plain
from event_pipeline.values.number_fits import fit_numbers
from event_pipeline.values.profile import ColumnProfile
from event_pipeline.values.samples import lowest, ranks
from event_pipeline.values.shapes import LONGEST_VALUE
from event_pipeline.values.spelling import spell
from event_pipeline.values.words import few

_MAX_INVALID_IN_SKETCH = 0.05
_WORTH_A_LOOK_BYTES = 1 << 14


class ColumnProfiler:
    """`native` is the type that the file's format declares for the column."""

    def __init__(self, header: str, native: ColumnType | None = None, edition: int = EDITION) -> None:
        self._evidence = Evidence(header, native, edition)
        self._rows = 0
        self._sample: list[str] = []
        self._ranks = ranks(0, 0)
        self._waiting: pa.Array | None = None

    def add(self, array: pa.Array) -> None:
        self._rows += len(array)
        array = plain(array)
        filled = array.drop_null() if array.null_count else array
        if is_nested(array) or len(filled) == len(array):
            self._look_at_waiting()
            self._look_at(filled)
        elif len(filled):
            # A look costs much the same for one cell as for a thousand, so those of a sparse column wait for more.
            self._waiting = filled if self._waiting is None else pa.concat_arrays([self._waiting, filled])
            if self._waiting.nbytes > _WORTH_A_LOOK_BYTES:
                self._look_at_waiting()

    def _look_at_waiting(self) -> None:
        if self._waiting is not None:
            self._look_at(self._waiting)
            self._waiting = None

    def _look_at(self, filled: pa.Array) -> None:
        self._add_to_sample(filled)
        self._evidence.add(filled)

    def _add_to_sample(self, array: pa.Array) -> None:
        ranked = ranks(self._evidence.present, len(array))
        rows = np.flatnonzero(ranked < self._ranks.max()) if len(self._ranks) == SKETCH_VALUES else lowest(ranked)
        rows = rows[lowest(ranked[rows])]
        taken = array.take(rows)
        cells = (as_json(taken, self._evidence.native) if is_nested(taken) else taken).to_pylist()
        sample = self._sample + [cell[:LONGEST_VALUE] for cell in cells]
        ranked = np.concatenate([self._ranks, ranked[rows]])
        kept = lowest(ranked)
        self._sample, self._ranks = [sample[n] for n in kept.tolist()], ranked[kept]

    def finish(self) -> ColumnProfile:
        self._look_at_waiting()
        evidence = self._evidence
        found = fit_evidence(evidence, None, ValueFormat())
        seen = [
            cell
            for tally in (evidence.free_text, *evidence.words.values(), evidence.null_marks)
            for cell in tally.examples
        ]
        # In a column that is nearly all blank, the sample may miss every value.
        sample = [cell for cell in self._sample if cell.strip()] or seen
        return ColumnProfile(
            header=evidence.name,
            native=evidence.native,
            rows=self._rows,
            filled=evidence.filled,
            type=TEXT if any(ambiguity.contradicts for ambiguity in found.ambiguities) else found.type,
            examples=few(sample + seen),
            sketch=self._sketch(self._mostly() if found.type == TEXT else found, sample),
            evidence=evidence,
        )

    def _mostly(self) -> Fit:
        """The fit of a text column's numbers or dates, if few of its cells are anything else."""
        evidence, unknown = self._evidence, ValueFormat()
        for found in (
            fit_numbers(evidence, None, unknown, False, False),
            fit_datetimes(evidence, None, unknown, False),
        ):
            if (
                evidence.valued
                and found.type != TEXT
                and found.invalid_values <= _MAX_INVALID_IN_SKETCH * evidence.filled
            ):
                return found
        return Fit(TEXT, unknown)

    def _sketch(self, found: Fit, sample: list[str]) -> Sketch:
        evidence = self._evidence
        if found.type != TEXT and not found.type.is_nested:
            likely = found.format.replace(
                decimal_mark=found.format.decimal_mark or ".",
                date_order=found.format.date_order or likely_order(evidence),
                century_pivot=LATE_PIVOT,
                zone="UTC",
            )
            typed = cast(pa.array(sample, pa.string()), found.type, likely, evidence.native).values
            sample = spell(typed.drop_null()).to_pylist()
        filled = evidence.filled if found.type == TEXT else evidence.valued
        values = tuple(value[:SKETCH_VALUE_LENGTH] for value in sample)
        return Sketch(kind=found.type.kind, rows=self._rows, filled=filled, values=values)
