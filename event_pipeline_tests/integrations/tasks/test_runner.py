from decimal import Decimal
from itertools import islice

import pytest

from event_pipeline.core.changes import streams
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.tasks.database import TaskDatabase
from event_pipeline.integrations.tasks.runner import is_due, reading_results, run_task
from event_pipeline_tests.core.declared import payments
from event_pipeline_tests.core.declared.stages import CELL, stages
from event_pipeline_tests.homes import TABLE, sales

KEEP = """-- Keeps each sale; once.
CREATE TABLE IF NOT EXISTS kept (id BIGINT, price DECIMAL(18, 2));

INSERT INTO kept
SELECT _row_id, price FROM changes WHERE _action = 'INSERT';
DELETE FROM kept WHERE id IN (SELECT _row_id FROM changes WHERE _action = 'DELETE');
"""


def declare(home, sql=KEEP, **options):
    home.write("keep.sql", sql, home.path)
    home.configure(tasks={"keep": {"sql": "keep.sql", "stream": TABLE, "only_with_data": True, **options}})


def run(home):
    return run_task(home.pipeline, "keep")


def ask(home, sql="SELECT count(*) FROM kept"):
    with reading_results(home.pipeline, sql) as db:
        return db.execute(sql).fetchone()[0]


def crash(home, monkeypatch, owner, method):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(owner, method, lambda *_: 1 / 0)
        run(home)


def test_a_task_applies_each_change_once_and_counts_rows(home):
    declare(home)
    assert not is_due(home.pipeline, "keep") and not run(home).ran
    home.load("a.csv", sales(0, 10))
    assert is_due(home.pipeline, "keep")
    done = run(home)
    assert [(s.line, s.kind, s.rows) for s in done.statements] == [
        (2, "CREATE", None),
        (4, "INSERT", 10),
        (6, "DELETE", 0),
    ]
    assert not run(home).ran
    home.load("b.csv", sales(10, 5))
    assert run(home).changes == 5
    assert (
        ask(home, "SELECT sum(price) FROM kept") == ask(home, "SELECT sum(price) FROM shop.sales") == Decimal("108.75")
    )


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ("SELECT error('no') FROM kept", "no"),
        ("COMMIT", "one transaction already"),
        ("DELETE FROM shop.sales", "base table"),
        ("CREATE TABLE shop.lost AS SELECT 1 FROM sales", "single"),
    ],
)
def test_a_failure_changes_nothing_and_keeps_the_offset(home, last, cause):
    home.load("a.csv", sales(0, 10))
    declare(home, KEEP + last)
    with pytest.raises(PipelineError, match=f"keep.sql, line 7: .*{cause}"):
        run(home)
    declare(home)
    assert run(home).changes == ask(home) == 10


@pytest.mark.both_ledgers
def test_a_crash_between_the_commit_and_the_offset_applies_nothing_twice(home, monkeypatch):
    declare(home)
    for first in (0, 10):
        home.load(f"{first}.csv", sales(first, 7))
        crash(home, monkeypatch, streams.Stream, "commit")
        home.load(f"{first}-later.csv", sales(first + 7, 3))
        assert run(home).changes == 3
        assert ask(home) == first + 10
    streams.reset(home.pipeline, TABLE, "task:keep", to_now=False)
    assert run(home).changes == 20


def test_a_crash_and_then_forget_stops_a_task_whose_results_are_kept(home, monkeypatch):
    declare(home, KEEP.replace("(18, 2))", "(18, 2), _partner TEXT)").replace("price FROM", "price, _partner FROM"))
    home.load("a.csv", sales(0, 5), partner="gone")
    run(home)
    home.load("b.csv", sales(5, 5))
    crash(home, monkeypatch, streams.Stream, "commit")
    home.approve(home.forget("gone"))
    with pytest.raises(PipelineError, match="--consumer task:keep --reset start"):
        run(home)
    assert ask(home) == 5


def test_a_crash_before_the_commit_loses_nothing(home, monkeypatch):
    declare(home)
    home.load("a.csv", sales(0, 5))
    crash(home, monkeypatch, TaskDatabase, "execute")
    assert run(home).changes == ask(home) == 5


def test_tables_are_views_and_a_shared_bare_name_is_refused(home):
    home.load("a.csv", sales(0, 7))
    declare(
        home,
        "CREATE TABLE kept AS PIVOT sales ON item USING sum(price) GROUP BY sale_id",
        stream=None,
        only_with_data=False,
    )
    assert sum(each.rows or 0 for each in run(home).statements) == ask(home) == 7
    home.load("b.csv", sales(7, 3), table="other.sales", partner="other")
    assert ask(home, "SELECT count(*) FROM other.sales") == 3
    with pytest.raises(PipelineError, match="several tables are called sales"):
        ask(home, "SELECT count(*) FROM sales")


def test_a_task_follows_a_declared_table_from_before_its_first_row(home):
    sql = """
        CREATE TABLE IF NOT EXISTS kept (id BIGINT, fund TEXT);
        DELETE FROM kept WHERE id IN (SELECT _row_id FROM changes WHERE _action = 'DELETE');
        INSERT INTO kept SELECT _row_id, _other['Fund'] FROM changes WHERE _action = 'INSERT';
    """
    declare(home, sql, stream=payments.TABLE, only_with_data=False)
    for stage in islice(stages(home), 3):
        assert run(home).ran
        assert ask(home) == len(home.rows(payments.TABLE)), stage
    assert ask(home, "SELECT list(fund) FROM kept WHERE fund IS NOT NULL") == [CELL] * 2
