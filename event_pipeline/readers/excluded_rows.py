"""Sets aside the rows that a reviewer or the settings say are no data, whatever the file's format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from event_pipeline.readers.rows import BadRow, Chunk, Reader

_LINES = re.compile(r"([0-9]{1,15})(?:(-)([0-9]{1,15})?)?")
_ONWARD, _ANY_REST = "...", "*"
_END = np.iinfo(np.int64).max


@dataclass(frozen=True)
class Rule:
    """12, 12-15 or 12- for lines. Other text is a row's first filled cell: `Total`, `Total*`, or `Notes...` onward."""

    written: str

    @property
    def lines(self) -> tuple[int, int] | None:
        if not (found := _LINES.fullmatch(self.written)):
            return None
        first, dash, last = found.groups()
        return int(first), int(last) if last else _END if dash else int(first)

    @property
    def is_onward(self) -> bool:
        return self.written.endswith(_ONWARD)

    @property
    def words(self) -> str:
        return self.written.removesuffix(_ONWARD).removesuffix(_ANY_REST).strip().lower()

    @property
    def reason(self) -> str:
        return f'left out by the rule "{self.written}"'

    def picks(self, labels: pa.Array, lines: np.ndarray) -> np.ndarray:
        if span := self.lines:
            return (span[0] <= lines) & (lines <= span[1])
        is_start = self.written.removesuffix(_ONWARD).endswith(_ANY_REST)
        hits = pc.starts_with(labels, self.words) if is_start else pc.equal(labels, self.words)
        return np.asarray(hits.fill_null(False).to_numpy(zero_copy_only=False))


def leaving_out(reader: Reader, rules: Sequence[str]) -> Reader:
    return cast(Reader, _LeavingOut(reader, [*map(Rule, rules)])) if rules else reader


class _LeavingOut:
    def __init__(self, reader: Reader, rules: Sequence[Rule]) -> None:
        self._reader, self._rules = reader, rules

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._reader, name)

    def chunks(self) -> Iterator[Chunk]:
        starts: dict[Rule, int] = {}
        for chunk in self._reader.chunks():
            yield self._without(chunk, starts)

    def _without(self, chunk: Chunk, starts: dict[Rule, int]) -> Chunk:
        """`starts` has the line at which each onward rule has been met."""
        good = len(chunk.lines)
        lines = np.concatenate([chunk.lines.to_numpy(), np.array([row.line for row in chunk.bad], np.int64)])
        labels = _labels(chunk)
        reasons: dict[int, str] = {}
        for rule in self._rules:
            picked = rule.picks(labels, lines)
            if rule.is_onward:
                starts[rule] = min(starts.get(rule, _END), lines[picked].min(initial=_END))
                picked = lines >= starts[rule]
            reasons = dict.fromkeys(np.flatnonzero(picked).tolist(), rule.reason) | reasons
        if not reasons:
            return chunk
        gone = sorted(place for place in reasons if place < good)
        bad = [BadRow(int(lines[at]), raw, reasons[at], False) for at, raw in zip(gone, chunk.raw(gone), strict=True)]
        for place, row in enumerate(chunk.bad, good):
            bad.append(replace(row, reason=reasons[place], counted=False) if place in reasons else row)
        kept = np.setdiff1d(np.arange(good), gone)
        return Chunk(
            chunk.given.take(kept),
            chunk.lines.take(kept),
            sorted(bad, key=lambda row: row.line),
            lambda places: chunk.raw(kept[list(places)].tolist()),
        )


def _labels(chunk: Chunk) -> pa.Array:
    """Each row's first filled cell, and then that of each row which the reader could not split."""
    texts = [column.cast(pa.string()) for column in chunk.cells.columns if not pa.types.is_nested(column.type)]
    firsts = pc.coalesce(*texts) if texts else pa.nulls(len(chunk.lines), pa.string())
    unsplit = [next(iter(re.findall(r'[^,;|\t"\s][^,;|\t"]*', row.raw[:1000])), "") for row in chunk.bad]
    return pc.utf8_lower(pc.utf8_trim_whitespace(pa.concat_arrays([firsts, pa.array(unsplit, pa.string())])))
