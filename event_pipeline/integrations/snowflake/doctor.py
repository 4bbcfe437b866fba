"""Tries the Snowflake connection and each permission that a sync needs. It drops the empty objects that it makes."""

import uuid
from collections.abc import Iterator
from dataclasses import replace

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError
from event_pipeline.iceberg.catalog import Lake
from event_pipeline.integrations.snowflake.link_statements import link_ddl
from event_pipeline.integrations.snowflake.names import Target, targets
from event_pipeline.integrations.snowflake.quotes import identifier
from event_pipeline.integrations.snowflake.session import Session
from event_pipeline.integrations.snowflake.settings import snowflake_settings
from event_pipeline.integrations.snowflake.sync import is_managed, snowflake_session
from event_pipeline.settings import Settings
from event_pipeline.sources.listing import Finding

_SIGN_IN = "sign in"


def findings(pipeline: Pipeline) -> list[Finding]:
    try:
        with snowflake_session(pipeline.settings) as session:
            return [Finding(_SIGN_IN), *_permissions(pipeline, session)]
    except PipelineError as error:
        return [Finding(_SIGN_IN, str(error))]


def _permissions(pipeline: Pipeline, session: Session) -> Iterator[Finding]:
    for target in targets(pipeline.settings).values():
        if target.mode == "copy":
            yield from _for_copy(session, target)
        elif not is_managed(pipeline.settings, target):
            yield from _for_link(pipeline.settings, pipeline.lake, session, target)


def _for_copy(session: Session, target: Target) -> Iterator[Finding]:
    probe = _probe(target)
    yield _tried(
        session,
        f"create and fill a table in {target.schema}, on the warehouse",
        f"CREATE TABLE {probe.name} (N NUMBER)",
        f"INSERT INTO {probe.name} VALUES (1)",
        undo=f"DROP TABLE {probe.name}",
    )
    yield _tried(
        session,
        f"create a scratch table for {target.table}",
        f"CREATE TRANSIENT TABLE {probe.scratch} (N NUMBER)",
        undo=f"DROP TABLE {probe.scratch}",
    )
    yield _tried(session, f"create a stage for {target.table}", f"CREATE TEMPORARY STAGE {probe.stage}")


def _for_link(settings: Settings, lake: Lake, session: Session, target: Target) -> Iterator[Finding]:
    probe = _probe(target)
    try:
        live = lake.open(target.table)
        statements = link_ddl(settings, target, live.metadata_location if live else None)
    except PipelineError as error:
        yield Finding(f"reach the files of {target.table}", str(error))
        return
    volume, catalog = (
        identifier(snowflake_settings(settings).link.volume),
        identifier(snowflake_settings(settings).link.catalog_integration),
    )
    yield _tried(session, f"use the volume {volume}", f"DESCRIBE EXTERNAL VOLUME {volume}")
    yield _tried(session, f"use the catalog integration {catalog}", f"DESCRIBE CATALOG INTEGRATION {catalog}")
    if live:
        on_probe = [statement.replace(target.name, probe.name, 1) for statement in statements]
        yield _tried(
            session, f"register and refresh {target.table}", *on_probe, undo=f"DROP ICEBERG TABLE {probe.name}"
        )


def _probe(target: Target) -> Target:
    return replace(target, table=f"{target.table.partition('.')[0]}._probe_{uuid.uuid4().hex[:8]}")


def _tried(session: Session, what: str, first: str, *rest: str, undo: str | None = None) -> Finding:
    try:
        session.run(first)
        try:
            for statement in rest:
                session.run(statement)
        finally:
            if undo:
                session.run(undo)
    except PipelineError as error:
        return Finding(f"{what}", str(error))
    return Finding(f"{what}")
