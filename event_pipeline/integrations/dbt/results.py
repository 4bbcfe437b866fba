"""What the builds have left: the models' rows, and the failures that still stand."""

from collections.abc import Mapping, Sequence
from typing import Any

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.dbt.manifest import Manifest
from event_pipeline.integrations.dbt.project import NO_DOWNLOADS, Project
from event_pipeline.integrations.dbt.settings import DbtSettings
from event_pipeline.integrations.dbt.sources import show_tables
from event_pipeline.ledger.database import Ledger
from event_pipeline.settings import Settings

# DuckDB lets one process open a database for writing, and none read it meanwhile.
LOCK = "dbt"

Parameters = Sequence[Any] | Mapping[str, Any]


class Failures:
    """Each stands until its node next succeeds, so that building something else hides nothing."""

    def __init__(self, project: Project) -> None:
        self._project = project
        kept = project.recall("failures").get("standing", [])
        self._found: dict[tuple[str, str | None], tuple[str, str]] = {
            (key, region): (name, since) for key, region, name, since in kept
        }

    def standing(self) -> list[tuple[str, str | None]]:
        return list(self._found)

    def names(self, region: str | None) -> list[str]:
        found = self._found.items()
        return sorted({name for (_, own), (name, _) in found if region is None or own in (None, region)})

    def add(self, key: str, name: str, region: str | None, when: str) -> str:
        """Since when it has been failing."""
        return self._found.setdefault((key, region), (name, when))[1]

    def clear(self, key: str, region: str | None, everywhere: bool) -> None:
        for each in self.standing():
            if each[0] == key and (everywhere or each[1] == region):
                del self._found[each]

    def drop_unknown(self, manifest: Manifest) -> None:
        """Those of nodes and regions that have left the project."""
        for key, region in self.standing():
            if ("." in key and key not in manifest.nodes) or region not in (None, *self._project.regions):
                del self._found[key, region]

    def save(self) -> None:
        self._project.keep("failures", {"standing": [[*key, *value] for key, value in self._found.items()]})


def failed_tests(ledger: Ledger, settings: Settings, partition: str | None = None) -> list[str]:
    """With models that failed, and "dbt build" if it did not finish: their tests never ran. Waits for a build."""
    if not settings.section(DbtSettings):
        return []
    with ledger.locks.hold(LOCK):
        return Failures(Project(settings)).names(partition)


def query(pipeline: Pipeline, sql: str, parameters: Parameters = ()) -> list[dict[str, Any]]:
    """One SELECT, in which models go by their bare names and values by `?`. Waits for a build."""
    project = Project(pipeline.settings)
    with pipeline.ledger.locks.hold(LOCK):
        manifest = project.last_manifest()
        if not manifest or not (project.options.profile or project.database.exists()):
            raise PipelineError("No dbt model has been built yet. Run: event-pipeline dbt build")
        if project.options.profile:
            return _from_snowflake(pipeline.settings, manifest, sql, parameters)
        return _from_duckdb(pipeline, project, manifest, sql, parameters)


def _from_duckdb(
    pipeline: Pipeline, project: Project, manifest: Manifest, sql: str, parameters: Parameters
) -> list[dict[str, Any]]:
    import duckdb

    try:
        with duckdb.connect(project.database, config=NO_DOWNLOADS) as connection:
            if [each.type for each in connection.extract_statements(sql)] != [duckdb.StatementType.SELECT]:
                raise PipelineError("A query of the dbt models must be one SELECT.")
            # The views of the last build may name data files that have gone since.
            show_tables(pipeline, connection)
            present = {name for (name,) in connection.execute("SELECT schema_name FROM duckdb_schemas()").fetchall()}
            schemas = sorted(present & {node["schema"] for node in manifest.stored.values()})
            connection.execute("SET search_path = ?", [",".join(map(_quoted, schemas))])
            connection.execute("BEGIN TRANSACTION READ ONLY")
            cursor = connection.execute(sql, parameters)
            names = [column[0] for column in cursor.description]
            return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]
    except duckdb.Error as error:
        raise PipelineError(f"The dbt models could not be read: {error}") from None


def _from_snowflake(settings: Settings, manifest: Manifest, sql: str, parameters: Parameters) -> list[dict[str, Any]]:
    import sqlglot
    from sqlglot import exp

    if manifest.raw["metadata"]["adapter_type"] != "snowflake" or "snowflake" not in settings.sections:
        raise PipelineError("With dbt.profile, models can be read only from Snowflake, and by a `snowflake` section.")
    try:
        statement, *others = sqlglot.parse(sql, "snowflake")
    except sqlglot.errors.SqlglotError as error:
        raise PipelineError(f"The dbt models could not be read: {error}") from None
    if others or not isinstance(statement, exp.Query):
        raise PipelineError("A query of the dbt models must be one SELECT.")
    relations = {manifest.name(key).lower(): node["relation_name"] for key, node in manifest.stored.items()}
    own = {each.alias.lower() for each in statement.find_all(exp.CTE)}
    for table in list(statement.find_all(exp.Table)):
        if not table.db and (name := table.name.lower()) in relations and name not in own:
            table.replace(exp.to_table(relations[name], dialect="snowflake").as_(table.alias_or_name))
    from event_pipeline.integrations.snowflake.connection import snowflake_connection

    with snowflake_connection(settings) as connection:
        cursor = connection.cursor().execute(statement.sql("snowflake"), parameters)
        names = [column[0].lower() for column in cursor.description]
        return [dict(zip(names, row, strict=True)) for row in cursor.fetchall()]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
