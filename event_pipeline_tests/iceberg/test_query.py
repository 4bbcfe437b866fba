import boto3
import duckdb
import pytest
from moto.server import ThreadedMotoServer

from event_pipeline.iceberg.catalog import Lake
from event_pipeline.iceberg.query import connect, tables_named
from event_pipeline.schema.changes import PromoteColumn, RenameColumn
from event_pipeline.schema.types import LONG, TEXT
from event_pipeline_tests.iceberg.tables import NAME, create, load, struct


def test_bare_names_work_where_they_are_unique(lake):
    names = ["shop.items", "old.items", "shop.order", "main.other"]
    connection = connect({name: load(lake, create(a=TEXT), [{"a": name}], name) for name in names})
    for written, name in [*zip(names, names, strict=True), ('"order"', "shop.order"), ("other", "main.other")]:
        assert connection.cursor().execute(f"SELECT a FROM {written}").fetchall() == [(name,)]
    with pytest.raises(duckdb.CatalogException):
        connection.execute("FROM items")


def test_columns_and_filters_reach_the_scan(lake):
    load(lake, create(a=LONG, wide=TEXT), [{"a": 1}, {"a": 2}])
    connection = connect({NAME: load(lake, [RenameColumn(name="a", new_name="b")], [{"b": 2}, {"b": 3}])})
    [(_, plan)] = connection.execute("EXPLAIN SELECT b FROM items WHERE b = 2").fetchall()
    assert "Filters: b=2" in plan
    assert "wide" not in plan
    assert connection.execute("SELECT b FROM items WHERE b = 2").fetchall() == [(2,), (2,)]


def test_filters_see_nested_fields_that_older_files_lack(lake):
    old, new = struct(x=LONG), struct(y=LONG, x=LONG)
    load(lake, create(v=old), [{"v": {"x": 1}}])
    connection = connect({NAME: load(lake, [PromoteColumn(name="v", old=old, new=new)], [{"v": {"x": 2, "y": 1}}])})
    for condition, found in [("v.y = 1", 2), ("v.y IS NULL", 1), ("v.x = 1", 1)]:
        assert connection.execute(f"SELECT v.x FROM items WHERE {condition}").fetchall() == [(found,)]


def test_time_is_utc_and_extensions_are_never_fetched():
    settings = "SELECT current_setting('TimeZone'), current_setting('autoinstall_known_extensions')"
    assert connect({}).execute(settings).fetchone() == ("UTC", False)


@pytest.mark.parametrize(
    ("sql", "found"),
    [
        ('select * from "Shop"."ITEMS"', ["shop.items", "old.items"]),
        ("from orders o join items_2 using (id)", ["shop.orders"]),
        ("select 1", []),
        ("SHOW TABLES", ["shop.items", "old.items", "shop.orders"]),
    ],
)
def test_tables_named(sql, found):
    assert tables_named(sql, ["shop.items", "old.items", "shop.orders"]) == found


def test_a_warehouse_on_s3_is_rewritten_and_queried(tmp_path):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        boto3.client(
            "s3", "us-east-1", endpoint_url=endpoint, aws_access_key_id="k", aws_secret_access_key="s"
        ).create_bucket(Bucket="lake")
        storage = {
            "s3.endpoint": endpoint,
            "s3.region": "us-east-1",
            "s3.access-key-id": "k",
            "s3.secret-access-key": "s",
        }
        lake = Lake({"type": "sql", "uri": f"sqlite:///{tmp_path}/catalog.db", "warehouse": "s3://lake/w", **storage})
        load(lake, create(a=LONG), [{"a": 1}, {"a": 2, "_file_id": 2}])
        commit = lake.begin(NAME, [])
        commit.remove_files([1])
        assert connect({NAME: commit.commit("rewritten")}).execute("SELECT a FROM items").fetchall() == [(2,)]
    finally:
        server.stop()
