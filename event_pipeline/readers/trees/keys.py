"""Names for the keys of records: headers at the top, and beneath them fields that the lake accepts."""

from collections.abc import Callable, Iterator, Sequence

from event_pipeline.errors import UnreadableFile
from event_pipeline.readers.tables.headers import clean
from event_pipeline.schema.formats import Limits
from event_pipeline.schema.names import header_key

_MAX_NOTED = 10


def name_headers(keys: Sequence[str]) -> list[str]:
    return _unique(keys, [clean(key) or "blank" for key in keys], header_key)


def name_fields(keys: Sequence[str]) -> list[str]:
    """Every dot goes, since `a.b` would clash with a field `b` that any later file puts inside `a`."""
    return _unique(keys, [key.replace(".", "_") if key.strip() else "blank" for key in keys], str.lower)


def _unique(keys: Sequence[str], names: list[str], compared: Callable[[str], str]) -> list[str]:
    reserved = set(map(compared, names))
    numbers: dict[str, int] = {}
    # Which of two alike keys keeps its name must not depend on their order in the file.
    for at in sorted(range(len(keys)), key=lambda at: (names[at] != keys[at], keys[at].swapcase())):
        alike = compared(names[at])
        numbers[alike] = numbers.get(alike, 0) + 1
        if numbers[alike] > 1:
            while compared(name := f"{names[at]} ({numbers[alike]})") in reserved:
                numbers[alike] += 1
            reserved.add(compared(name))
            names[at] = name
    return names


def renamings(keys: Sequence[str], names: Sequence[str], inside: str = "") -> Iterator[str]:
    for key, name in zip(keys, names, strict=True):
        if name not in (key, clean(key)):
            yield f'The key "{key}"{inside and f" inside {inside}"} is called "{name}".'


def first_notes(notes: Sequence[str]) -> list[str]:
    more = len(notes) - _MAX_NOTED
    return [*notes[:_MAX_NOTED], *([f"There are {more:,} more such notes."] if more > 0 else [])]


def too_many_columns(limits: Limits) -> UnreadableFile:
    return UnreadableFile(
        f"it has more than {limits.columns:,} columns, or ten times as many nested fields. "
        "Check its record_path, or raise limits.columns."
    )


def too_deep(limits: Limits) -> UnreadableFile:
    return UnreadableFile(f"it is nested more than {limits.nesting} deep. Flatten it, or raise limits.nesting.")


def too_large(place: str, limits: Limits) -> UnreadableFile:
    return UnreadableFile(
        f"the record at {place} has more than {limits.document_bytes:,} bytes. "
        "Set record_path to the list of records, or raise limits.document_bytes."
    )


def no_records() -> UnreadableFile:
    return UnreadableFile("it is empty: it holds no record with a field. Ask for it to be sent again.")
