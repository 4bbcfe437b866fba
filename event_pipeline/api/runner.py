"""Who runs a home's batches."""

from event_pipeline.core.pipeline import Pipeline


class Runner:
    """Runs each batch in this process, with no record in Dagster. Dagster's sensors catch up when they next run."""

    def prepare(self, pipeline: Pipeline, batch: str) -> None:
        """Called with the first batch of an ingest, before anything is run."""

    def run_batch(self, pipeline: Pipeline, batch: str) -> None:
        from event_pipeline.core.run import run_batch

        run_batch(pipeline, batch)

    def erase_runs(self, pipeline: Pipeline) -> None:
        """Erase the recorded runs that may show a forgotten partner."""

    def retire_partitions(self, pipeline: Pipeline) -> int:
        """Drop the partition keys of batches that finished long ago, and count them."""
        return 0
