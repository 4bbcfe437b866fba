"""What `doctor` tries of the workers."""

from collections.abc import Iterator

from event_pipeline.integrations.dask.cluster import Workers
from event_pipeline.integrations.dask.settings import WorkerSettings
from event_pipeline.ops.doctor.checks import tried
from event_pipeline.settings import Settings
from event_pipeline.sources.listing import Finding


def findings(settings: Settings, seconds: float) -> Iterator[Finding]:
    given = settings.section(WorkerSettings)
    assert given
    impatient = settings.replace(sections={"workers": given.replace(wait_seconds=min(given.wait_seconds, seconds / 3))})
    yield tried(f"find workers at {given.scheduler}", lambda: Workers(impatient).close())
