"""Says in users' words what the holder of a named lock is doing."""

# By the first word of the lock's name. `{}` stands for the rest.
_DOING = {
    "archive": "is adding files to the archive, or erasing some",
    "batch": "is running the batch {}",
    "consumer": "is reading a change stream ({})",
    "cursor": "is looking for new files in the same source",
    "dagster": "is opening or changing Dagster's storage",
    "enricher": "is running the enricher {}",
    "fetching": "is fetching the files of the batch {}",
    "intake": "is noting new files in the ledger",
    "migration": "is opening the ledger, or migrating it to this version",
    "pause": "is noting that a source has asked for a pause",
    "repairs": "is applying a repair",
    "reporting": "is bringing Dagster up to date",
    "run": "is carrying out the Dagster run {}",
    "table": "is writing or checking the table {}",
    "upload": "is taking in an upload for {}",
}


def doing(name: str) -> str:
    """Integrations name their locks for the work that they guard."""
    kind, _, subject = name.partition(" ")
    return _DOING[kind].format(subject) if kind in _DOING else f'is doing this home\'s "{name}" work'
