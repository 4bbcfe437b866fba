"""What becomes of a reviewer's edits when their file is planned again. None is dropped without a question."""

from collections.abc import Callable, Collection, Iterable
from collections.abc import Mapping as Lookup

from event_pipeline.errors import PipelineError, Unavailable, UnreadableFile
from event_pipeline.plans.derivations import without_formats
from event_pipeline.plans.edits import Choice, Edits
from event_pipeline.plans.mapping import Entry, Mapping
from event_pipeline.plans.plan import Question
from event_pipeline.plans.state import TableState
from event_pipeline.schema.names import column_name, header_key


def only(edits: Edits, keys: Collection[str]) -> Edits:
    """Those of these headers and labels, with the answers and the table."""
    return edits.replace(
        choices={key: choice for key, choice in edits.choices.items() if key in keys},
        types={key: kind for key, kind in edits.types.items() if key in keys},
        zones={key: zone for key, zone in edits.zones.items() if key in keys},
        derived={label: each for label, each in edits.derived.items() if header_key(label) in keys},
    )


def unmet(edits: Edits, mapping: Mapping, table: TableState) -> set[str]:
    """The headers that this mapping treats otherwise than the edits ask."""
    entries = {entry.key: entry for entry in mapping.entries}
    return {key for key in edits.keys if not _is_met(only(edits, [key]), entries.get(key), table)}


def _is_met(edit: Edits, entry: Entry | None, table: TableState) -> bool:
    if entry is None:
        return not edit.choices and not any(edit.derived.values())
    return (
        all(not choice.new and choice.column == entry.destination for choice in edit.choices.values())
        and all(table.types.get(entry.column or "") == kind for kind in edit.types.values())
        and all(entry.format.zone == zone for zone in edit.zones.values())
        and all(without_formats(each) == without_formats(entry.derived) for each in edit.derived.values())
    )


def settled(edits: Edits, earlier: Lookup[str, Entry], since: Collection[str]) -> Edits:
    """A new column that the partner's own header has been given `since` the edit is the one that was asked for."""

    def choice_for(key: str, choice: Choice) -> Choice:
        column = earlier[key].column if key in earlier else None
        is_made = choice.new and column in since and choice.column in (None, column)
        return choice.replace(column=column, new=False) if is_made else choice

    return edits.replace(choices={key: choice_for(key, choice) for key, choice in edits.choices.items()})


def renamed(edits: Edits, names: Lookup[str, str]) -> Edits:
    def choice_for(choice: Choice) -> Choice:
        return choice if choice.new else choice.replace(column=names.get(choice.column or "", choice.column))

    return edits.replace(choices={key: choice_for(choice) for key, choice in edits.choices.items()})


def taught_by(others: Iterable[Edits], headers: Iterable[str]) -> dict[str, Choice]:
    """What people chose for these headers in the partner's other waiting files. A transform stays with its file."""
    keys, found = set(map(header_key, headers)), {}
    for edits in others:
        changed = edits.replace(choices={}).keys
        for key, choice in edits.choices.items():
            is_skip = choice.column is None and not choice.new
            if key in keys and choice.by_person and (is_skip or key not in changed):
                found[key] = choice
    return found


def applicable(edits: Edits, firm: set[str], attempt: Callable[[Edits], object]) -> tuple[Edits, dict[str, str]]:
    """As many of the edits as still apply, and for each other header why its edit does not.

    The `firm` ones have just been made, so a fault in them is an error.
    """
    skips = {key for key, choice in edits.choices.items() if choice.column is None and not choice.new}
    kept, lapsed = firm | skips, {}
    attempt(only(edits, kept))
    # Edits may depend on each other, as two swapped headers or the parts of a split do, so each gets a second try.
    for key in [*sorted(edits.keys - kept)] * 2:
        if key in kept:
            continue
        try:
            attempt(only(edits, kept | {key}))
        except (Unavailable, UnreadableFile):
            raise
        except PipelineError as error:
            lapsed[key] = str(error)
        else:
            kept.add(key)
            lapsed.pop(key, None)
    return only(edits, kept), lapsed


def about_lapsed(header: str, why: str) -> Question:
    text = f'What a reviewer chose for "{header}" no longer applies. {why} Approving loads it as this plan shows.'
    return _about_edit(header, "lapsed", text)


def about_overtaken(header: str) -> Question:
    text = (
        f'Since a reviewer edited "{header}" in this file, the partner\'s mapping has been decided otherwise. '
        "Approving keeps the edit, for later files too. To follow the other decision, edit the header again."
    )
    return _about_edit(header, "overtaken", text)


def _about_edit(header: str, topic: str, text: str) -> Question:
    asked = f"{column_name(header)}.{topic}"
    return Question(id=asked, kind="edit", text=text, options=("load",), suggested="load", needs_person=True)
