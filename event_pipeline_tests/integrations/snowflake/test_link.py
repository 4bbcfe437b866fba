from contextlib import nullcontext
from datetime import timedelta
from unittest.mock import MagicMock

import pytest
import sqlglot
from snowflake.connector.errors import ProgrammingError

from event_pipeline.errors import PipelineError
from event_pipeline.integrations.snowflake.doctor import findings
from event_pipeline.integrations.snowflake.link_statements import FUTURE_METADATA, link_ddl
from event_pipeline.integrations.snowflake.names import target_of
from event_pipeline.integrations.snowflake.planned import planned_ddl
from event_pipeline.integrations.snowflake.quotes import identifier, literal
from event_pipeline.integrations.snowflake.setup import setup_sql
from event_pipeline.integrations.snowflake.sync import due, sync
from event_pipeline.ledger.database import now
from event_pipeline.ops.maintain import tables
from event_pipeline_tests.core.declared import payments
from event_pipeline_tests.core.declared.stages import stages
from event_pipeline_tests.homes import TABLE, sales
from event_pipeline_tests.snowflake_server import connect_to

NAME = '"DB"."SHOP"."SALES"'
REGISTER = (
    f"CREATE ICEBERG TABLE IF NOT EXISTS {NAME} EXTERNAL_VOLUME = 'EVENT_PIPELINE_VOLUME' "
    "CATALOG = 'EVENT_PIPELINE_CATALOG'"
)
ARN = "arn:aws:iam::123456789012:role/reader"
REST = {"type": "rest", "uri": "https://me:hush@catalog.invalid/api", "warehouse": "main", "credential": "id:hush"}


@pytest.fixture
def linked(monkeypatch):
    def link_to(home, catalog, mode="link", table=TABLE, **link):
        """Returns the `execute` of a connection that only records."""
        account = {"account": "a", "user": "loader", "private_key": "hush", "database": "db", "warehouse": "loading"}
        home.configure(
            storage={"catalog": catalog}, snowflake=account | {"tables": {table: {"mode": mode}}, "link": link}
        )
        connection = MagicMock()
        connection.cursor.return_value = nullcontext(connection)
        connect_to(connection, monkeypatch)
        return connection.execute

    return link_to


def sent(execute):
    statements = [call.args[0] for call in execute.call_args_list]
    execute.reset_mock()
    return statements


def test_a_link_is_refreshed_after_loads_renames_and_maintenance(linked, home, bucket, aws_endpoint):
    base = f"s3://{bucket.name}/"
    execute = linked(home, {"warehouse": f"{base}lake", "s3.endpoint": aws_endpoint}, volume_url=base)
    target = target_of(home.pipeline.settings, TABLE)
    plan = home.stored_plan(home.send("a.csv", sales(1, 5)).plan)
    shown, paths = planned_ddl(plan, home.pipeline.settings), set()
    for commit in (
        lambda: home.approve(plan.id),
        lambda: home.load("b.csv", sales(6, 5)),
        lambda: home.approve(home.rename(TABLE, "item", "article")),
        lambda: tables.maintain(home.pipeline, TABLE),
    ):
        assert not due(home.pipeline, target, now())
        commit()
        assert due(home.pipeline, target, now())
        sync(home.pipeline, TABLE)
        path = home.pipeline.lake.open(TABLE).metadata_location.removeprefix(base)
        statements = sent(execute)
        assert statements == [
            f"{REGISTER} METADATA_FILE_PATH = '{path}'",
            f"ALTER ICEBERG TABLE {NAME} REFRESH '{path}'",
        ]
        assert statements == [each.replace(literal(FUTURE_METADATA), literal(path)) for each in shown]
        assert isinstance(sqlglot.parse_one(statements[0], read="snowflake"), sqlglot.exp.Create)
        paths.add(path)
    assert len(paths) == 4 and all(path.startswith("lake/") for path in paths)

    assert [found.problem for found in findings(home.pipeline)] == [None] * 4
    assert not any(NAME in statement for statement in sent(execute))

    execute.side_effect = ProgrammingError("no such key: hush")
    for wait in (10, 30, 120):
        with pytest.raises(PipelineError, match=r"no such key: \*\*\*"):
            sync(home.pipeline, TABLE)
        assert not due(home.pipeline, target, now() + timedelta(seconds=wait - 5))
        assert due(home.pipeline, target, now() + timedelta(seconds=wait))


@pytest.mark.parametrize("catalog", [{"type": "glue"}, REST])
def test_a_catalog_is_asked_by_name(linked, home, catalog):
    linked(home, catalog)
    settings = home.pipeline.settings
    assert link_ddl(settings, target_of(settings, TABLE), "s3://b/t/metadata/1.json") == [
        f"{REGISTER} CATALOG_NAMESPACE = 'shop' CATALOG_TABLE_NAME = 'sales'",
        f"ALTER ICEBERG TABLE {NAME} REFRESH",
    ]


def test_horizon_needs_nothing(linked, home):
    execute = linked(home, REST | {"scope": "session:role:LOADER"})
    assert (sync(home.pipeline, TABLE).how, sent(execute)) == ("managed", [])
    assert not any("INTEGRATION" in each for each in setup_sql(home.pipeline.settings))


def test_files_that_snowflake_cannot_reach_are_refused_before_anything_is_sent(linked, home):
    execute = linked(home, {})
    home.load("a.csv", sales(1, 5))
    with pytest.raises(PipelineError, match=r"local disk\. Use `mode: copy`"):
        sync(home.pipeline, TABLE)
    assert not sent(execute)
    linked(home, {"warehouse": "s3://b/lake"})
    with pytest.raises(PipelineError, match="outside the external volume"):
        link_ddl(home.pipeline.settings, target_of(home.pipeline.settings, TABLE), "s3://b/lake2/metadata/1.json")


def test_setup_for_a_copy_grants_no_more_than_it_needs(linked, home):
    linked(home, {}, mode="copy")
    role, work = '"EVENT_PIPELINE"', '"DB"."_EVENT_PIPELINE"'
    statements = setup_sql(home.pipeline.settings)
    assert [each for each in statements if each.startswith("GRANT")] == [
        f'GRANT ROLE {role} TO USER "LOADER"',
        f"GRANT ROLE {role} TO ROLE SYSADMIN",
        f'GRANT USAGE ON WAREHOUSE "LOADING" TO ROLE {role}',
        f'GRANT USAGE ON DATABASE "DB" TO ROLE {role}',
        f'GRANT USAGE, CREATE TABLE ON SCHEMA "DB"."SHOP" TO ROLE {role}',
        f"GRANT USAGE, CREATE TABLE, CREATE STAGE ON SCHEMA {work} TO ROLE {role}",
        f'GRANT OWNERSHIP ON STAGE {work}."STAGE_4_SHOP_SALES" TO ROLE {role}',
    ]
    assert len(sqlglot.parse(";".join(statements), read="snowflake")) == len(statements)


@pytest.mark.parametrize(
    ("catalog", "source"),
    [
        ({"warehouse": "s3://b/lake"}, "OBJECT_STORE TABLE_FORMAT = ICEBERG"),
        (
            {"type": "glue", "glue.region": "eu-west-1"},
            "ICEBERG_REST TABLE_FORMAT = ICEBERG REST_CONFIG = (CATALOG_URI = "
            "'https://glue.eu-west-1.amazonaws.com/iceberg' CATALOG_API_TYPE = AWS_GLUE CATALOG_NAME = '123456789012') "
            f"REST_AUTHENTICATION = (TYPE = SIGV4 SIGV4_IAM_ROLE = '{ARN}' SIGV4_SIGNING_REGION = 'eu-west-1')",
        ),
        (
            REST,
            "ICEBERG_REST TABLE_FORMAT = ICEBERG REST_CONFIG = (CATALOG_URI = 'https://catalog.invalid/api' "
            "CATALOG_NAME = 'main') REST_AUTHENTICATION = (TYPE = OAUTH OAUTH_CLIENT_ID = '<CLIENT ID>' "
            "OAUTH_CLIENT_SECRET = '<CLIENT SECRET>' OAUTH_ALLOWED_SCOPES = ('catalog'))",
        ),
    ],
)
def test_setup_for_a_link_fits_the_catalog_and_holds_no_secret(linked, home, catalog, source):
    linked(home, catalog, volume_url="s3://b/lake", aws_role_arn=ARN, storage_integration="lake")
    statements = setup_sql(home.pipeline.settings)
    assert {
        f'CREATE CATALOG INTEGRATION IF NOT EXISTS "EVENT_PIPELINE_CATALOG" CATALOG_SOURCE = {source} ENABLED = TRUE',
        "CREATE EXTERNAL VOLUME IF NOT EXISTS \"EVENT_PIPELINE_VOLUME\" STORAGE_LOCATIONS = ((NAME = 'warehouse' "
        f"STORAGE_PROVIDER = 'S3' STORAGE_BASE_URL = 's3://b/lake/' STORAGE_AWS_ROLE_ARN = '{ARN}')) "
        "ALLOW_WRITES = FALSE",
        "CREATE STORAGE INTEGRATION IF NOT EXISTS \"LAKE\" TYPE = EXTERNAL_STAGE STORAGE_PROVIDER = 'S3' "
        f"STORAGE_AWS_ROLE_ARN = '{ARN}' STORAGE_ALLOWED_LOCATIONS = ('s3://b/lake/') ENABLED = TRUE",
    } <= set(statements)
    assert "hush" not in "".join(statements)


@pytest.mark.parametrize("text", ['a"b', "it's; --", "ends\\", "\\'", "two\nlines", "a.b", "é ?"])
def test_any_text_stays_one_name_or_one_value(text):
    [selected] = sqlglot.parse_one(f"SELECT {literal(text)} AS {identifier(text)}", read="snowflake").expressions
    assert (selected.this.name, selected.alias) == (text, text)


def test_a_link_is_refreshed_at_each_stage_of_a_declared_table(linked, home, bucket, aws_endpoint):
    base = f"s3://{bucket.name}/"
    execute = linked(
        home, {"warehouse": f"{base}lake", "s3.endpoint": aws_endpoint}, table=payments.TABLE, volume_url=base
    )
    target = target_of(home.pipeline.settings, payments.TABLE)
    for _ in stages(home):
        assert due(home.pipeline, target, now())
        sync(home.pipeline, payments.TABLE)
        path = home.pipeline.lake.open(payments.TABLE).metadata_location.removeprefix(base)
        assert sent(execute)[-1] == f"ALTER ICEBERG TABLE {target.name} REFRESH '{path}'"
