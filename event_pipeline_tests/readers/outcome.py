"""Reads some bytes to the end, for tests to compare."""

from dataclasses import dataclass

from event_pipeline.readers.detection import open_file
from event_pipeline.schema.formats import EDITION, FileFormat, Limits


@dataclass
class Outcome:
    headers: list
    rows: list
    lines: list
    raws: list
    bad: list
    ambiguities: list
    notes: list

    @classmethod
    def of(cls, reader):
        chunks = list(reader.chunks())
        assert all(chunk.cells.schema.names == list(reader.headers) for chunk in chunks)
        return cls(
            list(reader.headers),
            [list(row.values()) for chunk in chunks for row in chunk.cells.to_pylist()],
            [line for chunk in chunks for line in chunk.lines.to_pylist()],
            [raw for chunk in chunks for raw in chunk.raw(range(len(chunk.lines)))],
            [row for chunk in chunks for row in chunk.bad],
            list(reader.ambiguities),
            list(reader.notes),
        )

    @property
    def set_aside(self):
        return [(row.line, row.counted) for row in self.bad]


def read_content(path, content, limits=None, **file_format):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return Outcome.of(open_file(path, "sent.csv", FileFormat(**{"edition": EDITION} | file_format), limits or Limits()))
