"""How archived files are read while a preview is worked out.

A preview runs the very code that an approval does. Within `Sampling`, that code is given each file's excerpt in place
of the file. If it never asks for more than those hold, its result is the exact one. Otherwise `is_partial` says so,
and the same preview within `WholeReading` gives the rest.
"""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from threading import Event
from typing import Any, Self, TypeVar, cast

from event_pipeline.convert.conversion import Conversion
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read import excerpt_store
from event_pipeline.core.read.cache import RecentCache, kept_by
from event_pipeline.core.read.cached_cells import CachedCells
from event_pipeline.core.read.excerpt_store import Key
from event_pipeline.core.read.excerpts import Excerpt, excerpt_of
from event_pipeline.ledger.file_record import FileRecord
from event_pipeline.plans.mapping import ReadSpec
from event_pipeline.plans.plan import Plan
from event_pipeline.readers.rows import Chunk, Reader
from event_pipeline.schema.formats import FileFormat
from event_pipeline.schema.types import TableTypes

SAMPLED_FILES = 3
# Below both, reading and profiling a file takes hardly longer than loading what was stored.
_WORTH_STORING_BYTES, _WORTH_STORING_HEADERS = 1 << 18, 40

Item = TypeVar("Item")


class Stopped(Exception):
    """Nobody waits for this preview any more."""


class PreviewReading:
    """A context in which nothing may be stored in the ledger or loaded."""

    is_partial = False

    def __enter__(self) -> Self:
        self._token = _CURRENT.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _CURRENT.reset(self._token)

    def open(self, file: FileRecord, file_format: FileFormat, whole: Callable[[], Reader]) -> Reader:
        raise NotImplementedError

    def conversion(self, reader: Reader, read_spec: ReadSpec, types: TableTypes, key: Sequence[str]) -> Conversion:
        return Conversion(reader, read_spec, types, key)

    def as_counted(self, plan: Plan) -> Plan:
        """With counts that are all of the same rows."""
        return plan


class WholeReading(PreviewReading):
    """Reads the files themselves, until `stop` is set."""

    def __init__(self, stop: Event) -> None:
        self._stop = stop

    def open(self, file: FileRecord, file_format: FileFormat, whole: Callable[[], Reader]) -> Reader:
        def chunks() -> Iterator[Chunk]:
            for chunk in reader.chunks():
                if self._stop.is_set():
                    raise Stopped
                yield chunk

        return with_chunks(reader := whole(), chunks)


class Sampling(PreviewReading):
    def __init__(self, pipeline: Pipeline, recent: RecentCache | None = None) -> None:
        self._pipeline, self._recent = pipeline, recent or kept_by(pipeline).recent
        self._opened: dict[Key, Excerpt] = {}
        self._conversions: list[Conversion] = []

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

    def conversion(self, reader: Reader, read_spec: ReadSpec, types: TableTypes, key: Sequence[str]) -> Conversion:
        name: Key = cast(Any, reader).excerpt_key
        cells = partial(CachedCells, self._recent, name, self._opened[name].kept, lambda: self.is_partial)
        self._conversions.append(Conversion(reader, read_spec, types, key, cells))
        return self._conversions[-1]

    def as_counted(self, plan: Plan) -> Plan:
        """A repair has counted its sample already. A file's plan mixes in what the profile says of all its rows."""
        if not self.is_partial or plan.repair:
            return plan
        tried = next(each for each in reversed(self._conversions) if each.mapping == plan.mapping)
        counts = plan.preview.replace(rows=tried.wanted, quarantined=tried.bad, filtered=tried.filtered)
        return plan.replace(preview=counts)

    @property
    def has_all_rows(self) -> bool:
        return all(excerpt.is_whole for excerpt in self._opened.values())

    def _chunks(self, excerpt: Excerpt) -> Iterator[Chunk]:
        self.is_partial |= excerpt.is_cut_short
        yield from excerpt.kept
        self.is_partial |= not excerpt.is_whole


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
