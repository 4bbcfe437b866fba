"""Every integration's eraser, in the order in which they run."""

import logging

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.caches import Alerts, Downloads, ModelAnswers, Search, Spills
from event_pipeline.core.repair.forget.eraser import Eraser
from event_pipeline.core.repair.forget.outside import Kafka, Snowflake
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.dbt.eraser import Dbt
from event_pipeline.integrations.reports.eraser import Reports
from event_pipeline.integrations.tasks.eraser import Tasks

# Reports read dbt's models, and both leave alerts and answers.
ERASERS: tuple[Eraser, ...] = (
    Search(),
    Tasks(),
    Dbt(),
    Reports(),
    ModelAnswers(),
    Alerts(),
    Spills(),
    Downloads(),
    Kafka(),
    Snowflake(),
)


def rebuild_all(pipeline: Pipeline) -> None:
    """It runs the user's SQL, whose faults must not make a finished erasure look unfinished."""
    for eraser in ERASERS:
        try:
            eraser.rebuild(pipeline)
        except PipelineError as error:
            logging.getLogger(__name__).warning("The partner is erased, but not everything is rebuilt yet. %s", error)
