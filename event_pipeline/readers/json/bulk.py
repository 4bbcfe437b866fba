"""Reads the records of a block a column at a time, where they are proved well-formed, and the rest one by one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pyarrow as pa

from event_pipeline.readers.blocks import LF, Positions, places_of
from event_pipeline.readers.json.cursor import DECODER
from event_pipeline.readers.json.grammar import doubts
from event_pipeline.readers.json.marks import Marks
from event_pipeline.readers.json.members import Members, list_items
from event_pipeline.readers.rows import BadRow
from event_pipeline.readers.trees.keyed import Keyed
from event_pipeline.readers.trees.outlines import Outline
from event_pipeline.readers.trees.reader import Batch, ColumnSource, with_spellings
from event_pipeline.values.sparse import spread

_NONE: Positions = np.empty(0, np.int64)


class Lines:
    """`data` starts with a line end, and has one after each line."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    @cached_property
    def ends(self) -> Positions:
        return places_of(LF, np.frombuffer(self.data, np.uint8))

    def __len__(self) -> int:
        return len(self.ends) - 1

    def __getitem__(self, at: int) -> bytes:
        ends = self.ends.data  # indexes several times faster than the array
        return self.data[ends[at] + 1 : ends[at + 1]]

    def only(self, chosen: Positions) -> "Lines":
        """`chosen` are rising."""
        breaks = np.flatnonzero(np.diff(chosen) != 1)
        starts, stops = self.ends[np.append(chosen[:1], chosen[breaks + 1])], self.ends[chosen[breaks] + 1]
        spans = map(slice, starts.tolist(), [*stops.tolist(), *self.ends[chosen[-1:] + 1].tolist()])
        return Lines(b"".join([*map(self.data.__getitem__, spans), b"\n"]))


@dataclass(frozen=True)
class Proof:
    """What the first pass over a block has found, which spares the later ones every check."""

    count: int
    odd_bits: bytes  # a bit for each line that is not proved, or nothing if all are
    flat_keys: tuple[str, ...] = ()  # if every record has some of these in their order, and no nested value

    @property
    def is_odd(self) -> np.ndarray:
        return np.unpackbits(np.frombuffer(self.odd_bits or b"\0", np.uint8), count=self.count).view(np.bool_)


def prove(lines: Lines, null_words: Sequence[str]) -> tuple[Proof, Positions]:
    """Also gives a few of the proved lines that have the shape of them all."""
    marks, samples = Marks(lines.data), _NONE
    ends = marks.places[marks.signs == LF]
    is_odd = np.zeros(len(ends) - 1, np.bool_)
    while len(kept := np.flatnonzero(~is_odd)):
        if not (len(found := doubts(marks)) or len(found := (members := Members(marks, {})).repeats())):
            samples = kept[members.samples(null_words)]
            break
        is_odd[kept[ends.searchsorted(found) - 1]] = True
        marks = Marks(lines.only(np.flatnonzero(~is_odd)).data)
        ends = marks.places[marks.signs == LF]
    return Proof(len(is_odd), np.packbits(is_odd).tobytes() if is_odd.any() else b""), samples


@dataclass(frozen=True)
class BulkBatch:
    text: Lines
    first: int  # the number of its first line
    proof: Proof
    odd: Batch  # the lines that are not proved, as they read one by one
    written: Callable[[int], str]  # a line of the block, as the file has it
    sampled: Positions | None  # on the first pass
    null_words: Sequence[str]
    spellings: Mapping[str, str] = field(default_factory=dict)

    @property
    def bad(self) -> Sequence[BadRow]:
        return self.odd.bad

    @cached_property
    def lines(self) -> Positions:
        return self._places + self.first

    def raw(self, position: int) -> str:
        return self.written(int(self._places[position]))

    @property
    def records(self) -> list[dict[str, Any]]:
        return self._with_odd(np.flatnonzero(~self.proof.is_odd))

    @cached_property
    def samples(self) -> list[dict[str, Any]]:
        return self._with_odd(prove(self.text, self.null_words)[1] if self.sampled is None else self.sampled)

    def list_items(self) -> Positions:
        counts, proved = np.zeros(self.proof.count, np.int64), np.flatnonzero(~self.proof.is_odd)
        counts[proved] = list_items(Marks(self.text.only(proved).data))
        counts[self._odd_places] = self.odd.list_items()
        return counts[self._places]

    def respelled(self, spellings: Mapping[str, str]) -> "BulkBatch":
        return replace(self, odd=self.odd.respelled(spellings), spellings=spellings)

    def columns(self, start: int, stop: int, width: int) -> ColumnSource:
        places = self._places[start:stop]
        is_odd = self.proof.is_odd[places]
        proved, odd = np.flatnonzero(~is_odd), np.flatnonzero(is_odd)
        before = int(self._odd_places.searchsorted(places[0])) if len(odd) else 0
        others = Keyed(self.odd.records[before : before + len(odd)], width)
        if not len(proved):
            return lambda key, outline, place: others.array(key, outline.array, place)
        text = self.text if len(proved) == self.proof.count else self.text.only(places[proved])
        members = Members(Marks(text.data), self.spellings, self.proof.flat_keys)
        return partial(_column, members, proved, others, odd)

    @cached_property
    def _odd_places(self) -> Positions:
        return np.array(self.odd.lines, np.int64) - self.first

    @cached_property
    def _places(self) -> Positions:
        """The lines of the block that hold a record."""
        is_record = ~self.proof.is_odd
        is_record[self._odd_places] = True
        return np.flatnonzero(is_record)

    def _with_odd(self, proved: Positions) -> list[dict[str, Any]]:
        records = [DECODER.decode(self.text[at].decode()) for at in proved.tolist()]
        records = [*with_spellings(records, self.spellings), *self.odd.records]
        return [records[at] for at in np.argsort(np.append(proved, self._odd_places)).tolist()]


def _column(
    members: Members, proved: Positions, others: Keyed, odd: Positions, key: str, outline: Outline, place: str
) -> pa.Array:
    positions, cells = members.column(key, outline, place)
    if len(odd):
        positions = np.append(proved.take(positions), odd)
        order = np.argsort(positions, kind="stable")
        cells = pa.concat_arrays([cells, others.array(key, outline.array, place)]).take(order)
        positions = positions.take(order)
    return spread(cells, positions, len(proved) + len(odd))
