"""Profiles every column of a file in one streaming pass."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import pyarrow as pa

from event_pipeline.convert.derived_cells import Cells
from event_pipeline.convert.paths import leaves
from event_pipeline.convert.reshaping import filtered, unpivoted
from event_pipeline.convert.transforms import ANY_NUMBER
from event_pipeline.errors import PipelineError, UnreadableFile
from event_pipeline.plans.derivations import Chain, Derivation, NestedPath, Scaled, Sum, chained, path_into, steps_of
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
    good = bad = counted = left_out = 0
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
        left_out += chunk.filtered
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
        filtered=left_out,
    )


def with_derived(
    profile: FileProfile,
    wanted: Mapping[str, Derivation],
    afresh: Callable[[Reader, str, int], FileProfile] = profile_file,
) -> FileProfile:
    """Reads the file again if any of these has not been profiled. If they change its rows, all is profiled `afresh`."""
    missing = {label: derived for label, derived in wanted.items() if profile.derivation(label) != derived}
    if not missing:
        return profile
    earlier = {label: derived for label, derived in profile.derived.items() if steps_of(derived)}
    try:
        reader = unpivoted(profile.reader, missing)
    except UnreadableFile as error:
        raise PipelineError(f"The file cannot be reshaped: {error}") from None
    whole = profile if reader is profile.reader else afresh(reader, profile.path, profile.edition)
    missing = {label: _with_formats(whole, label, derived) for label, derived in missing.items()}
    reader = filtered(reader, missing, Cells(reader, profile.path, edition=profile.edition))
    if reader is profile.reader:
        return _with_labels(profile, missing)
    reshaped = whole if reader is whole.reader else afresh(reader, profile.path, profile.edition)
    return _with_labels(reshaped, earlier | missing)


def _with_labels(profile: FileProfile, derived: Mapping[str, Derivation]) -> FileProfile:
    cells = Cells(profile.reader, profile.path, edition=profile.edition)
    profilers = {label: ColumnProfiler(label, cells.native(label, d), profile.edition) for label, d in derived.items()}
    for chunk in profile.reader.chunks():
        for label, profiler in profilers.items():
            profiler.add(cells.of(chunk, label, derived[label]))
    more = {header_key(label): profiler.finish() for label, profiler in profilers.items()}
    return replace(profile, columns={**profile.columns, **more}, derived={**profile.derived, **derived})


def _with_formats(profile: FileProfile, label: str, derived: Derivation) -> Derivation:
    """With the spelling of the numbers that each step works on."""
    steps, label = list(steps_of(derived)), derived.label if isinstance(derived, Chain) else label
    for place, step in enumerate(steps):
        if isinstance(step, Sum) or (isinstance(step, Scaled) and step.format is None):
            given = _with_labels(profile, {label: chained(label, steps[:place])}) if place else profile
            steps[place] = step.replace(format=_number_format(given, step))
    return chained(label, steps) if steps else derived


def _number_format(profile: FileProfile, step: Scaled | Sum) -> ValueFormat:
    if isinstance(step, Scaled):
        return fit(profile.of(step.header), None, ValueFormat()).format
    known = step.format or ValueFormat()
    own = [fit(profile.of(header), ANY_NUMBER, ValueFormat()).format for header in step.headers]
    # Where the terms do not prove their decimal mark, the file's other numbers may.
    marks = {each.decimal_mark for each in own} - {None} or {
        fit(column, None, ValueFormat()).format.decimal_mark for column in profile.columns.values()
    } - {None}
    return known.replace(
        decimal_mark=known.decimal_mark or (marks.pop() if len(marks) == 1 else None),
        unit=known.unit or next((each.unit for each in own if each.unit), None),
    )


def _free_label(label: str, taken: set[str]) -> str:
    free, number = label, 1
    while header_key(free) in taken:
        free = f"{label} ({(number := number + 1)})"
    taken.add(header_key(free))
    return free
