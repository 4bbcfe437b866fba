"""Profile, fit and cast a list of cells, as the loader does."""

import pyarrow as pa

from event_pipeline.schema.formats import ValueFormat
from event_pipeline.values.casts import cast
from event_pipeline.values.fits import fit
from event_pipeline.values.profiler import ColumnProfiler

UNKNOWN = ValueFormat()


def array_of(cells):
    return pa.array(cells) if any(isinstance(cell, dict | list) for cell in cells) else pa.array(cells, pa.string())


def profiled(cells, header="field", native=None, chunk=1000):
    profiler, array = ColumnProfiler(header, native), array_of(cells)
    for start in range(0, len(cells), chunk):
        profiler.add(array.slice(start, chunk))
    return profiler.finish()


def fitted(cells, wanted=None, header="field", native=None, answered=False, comma_likely=False, **known):
    return fit(profiled(cells, header, native), wanted, ValueFormat(**known), answered, comma_likely)


def loaded(cells, wanted=None, native=None, answered=False, **options):
    """The type and the values, where nothing is left to ask."""
    found = fitted(cells, wanted, native=native, answered=answered, **options)
    assert not found.ambiguities
    result = cast(array_of(cells), found.type, found.format, native, answered)
    result.values.validate(full=True)
    assert not [misfit for misfit in result.misfits if misfit.needs_plan]
    assert len(result.misfits) == found.invalid_values
    return str(found.type), result.values.to_pylist()


def verdict(cell, type, native=None, answered=False, **format):
    """The cell's value, or "plan" or "stray"."""
    result = cast(array_of([cell]), type, ValueFormat(**format), native, answered)
    if not result.misfits:
        return result.values[0].as_py()
    assert result.values.null_count == 1
    return "plan" if result.misfits[0].needs_plan else "stray"
