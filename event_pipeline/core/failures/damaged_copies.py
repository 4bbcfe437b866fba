"""What happens when a read meets a damaged copy in the archive. That depends on whose copy it is."""

import re
from typing import TYPE_CHECKING

from event_pipeline.core.modes import mode_of
from event_pipeline.errors import Unavailable
from event_pipeline.ledger import files
from event_pipeline.ledger.files import FileRecord, State

if TYPE_CHECKING:
    from event_pipeline.core.pipeline import Pipeline

_WAITING = (State.ARCHIVED, State.HELD, State.RELEASED)
NEEDED = "so nothing that needs it was done"
_COPY = re.compile(rf"([0-9a-f]{{64}})\), {NEEDED}")


class DamagedCopy(Unavailable):
    """An earlier file's bytes are needed and lost. The file being loaded or planned is not at fault, and waits."""


def meet_damage(pipeline: "Pipeline", content: str, fault: str) -> None:
    """A file on its way in is fetched again, and fails alone if it cannot be. Any other stops the operation."""
    from event_pipeline.ops.verify.archive import fetch_again

    with pipeline.ledger.read() as db:
        owners = files.find(db, content=content)
    waiting, loaded = [f for f in owners if f.state in _WAITING], [f for f in owners if f.state is State.LOADED]
    for file in waiting:
        fetch_again(pipeline, file)
        if not pipeline.archive.fault(content, deep=True):
            return
    if not owners:
        return
    if waiting and not loaded:
        raise pipeline.archive.unreadable(content, fault, waiting[0].uri)
    file = (loaded or owners)[0]
    lost = " ".join(str(each.id) for each in _lost_with(pipeline, file)) if loaded else ""
    last_resort = f" If the bytes are gone for good: event-pipeline unload {lost}" if lost else ""
    raise DamagedCopy(
        f"The archive's copy of {file.uri} is {fault} ({pipeline.archive.location(content)}), {NEEDED}. "
        "Restore that copy from a backup, or have the same bytes at their source and run "
        f"`event-pipeline verify --deep --repair`. Then try again.{last_resort}"
    )


def is_cleared(pipeline: "Pipeline", reason: str) -> bool:
    """Whether the copy that a file was set aside for is whole again, or has been given up."""
    if not (named := _COPY.search(reason)):
        return False
    with pipeline.ledger.read() as db:
        states = {file.state for file in files.find(db, content=named[1])}
    return (State.UNLOADED in states and State.LOADED not in states) or not pipeline.archive.fault(named[1], deep=True)


def _lost_with(pipeline: "Pipeline", file: FileRecord) -> list[FileRecord]:
    """It, and the other damaged files that unloading it could read. They can only go together."""
    settings = pipeline.settings.table(file.table_name or "")
    is_keyed = mode_of(pipeline.settings, file.table_name or "").merges_by_key
    with pipeline.ledger.read() as db:
        loaded = files.find(db, table_name=file.table_name, state=State.LOADED)
    scope = [each for each in loaded if each.partner == file.partner or (is_keyed and settings.key_scope == "table")]
    links = [(each.id, left.by) for each in scope if each.read_spec for left in each.read_spec.omissions]
    linked = {file_id for link in links for file_id in link}
    read = [each for each in scope if is_keyed or each.id == file.id or {file.id, each.id} <= linked]
    return [each for each in read if each.id == file.id or pipeline.archive.fault(each.content or "", deep=True)]
