"""What things are called in Dagster."""

import socket

import dagster as dg

from event_pipeline.plans.mapping import digest
from event_pipeline.settings import Settings

# Dagster names a code location after its module.
LOCATION = "event_pipeline.definitions"
REVIEW_JOB = "review"
RESOURCE = "pipeline"
UP_SINCE_VARIABLE = "EVENT_PIPELINE_UP_SINCE"

PARTITION_TAG = "dagster/partition"
HOME_TAG = "event_pipeline/home"
REVISION_TAG = "event_pipeline/revision"
ATTEMPT_TAG = "event_pipeline/attempt"
DIED_TAG = "event_pipeline/died"


def job_name(feed: str) -> str:
    return f"load_{feed}"


def partitions_name(feed: str) -> str:
    return f"{feed}_batches"


def table_key(table: str) -> dg.AssetKey:
    """Three parts, so that it never collides with a feed's two."""
    return dg.AssetKey(["iceberg", *table.split(".")])


def home_tag(settings: Settings) -> dict[str, str]:
    """Marks the runs whose locks this machine can see. A Dagster instance may hold others."""
    return {HOME_TAG: digest([socket.gethostname(), str(settings.home)], 8)}


def run_lock(run_id: str) -> str:
    return f"run {run_id}"


def batch_lock(batch: str) -> str:
    return f"batch {batch}"


def regions_partitions(settings: Settings) -> dg.StaticPartitionsDefinition:
    return dg.StaticPartitionsDefinition(settings.regions)
