"""The integrations' erasers and the core's own, in the order in which they run."""

import logging

from event_pipeline import plugins
from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.caches import Downloads, Excerpts, ModelAnswers, Spills
from event_pipeline.core.repair.forget.eraser import Eraser
from event_pipeline.errors import PipelineError

ERASERS: tuple[Eraser, ...] = (
    *filter(None, (each.eraser() for each in plugins.every())),
    ModelAnswers(),
    Spills(),
    Excerpts(),
    Downloads(),
)


def rebuild_all(pipeline: Pipeline) -> None:
    """It runs the user's SQL, whose faults must not make a finished erasure look unfinished."""
    for eraser in ERASERS:
        try:
            eraser.rebuild(pipeline)
        except PipelineError as error:
            logging.getLogger(__name__).warning("The partner is erased, but not everything is rebuilt yet. %s", error)
