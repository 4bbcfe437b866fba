"""Records a home's batches as Dagster runs. Dagster is imported only when there is something for it to do."""

import sys
from contextlib import suppress
from threading import Event, Thread

from event_pipeline.api.runner import Runner
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.imports import import_for_good
from event_pipeline.ledger.database import now

_IN_PROCESS = "event_pipeline.defs.in_process"


class DagsterRunner(Runner):
    """What the commands use. The runs go to the instance that `instance_folder` names."""

    def prepare(self, pipeline: Pipeline, batch: str) -> None:
        """Importing Dagster takes one core for as long as archiving a gigabyte takes the other."""
        if _IN_PROCESS in sys.modules:
            return
        from event_pipeline.core.intake.arrivals import archive_early

        archived = Event()

        def warm_up() -> None:
            with suppress(Exception):
                in_process = import_for_good(_IN_PROCESS)
                if not archived.is_set():
                    in_process.warm_up(pipeline)

        importer = Thread(target=warm_up, name="imports", daemon=True)
        importer.start()
        # Whatever fails on either thread is done again by the run, which records and reports it.
        archive_early(pipeline, batch)
        archived.set()
        importer.join()

    def run_batch(self, pipeline: Pipeline, batch: str) -> None:
        pipeline.progress("Starting a run", 0, None)
        import_for_good(_IN_PROCESS).run_batch(pipeline, batch)

    def erase_runs(self, pipeline: Pipeline) -> None:
        from event_pipeline.defs.erasure import erase_runs

        if erase_runs(pipeline.ledger, pipeline.settings):
            raise PipelineError(
                "A run to be erased is still going. When it ends, run `event-pipeline forget --finish`."
            )

    def retire_partitions(self, pipeline: Pipeline) -> int:
        from event_pipeline.defs.instance import open_instance
        from event_pipeline.defs.maintenance import retire_partitions

        with open_instance(pipeline.ledger, pipeline.settings) as instance:
            return retire_partitions(pipeline.ledger, pipeline.settings, instance, now())
