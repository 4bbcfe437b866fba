"""The messages that reports have written to their folder. Nothing tells which of their figures were whose."""

import re
from collections.abc import Iterator
from contextlib import ExitStack

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.reports import sent_records
from event_pipeline.integrations.reports.inputs import last_manifest, tables_read
from event_pipeline.integrations.reports.sender import report_lock, send_report
from event_pipeline.integrations.reports.settings import ReportSettings
from event_pipeline.ledger.database import Ledger
from event_pipeline.settings import Settings

_WRITTEN = re.compile(r".+-\d{4,}-[0-9a-f]{6}\.(?:eml|html)")


class ReportsEraser(Eraser):
    stores = (sent_records.sent_reports.name,)

    def notes(self, pipeline: Pipeline, forgotten: Forgotten) -> Iterator[str]:
        section = pipeline.settings.section(ReportSettings)
        with pipeline.ledger.read() as db:
            written = sent_records.written(db)
        if names := [name for name in _concerned(pipeline.ledger, pipeline.settings, forgotten) if name in written]:
            again = " Each recipient's current one is written again." if section and not section.smtp else ""
            yield f"Lost: the stored messages of these reports: {', '.join(names)}.{again}"
        if section and section.smtp:
            yield "Out of reach: reports that have been e-mailed."

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        section = pipeline.settings.section(ReportSettings)
        folder = pipeline.settings.home / (section.folder if section else ReportSettings.model_fields["folder"].default)
        for name in _concerned(pipeline.ledger, pipeline.settings, forgotten):
            with ExitStack() as stack:
                for region in section.regions if section else ():
                    stack.enter_context(pipeline.ledger.locks.hold(report_lock(name, region)))
                with pipeline.ledger.write() as db:
                    sent_records.mark_erased(db, name)
                for path in (folder / name).glob("*"):
                    if _WRITTEN.fullmatch(path.name):
                        path.unlink()

    def rebuild(self, pipeline: Pipeline) -> None:
        """Forgetting sends no e-mail."""
        section = pipeline.settings.section(ReportSettings)
        if not section or section.smtp:
            return
        with pipeline.ledger.read() as db:
            erased = [
                (name, at) for name, at in sent_records.erased(db) if name in section.send and at in section.regions
            ]
        outcomes = [send_report(pipeline, name, region) for name, region in erased]
        for outcome in outcomes:
            if cause := outcome.held or " ".join(outcome.faults):
                raise PipelineError(f"The report {outcome.report} for {outcome.region} was not written. {cause}")


def _concerned(ledger: Ledger, settings: Settings, forgotten: Forgotten) -> list[str]:
    """All but those that are known to read only other tables."""
    declared = section.send if (section := settings.section(ReportSettings)) else {}
    manifest = last_manifest(settings)
    read = {name: tables_read(report, manifest) for name, report in declared.items()}
    with ledger.read() as db:
        names = {*declared, *sent_records.written(db)} if forgotten.tables else set()
    return sorted(name for name in names if not read.get(name) or read[name] & forgotten.tables)
