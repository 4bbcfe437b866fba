"""Runs a reader on a file, and gives its records the way that a JSON file's are given."""

import hashlib
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from pydantic_core import to_json

from event_pipeline.errors import Unavailable, UnreadableFile
from event_pipeline.processors.base import Reader
from event_pipeline.processors.properties import explained
from event_pipeline.processors.results import is_outage
from event_pipeline.readers import rows
from event_pipeline.readers.json.cursor import DECODER
from event_pipeline.readers.trees.outlines import Rules
from event_pipeline.readers.trees.reader import BATCH_BYTES, Batch, TreeReader
from event_pipeline.schema.formats import Limits


class ProcessorBug(Exception):
    """A reader has stopped without saying that the file is at fault."""


class Records:
    """They are needed several times, so they wait in a file that has no name and goes with the process."""

    def __init__(self, reader: Reader, path: Path, name: str, limits: Limits) -> None:
        self._limits, self._note = limits, f"It was read by the processor {reader.name}, version {reader.version}."
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends, digest = [0], hashlib.sha256()
        for line in _lines(reader, path, name):
            digest.update(line)
            self._file.write(line)
            if (size := self._file.tell()) > limits.file_bytes:
                raise UnreadableFile(f"its records take over {limits.file_bytes:,} bytes. Raise limits.file_bytes.")
            if size - self._ends[-1] > BATCH_BYTES:
                self._ends.append(size)
        self._ends.append(self._file.tell())
        self._file.flush()
        self.digest = digest.hexdigest()[:16]

    def as_rows(self, null_words: Sequence[str]) -> rows.Reader:
        return TreeReader(self._batches, Rules(self._limits, null_words), notes=[self._note])

    def _batches(self) -> Iterator[Batch]:
        first = 1
        for start, end in zip(self._ends, self._ends[1:], strict=False):
            lines = os.pread(self._file.fileno(), end - start, start).decode().split("\n")[:-1]
            yield Batch(list(map(DECODER.decode, lines)), range(first, first := first + len(lines)), lines.__getitem__)


def _lines(reader: Reader, path: Path, name: str) -> Iterator[bytes]:
    try:
        for number, record in enumerate(reader.read(path, name), 1):
            if not isinstance(record, Mapping):
                raise TypeError(f"record {number} is a {type(record).__name__}, not a dict")
            yield to_json(dict(record), inf_nan_mode="null") + b"\n"
    except UnreadableFile as error:
        raise UnreadableFile(f"{explained(reader, error)}.") from None
    except Exception as error:  # the user's code
        if is_outage(error):
            raise Unavailable(f"The processor {reader.name} could not work: {explained(reader, error)}.") from None
        # That is how parsers refuse their input. Our own readers say what is wrong with it.
        if isinstance(error, ValueError) and not type(reader).__module__.startswith(f"{__package__}."):
            refusal = f"the processor {reader.name} could not read it ({explained(reader, error)})."
            raise UnreadableFile(refusal) from None
        # The error's own text may quote a secret.
        bug = ProcessorBug(f"the processor {reader.name} raised {explained(reader, error)}")
        raise bug.with_traceback(error.__traceback__) from None
