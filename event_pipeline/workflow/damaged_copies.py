"""What happens when a read meets a damaged copy in the archive. That depends on whose copy it is."""

from typing import TYPE_CHECKING

from event_pipeline.errors import Unavailable
from event_pipeline.ledger import files
from event_pipeline.ledger.files import State

if TYPE_CHECKING:
    from event_pipeline.workflow.pipeline import Pipeline

_WAITING = (State.ARCHIVED, State.HELD, State.RELEASED)


class DamagedCopy(Unavailable):
    """An earlier file's bytes are needed and lost. The file being loaded or planned is not at fault, and waits."""


def meet_damage(pipeline: "Pipeline", content: str, fault: str) -> None:
    """A file on its way in is fetched again, and fails alone if it cannot be. Any other stops the operation."""
    from event_pipeline.workflow.verifying_archive import fetch_again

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
    last_resort = f" If its bytes are gone for good: event-pipeline unload {file.id}" if loaded else ""
    raise DamagedCopy(
        f"The archive's copy of {file.uri} is {fault} ({pipeline.archive.location(content)}), so nothing that needs "
        "it was done. Restore that copy from a backup, or have the same bytes at their source and run "
        f"`event-pipeline verify --deep --repair`. Then try again.{last_resort}"
    )
