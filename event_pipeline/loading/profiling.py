"""Profiles every column of a file in one streaming pass."""

from event_pipeline.planning.building import FileProfile
from event_pipeline.reading.rows import Reader
from event_pipeline.values.profile import ColumnProfiler


def profile_file(reader: Reader) -> FileProfile:
    profilers = [ColumnProfiler(header, reader.native.get(header)) for header in reader.headers]
    rows = bad_rows = 0
    for chunk in reader.chunks():
        for profiler, cells in zip(profilers, chunk.cells.columns, strict=True):
            profiler.add(cells)
        rows += len(chunk.lines) + len(chunk.bad)
        bad_rows += sum(row.counted for row in chunk.bad)
    return FileProfile([profiler.finish() for profiler in profilers], rows, bad_rows)
