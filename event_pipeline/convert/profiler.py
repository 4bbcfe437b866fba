"""Profiles every column of a file in one streaming pass."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa

from event_pipeline.convert.derived_cells import Cells
from event_pipeline.convert.paths import leaves
from event_pipeline.plans.derivations import Derivation, NestedPath, Scaled, path_into
from event_pipeline.plans.profiles import FileProfile
from event_pipeline.readers.rows import Reader
from event_pipeline.schema.formats import EDITION, ValueFormat
from event_pipeline.schema.names import header_key
from event_pipeline.values.fits import fit
from event_pipeline.values.profiler import ColumnProfiler


def profile_file(reader: Reader, file_path: str, edition: int = EDITION) -> FileProfile:
    """Paths into nested values are profiled too, since any of them may fill a flat column."""
    cells = Cells(reader, file_path, edition=edition)
    profilers = [ColumnProfiler(header, cells.native(header), edition) for header in reader.headers]
    paths: dict[NestedPath, ColumnProfiler] = {}
    derived: dict[str, Derivation] = {}
    taken = set(map(header_key, reader.headers))
    good = bad = counted = 0
    for chunk in reader.chunks():
        for header, profiler, column in zip(reader.headers, profilers, chunk.cells.columns, strict=True):
            profiler.add(column)
            for steps, leaf in leaves(column, into_lists=True):
                if not steps:
                    continue
                if (path := path_into(header, steps)) not in paths:
                    derived[label := _free_label(str(path), taken)] = path
                    paths[path] = ColumnProfiler(label, cells.native(label, path), edition)
                    paths[path].add(pa.nulls(good, leaf.type))
                paths[path].add(leaf)
        good, bad = good + len(chunk.lines), bad + len(chunk.bad)
        counted += sum(row.counted for row in chunk.bad)
    finished = [profiler.finish() for profiler in (*profilers, *paths.values())]
    return FileProfile(
        reader=reader,
        path=file_path,
        columns={header_key(profile.header): profile for profile in finished},
        derived=derived,
        rows=good + bad,
        bad_rows=counted,
        edition=edition,
    )


def with_derived(profile: FileProfile, wanted: Mapping[str, Derivation]) -> FileProfile:
    """Reads the file again if any of these has not been profiled."""
    missing = {label: derived for label, derived in wanted.items() if profile.derivation(label) != derived}
    if not missing:
        return profile
    for label, derived in missing.items():
        if isinstance(derived, Scaled) and derived.format is None:
            missing[label] = derived.replace(format=fit(profile.of(derived.header), None, ValueFormat()).format)
    cells = Cells(profile.reader, profile.path, edition=profile.edition)
    profilers = {
        label: ColumnProfiler(label, cells.native(label, derived), profile.edition)
        for label, derived in missing.items()
    }
    for chunk in profile.reader.chunks():
        for label, profiler in profilers.items():
            profiler.add(cells.of(chunk, label, missing[label]))
    more = {header_key(label): profiler.finish() for label, profiler in profilers.items()}
    return replace(profile, columns={**profile.columns, **more}, derived={**profile.derived, **missing})


def _free_label(label: str, taken: set[str]) -> str:
    free, number = label, 1
    while header_key(free) in taken:
        free = f"{label} ({(number := number + 1)})"
    taken.add(header_key(free))
    return free
