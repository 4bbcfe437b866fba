"""How archived files are read while a preview is worked out.

A preview runs the very code that an approval does. Within `Sampling`, that code is given each file's excerpt in place
of the file. If it never asks for more than those hold, its result is the exact one. Otherwise `is_partial` says so,
and the same preview within `WholeReading` gives the rest.
"""

import hashlib
import sys
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from threading import Event
from typing import Any, Self, TypeVar, cast

import pyarrow as pa

from event_pipeline.convert.conversion import Conversion
from event_pipeline.convert.derived_cells import Cells
from event_pipeline.convert.trial import try_out
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read import excerpt_store
from event_pipeline.core.read.cache import kept_by
from event_pipeline.core.read.cached_cells import CachedCells
from event_pipeline.core.read.excerpt_store import Key
from event_pipeline.core.read.excerpts import ARRAY_BYTES, Excerpt, excerpt_of
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.mapping import ReadSpec
from event_pipeline.plans.plan import Plan
from event_pipeline.readers.rows import Chunk, Reader
from event_pipeline.recent_cache import RecentCache
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.sketch import Sketch
from event_pipeline.schema.types import TableTypes
from event_pipeline.values.spelling import sketch_of

SAMPLED_FILES = 3
# Below both, reading and profiling a file takes hardly longer than loading what was stored.
_WORTH_STORING_BYTES, _WORTH_STORING_HEADERS = 1 << 18, 40

Item = TypeVar("Item")


class Stopped(Exception):
    """Nobody waits for this preview any more."""


class PreviewReading:
    """A context in which nothing may be stored in the ledger or loaded."""

    def __init__(self) -> None:
        self.is_partial = False
        self._conversions: list[Conversion] = []

    def __enter__(self) -> Self:
        self._token = _CURRENT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._token)

    def open(self, file: FileRecord, file_format: FileFormat, whole: Callable[[], Reader]) -> Reader:
        raise NotImplementedError

    def conversion(self, reader: Reader, read_spec: ReadSpec, types: TableTypes, key: Sequence[str]) -> Conversion:
        self._conversions.append(Conversion(reader, read_spec, types, key, self._cells_for(reader)))
        return self._conversions[-1]

    def as_counted(self, edited: Plan, shown: Plan) -> Plan:
        """Planning tries only the first rows of a large file, and estimates the others from its profile."""
        raise NotImplementedError

    def _cells_for(self, reader: Reader) -> Callable[..., Cells]:
        return Cells

    def _trial_of(self, plan: Plan) -> Conversion | None:
        """None for a repair, which counts just the rows that it tries."""
        own = (each for each in reversed(self._conversions) if each.mapping == plan.mapping)
        return None if plan.repair else next(own, None)


class WholeReading(PreviewReading):
    """Reads the files themselves, until `stop` is set."""

    def __init__(self, stop: Event) -> None:
        super().__init__()
        self._stop = stop

    def open(self, file: FileRecord, file_format: FileFormat, whole: Callable[[], Reader]) -> Reader:
        def chunks() -> Iterator[Chunk]:
            for chunk in reader.chunks():
                if self._stop.is_set():
                    raise Stopped
                yield chunk

        return with_chunks(reader := whole(), chunks)

    def as_counted(self, edited: Plan, shown: Plan) -> Plan:
        if not (tried := self._trial_of(edited)) or _has_met_all(tried, edited):
            return edited
        return edited.replace(preview=try_out(tried.again()).preview())


class Sampling(PreviewReading):
    def __init__(self, pipeline: Pipeline, recent: RecentCache | None = None) -> None:
        super().__init__()
        self._pipeline, self._recent = pipeline, recent or kept_by(pipeline).recent
        self._opened: dict[Key, Excerpt] = {}

    def open(self, file: FileRecord, file_format: FileFormat, whole: Callable[[], Reader]) -> Reader:
        key = (*excerpt_store.key_of(self._pipeline.settings, file, file_format), "rows")

        def fetched() -> Excerpt:
            if stored := excerpt_store.load(self._pipeline.settings, key):
                return cast(Excerpt, stored)
            if is_worth_storing(file, excerpt := excerpt_of(whole())):
                excerpt_store.save(self._pipeline, key, excerpt)
            return excerpt

        if key not in self._opened:
            self._opened[key] = self._recent.made(key, fetched, lambda excerpt: excerpt.size)
        return with_chunks(self._opened[key], partial(self._chunks, self._opened[key]), excerpt_key=key)

    def as_counted(self, edited: Plan, shown: Plan) -> Plan:
        """An estimate stands only where the edits give it no new row to refuse."""
        if not (tried := self._trial_of(edited)):
            return edited
        if not _has_met_all(tried, edited):
            key = self._pipeline.settings.table(edited.table).key
            is_same_count = edited.preview.quarantined == shown.preview.quarantined and edited.reading == shown.reading
            self.is_partial |= not (is_same_count and _checks(edited, key) <= _checks(shown, key))
        counts = edited.preview.replace(rows=tried.wanted, quarantined=tried.bad, filtered=tried.filtered)
        return edited.replace(preview=counts) if self.is_partial else edited

    def sketch_of(self, values: pa.Array) -> Sketch:
        if pa.types.is_nested(values.type):
            return sketch_of(values)
        digest = hashlib.sha256()
        for buffer in filter(None, values.buffers()):
            digest.update(buffer)
        key = values.type, values.offset, len(values), values.null_count, digest.digest()
        return self._recent.made(key, partial(sketch_of, values), _sketch_size)

    @property
    def has_all_rows(self) -> bool:
        return all(excerpt.is_whole for excerpt in self._opened.values())

    def _cells_for(self, reader: Reader) -> Callable[..., Cells]:
        name: Key = cast(Any, reader).excerpt_key
        return partial(CachedCells, self._recent, name, self._opened[name].kept, lambda: self.is_partial)

    def _chunks(self, excerpt: Excerpt) -> Iterator[Chunk]:
        self.is_partial |= excerpt.is_cut_short
        yield from excerpt.kept
        self.is_partial |= not excerpt.is_whole


def _has_met_all(tried: Conversion, plan: Plan) -> bool:
    return tried.read >= plan.preview.rows + plan.preview.filtered


def _checks(plan: Plan, key: Sequence[str]) -> set[Hashable]:
    """What a row must pass to be loaded, whatever its columns are called."""
    types = {column.source: column.type for column in plan.columns}
    checked = (entry for entry in plan.mapping.entries if entry.column or entry.derived)
    return {(entry.replace(column=None), types.get(entry.source), entry.column in key) for entry in checked}


def _sketch_size(sketch: Sketch) -> int:
    return sum(map(sys.getsizeof, sketch.values)) + ARRAY_BYTES


_CURRENT: ContextVar[PreviewReading | None] = ContextVar("preview", default=None)


def current_preview() -> PreviewReading | None:
    return _CURRENT.get()


def current_sampling() -> Sampling | None:
    return preview if isinstance(preview := _CURRENT.get(), Sampling) else None


def sampled(files: Sequence[Item]) -> Sequence[Item]:
    """Those to read, for work that would go through them all."""
    if len(files) <= SAMPLED_FILES or not (sampling := current_sampling()):
        return files
    sampling.is_partial = True
    return files[:SAMPLED_FILES]


def is_worth_storing(file: FileRecord, reader: Reader) -> bool:
    return file.size > _WORTH_STORING_BYTES or len(reader.headers) > _WORTH_STORING_HEADERS


def with_chunks(reader: Reader, chunks: Callable[[], Iterator[Chunk]], **changed: object) -> Reader:
    return cast(Reader, _Altered(reader, chunks=chunks, **changed))


class _Altered:
    def __init__(self, reader: Reader, **changed: object) -> None:
        vars(self).update(changed)
        self._reader = reader

    def __getattr__(self, name: str) -> Any:
        if name not in ("headers", "native", "ambiguities", "notes", "comma_likely"):
            raise AttributeError(name)
        return getattr(self._reader, name)
