"""The home's Dagster instance, which the command line and `up` share. A host project has its own."""

import os
from pathlib import Path

import dagster as dg
import yaml

from event_pipeline.defs.internals import NO_COMPUTE_LOGS, sqlite_files
from event_pipeline.defs.names import HOME_TAG, STANDALONE, Names, home_tag
from event_pipeline.errors import PipelineError
from event_pipeline.ledger import batches, files
from event_pipeline.ledger.database import Ledger
from event_pipeline.ledger.file_record import State
from event_pipeline.lock_waits.sqlite import await_writers
from event_pipeline.privacy.folders import make_private
from event_pipeline.settings import Settings

# Capturing a run's output takes over the terminal and starts extra processes. Runs log through Dagster's events.
NO_CAPTURE = {"compute_logs": NO_COMPUTE_LOGS}
DEFAULTS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    "concurrency": {"runs": {"max_concurrent_runs": 4}},
    "retention": {"sensor": {"purge_after_days": {"skipped": 1, "failure": 30}}},
    # One slow source must not hold up the other sensors.
    "sensors": {"use_threads": True, "num_workers": 8},
    **NO_CAPTURE,
}
INSTANCE_LOCK = "dagster instance"
HOSTED_FILE = "dagster.hosted"  # in the state folder


def note_host(ledger: Ledger, settings: Settings, names: Names) -> None:
    """Lets the commands know that someone else's Dagster project runs this home."""
    if names.is_hosted and not is_hosted(settings):
        # Files that already wait have been shown only in the home's own instance.
        with ledger.write() as db:
            batches.touch(db, {file.batch for file in files.find(db, state=State.HELD)})
        (settings.state / HOSTED_FILE).write_text("A Dagster project runs this home. Delete this once none does.\n")


def is_hosted(settings: Settings) -> bool:
    return (settings.state / HOSTED_FILE).exists()


def instance_folder(settings: Settings) -> Path:
    """Never a host's, where the commands' runs would go by names that are another home's or the host's own."""
    given = None if is_hosted(settings) else os.environ.get("DAGSTER_HOME")
    return Path(given).expanduser().resolve() if given else settings.state / "dagster"


def home_tags(settings: Settings) -> set[str]:
    """An instance inside the home moves with it, so it notes the tag of each path and host that the home has had."""
    tag, folder = home_tag(settings)[HOME_TAG], instance_folder(settings)
    if not folder.resolve().is_relative_to(settings.state.resolve()):
        return {tag}
    (folder / "homes" / tag).mkdir(parents=True, exist_ok=True)
    return {each.name for each in (folder / "homes").iterdir()}


def open_instance(ledger: Ledger, settings: Settings) -> dg.DagsterInstance:
    """Made on first use. An existing dagster.yaml is left as it is."""
    folder = instance_folder(settings)
    config = folder / "dagster.yaml"
    for database in sqlite_files(folder):
        await_writers(database, "Dagster's storage", ledger.patience)
    # Dagster's own creation of its tables is not safe between processes.
    with ledger.locks.hold(INSTANCE_LOCK):
        try:
            if not config.exists():
                if not folder.exists():
                    make_private(folder)
                draft = config.with_suffix(".new")
                draft.write_text(yaml.safe_dump(DEFAULTS))
                draft.replace(config)
            home_tags(settings)
            return dg.DagsterInstance.local_temp(str(folder), overrides=NO_CAPTURE)
        except (OSError, yaml.YAMLError, dg.DagsterError) as error:
            raise PipelineError(f"The Dagster instance in {folder} cannot be opened: {error}") from None


def add_partition(
    ledger: Ledger, instance: dg.DagsterInstance, feed: str, batch: str, names: Names = STANDALONE
) -> None:
    # Dagster looks and then inserts, so two processes could both insert.
    with ledger.locks.hold(INSTANCE_LOCK):
        instance.add_dynamic_partitions(names.batches(feed), [batch])
