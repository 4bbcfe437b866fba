"""The previews that are being worked out. A reviewer's next one stops a pass over whole files for the last."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from threading import Event, Lock

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.read.for_review import follow_erasures
from event_pipeline.core.read.previews import PreviewReading, Sampling, WholeReading


class PreviewRuns:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._stops: dict[Hashable, Event] = {}  # by visitor and form
        self._lock = Lock()

    @contextmanager
    def reading(self, whose: Hashable, is_whole: bool = False) -> Iterator[PreviewReading]:
        follow_erasures(self._pipeline)
        with self._lock:
            self.stop(whose)
            stop = self._stops[whose] = Event()
        try:
            with WholeReading(stop) if is_whole else Sampling(self._pipeline) as reading:
                yield reading
        finally:
            with self._lock:
                if self._stops.get(whose) is stop:
                    del self._stops[whose]

    def stop(self, whose: Hashable) -> None:
        if stop := self._stops.get(whose):
            stop.set()
