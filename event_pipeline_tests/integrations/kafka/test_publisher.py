import json
import socket
from decimal import Decimal

import dagster as dg
import pytest
from click.testing import CliRunner
from confluent_kafka import Consumer, Producer, TopicPartition

from event_pipeline.cli.main import main
from event_pipeline.core.changes import streams
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.kafka.defs import publisher_key
from event_pipeline.integrations.kafka.producer import Topic
from event_pipeline.integrations.kafka.publisher import publish
from event_pipeline_tests.core.declared import payments
from event_pipeline_tests.core.declared.stages import OTHER, stages
from event_pipeline_tests.defs.deployments import Deployment
from event_pipeline_tests.homes import TABLE, sales


@pytest.fixture
def brokers():
    """librdkafka's mock cluster lives as long as the client that asked for it."""
    owner = Producer({"test.mock.num.brokers": 2, "log_level": 0})
    yield ",".join(f"{each.host}:{each.port}" for each in owner.list_topics(timeout=10).brokers.values())
    owner.close()


@pytest.fixture
def down():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unheard.getsockname()[1]}"


def declare(home, brokers, **options):
    home.configure(kafka={"brokers": brokers, "publishers": {"out": {"table": TABLE, "topic": "sales"}}, **options})


def received(brokers):
    reader = Consumer({"bootstrap.servers": brokers, "group.id": "test", "fetch.wait.max.ms": 10})
    parts = [TopicPartition("sales", n, 0) for n in reader.list_topics("sales", 10).topics["sales"].partitions]
    total = sum(reader.get_watermark_offsets(part, 10)[1] for part in parts)
    reader.assign(parts)
    messages = [(int(each.key()), json.loads(each.value())) for each in reader.consume(total, 20)]
    reader.close()
    assert len(messages) == total and all(key == row["_row_id"] for key, row in messages)
    return [row for _, row in messages]


def assert_topic_rebuilds_table(home, brokers):
    last = {row["_row_id"]: row for row in received(brokers)}
    rebuilt = {key: Decimal(row["price"]) for key, row in last.items() if row["_action"] == "INSERT"}
    assert rebuilt == {row["_row_key"]: row["price"] for row in home.rows()}


def test_changes_arrive_exact_and_in_order_through_a_small_queue(home, brokers):
    home.configure(tables={TABLE: {"mode": "upsert", "key": ["sale_id"]}})
    declare(home, brokers, client={"queue.buffering.max.messages": 50})
    home.load("a.csv", sales(0, 300) + "300,é,12345678901234567.10,2025-03-13\n")
    assert publish(home.pipeline, "out").messages == 301
    home.load("b.csv", sales(0, 100).replace(".25", ".75"))
    assert json.loads(CliRunner().invoke(main, ["publish", "--json"]).stdout)[0]["messages"] == 200
    assert publish(home.pipeline, "out").messages == 0
    assert_topic_rebuilds_table(home, brokers)
    [row] = [each for each in received(brokers) if each["sale_id"] == 300]
    assert (row["price"], row["item"], row["sold_on"]) == ("12345678901234567.10", "é", "2025-03-13")


def test_a_broker_that_is_down_keeps_the_offset_and_shows_no_secret(home, brokers, down, monkeypatch, capfd):
    monkeypatch.setenv("KAFKA_PASSWORD", "hunter2")
    home.load("a.csv", sales(0, 10))
    declare(home, down, timeout_seconds=1, username="u", password="${KAFKA_PASSWORD}")
    with pytest.raises(PipelineError, match=r"timed out.*refused") as failure:
        publish(home.pipeline, "out")
    assert "hunter2" not in str(failure.value) + "".join(capfd.readouterr())
    declare(home, down, username="u", password="${KAFKA_PASSWORD}", client={"security.protocol": "${KAFKA_PASSWORD}"})
    with pytest.raises(PipelineError, match=r'Invalid value "\*\*\*"'):
        publish(home.pipeline, "out")
    assert streams.has_changes(home.pipeline.ledger, home.pipeline.lake, TABLE, "kafka:out")
    declare(home, brokers)
    assert publish(home.pipeline, "out").messages == len(received(brokers)) == 10


@pytest.mark.parametrize("repair", [lambda home: home.rollback(TABLE, to=1), lambda home: home.forget("gone")])
def test_rows_that_a_failed_try_sent_are_deleted_if_they_go_before_the_next(home, brokers, monkeypatch, repair):
    declare(home, brokers)
    home.load("a.csv", sales(0, 5))
    publish(home.pipeline, "out")
    home.load("b.csv", sales(5, 5, ",colour", ",red"), partner="gone")
    send = Topic.send
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Topic, "send", lambda *given: send(*given) / 0)
        publish(home.pipeline, "out")
    home.approve(repair(home))
    publish(home.pipeline, "out")
    assert len(home.rows()) == 5
    assert_topic_rebuilds_table(home, brokers)


def test_the_asset_runs_on_a_commit_and_not_for_a_waiting_file(home, brokers):
    declare(home, brokers)
    dagster, key = Deployment(home), publisher_key("out")
    with dagster.instance as instance:
        home.send("a.csv", sales(0, 5))
        dagster.tick("report_commits")
        waiting = dg.evaluate_automation_conditions(dagster.defs, instance)
        assert waiting.total_requested == 0
        home.approve(*home.pending())
        home.send("b.csv", sales(5, 5, ",colour", ",red"))
        dagster.tick("report_commits")
        assert dg.evaluate_automation_conditions(dagster.defs, instance, cursor=waiting.cursor).get_num_requested(key)
        dagster.defs.resolve_implicit_global_asset_job_def().execute_in_process(
            instance=instance, asset_selection=[key]
        )
        assert dagster.latest(*key.path)["messages"] == len(received(brokers)) == 5


def test_a_declared_table_is_published_with_other_headers_as_an_object(home, brokers):
    home.configure(kafka={"brokers": brokers, "publishers": {"out": {"table": payments.TABLE, "topic": "sales"}}})
    assert [publish(home.pipeline, "out").messages for _ in stages(home)][:2] == [0, 9]
    last = {row["_row_id"]: row for row in received(brokers)}
    assert [last[row["_row_key"]]["_other"] for row in home.rows(payments.TABLE)] == [OTHER] * 6 + [None] * 3
