"""dbt's database, artifacts and logs in the home."""

import re
import shutil
from collections.abc import Iterator

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.repair.forget import duckdb_files
from event_pipeline.core.repair.forget.duckdb_files import Relation
from event_pipeline.core.repair.forget.eraser import Eraser, Forgotten
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.dbt import builds
from event_pipeline.integrations.dbt.project import Project
from event_pipeline.integrations.dbt.results import LOCK, Failures
from event_pipeline.integrations.dbt.settings import DbtSettings
from event_pipeline.settings import Settings

_ERASED = "erased"


class DbtEraser(Eraser):
    stores = ("dbt",)

    def notes(self, pipeline: Pipeline, forgotten: Forgotten) -> Iterator[str]:
        project = _project(pipeline.settings)
        if project.options.profile:
            yield "Out of reach: dbt's models in your own warehouse. Afterwards, run dbt build --full-refresh."
        if not (forgotten.tables and project.database.exists()):
            return
        with pipeline.ledger.locks.hold(LOCK), duckdb_files.opened(project.database, read_only=True) as db:
            found = duckdb_files.relations(db)
        below, models = _below(project, forgotten), _models(project)
        if rebuilt := sorted(each.name for each in found if models.get(each.place) in below):
            yield f"Rebuilt without its rows: the dbt models {', '.join(rebuilt)}."
        dropped = [
            each for each in found if each.is_table and not each.has_partner and _is_suspect(each, models, below)
        ]
        if lost := sorted(each.name for each in dropped if _keeps_history(project, models.get(each.place))):
            yield f"Lost, for want of a _partner column: what dbt's {', '.join(lost)} kept from earlier builds."

    def erase(self, pipeline: Pipeline, forgotten: Forgotten) -> None:
        project = _project(pipeline.settings)
        if not (forgotten.tables and project.state.exists()):
            return
        with pipeline.ledger.locks.hold(LOCK):
            below, models, built = _below(project, forgotten), _models(project), project.recall("built")
            if project.database.exists():
                due = sorted({*project.recall(_ERASED).get("models", ()), *(below & built.keys())})
                if due and not project.options.profile:
                    project.keep(_ERASED, {"models": due})
                    builds.mark_unfinished(Failures(project))
                with duckdb_files.erasing(project.database, forgotten.partner) as db:
                    suspects = [each for each in duckdb_files.relations(db) if _is_suspect(each, models, below)]
                    duckdb_files.drop(db, [each for each in suspects if not (each.is_table and each.has_partner)])
            # Compiled SQL can hold values that a macro has looked up.
            project.keep("built", {key: kept for key, kept in built.items() if key not in below})
            for folder in ("target", "logs"):
                if (project.state / folder).exists():
                    shutil.rmtree(project.state / folder)
            for draft in project.state.glob("built.json.*"):
                draft.unlink()

    def rebuild(self, pipeline: Pipeline) -> None:
        project = _project(pipeline.settings)
        if not (due := project.recall(_ERASED).get("models")):
            return
        is_local = pipeline.settings.section(DbtSettings) and not project.options.profile
        failures = builds.build(pipeline, only=due).failures if is_local else []
        project.keep(_ERASED, {})
        if failures:
            names = ", ".join(each.name for each in failures)
            raise PipelineError(f"Failed in dbt: {names}. Mend the cause, then run: event-pipeline dbt build")


def _project(settings: Settings) -> Project:
    return Project(settings.replace(sections={"dbt": DbtSettings(), **settings.sections}))


def _models(project: Project) -> dict[tuple[str, str], str]:
    """Each stored model's id, by its place in the database."""
    stored = manifest.stored if (manifest := project.last_manifest()) else {}
    return {(node["schema"].lower(), node["alias"].lower()): key for key, node in stored.items()}


def _below(project: Project, forgotten: Forgotten) -> set[str]:
    """The models that read the partner's tables, or may have when they were built."""
    if not (manifest := project.last_manifest()):
        return set()
    starts, built = (
        {key for key, table in manifest.tables.items() if table in forgotten.tables},
        project.recall("built"),
    )
    for key, node in manifest.stored.items():
        kept = built.get(key, {})
        sql = (kept.get("sql") or "").lower().replace('"', "")
        is_edited = kept.get("checksum") != node["checksum"]["checksum"]
        if is_edited or any(re.search(rf"\b{re.escape(table)}\b", sql) for table in forgotten.tables):
            starts.add(key)
    return (starts | manifest.below(starts)) & manifest.stored.keys()


def _is_suspect(relation: Relation, models: dict[tuple[str, str], str], below: set[str]) -> bool:
    """So is whatever no model accounts for, such as a test's failing rows or a model that has been deleted."""
    return relation.place not in models or models[relation.place] in below


def _keeps_history(project: Project, key: str | None) -> bool:
    manifest = project.last_manifest()
    return not (key and manifest) or manifest.stored[key]["config"]["materialized"] in ("incremental", "snapshot")
