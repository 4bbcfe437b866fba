"""Profiles and writes large files on Dask workers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from event_pipeline.plugins import Integration

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from pydantic import BaseModel

    from event_pipeline.core.pipeline import Pipeline
    from event_pipeline.core.plan.table_choice import Router
    from event_pipeline.core.write.stager import Stager
    from event_pipeline.integrations.dask.profiles import Profiler
    from event_pipeline.ledger.file_record import FileRecord
    from event_pipeline.sources.listing import Finding


class Dask(Integration):
    section = "workers"

    def section_model(self) -> type[BaseModel]:
        from event_pipeline.integrations.dask.settings import WorkerSettings

        return WorkerSettings

    def checks(self, pipeline: Pipeline, seconds: float) -> Iterable[Finding]:
        from event_pipeline.integrations.dask.doctor import findings

        return findings(pipeline.settings, seconds)

    def profiler(self, pipeline: Pipeline, router: Router, upcoming: Sequence[FileRecord]) -> Profiler:
        from event_pipeline.integrations.dask.profiles import Profiler

        return Profiler(pipeline, router, upcoming)

    def stager(self) -> type[Stager]:
        from event_pipeline.integrations.dask.writer import DelegatedStager

        return DelegatedStager


integration = Dask()
