import json
import socket
import threading

from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline_tests.homes import sales
from event_pipeline_tests.llm_server import Status, llm_server  # noqa: F401


def doctor(*flags, code):
    result = CliRunner().invoke(main, ["doctor", *flags], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stdout


def problems(*flags, code):
    found = {}
    for each in json.loads(doctor("--json", *flags, code=code))["findings"]:
        name = each["tried"].partition(": ")[0]
        found[name] = found.get(name) or each["problem"]
    return found


def test_an_empty_home_is_healthy(home):
    assert "no problems" in doctor(code=0)


def test_everything_configured_is_tried_and_nothing_is_left(home, s3_with_queue, site, llm_server, fake_snowflake):  # noqa: F811
    bucket = s3_with_queue.bucket
    s3_with_queue.put("acme/a.csv", sales(1, 3))
    s3_with_queue.configure(home)
    llm_server.reply({"ready": True})
    warehouse = {"warehouse": f"s3://{bucket.name}/lake", "s3.endpoint": bucket.meta.client.meta.endpoint_url}
    fake_snowflake.configure(
        home,
        storage={"archive": f"s3://{bucket.name}/raw", "catalog": warehouse | {"s3.region": "us-east-1"}},
        llm=llm_server.settings(),
        alerts={"channels": {"ops": {"url": site.url.replace("http", "json")}}},
    )

    parts = ("ledger", "archive", "catalog", "feed drops, source 1", "llm", "alerts", "snowflake")
    assert problems("--timeout", "120", code=0) == dict.fromkeys(parts)
    assert ([each.key for each in bucket.objects.all() if each.size], site.calls) == (["in/acme/a.csv"], [])


def test_each_problem_is_reported_with_what_to_fix(home, bucket, llm_server):  # noqa: F811
    llm_server.reply(Status(401))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        home.configure(
            feeds=[{"name": "a", "sources": ["s3://gone/in", "../nowhere"]}],
            matching={"embedding_model": "./no-model"},
            llm=llm_server.settings(),
            alerts={"channels": {"ops": {"url": "nonsense://planted-secret"}}},
            workers={"scheduler": f"tcp://{address}", "wait_seconds": 0.2},
        )
        storage = {
            "ledger": f"postgresql+psycopg://ada:planted-secret@{address}/db",
            "archive": "s3://gone/raw",
            "catalog": {"uri": f"postgresql+psycopg://ada:planted-secret@{address}/db"},
        }
        with (home.path / "event_pipeline.yaml").open("a") as settings:
            settings.write(f"storage: {json.dumps(storage)}\n")

        found = problems("--timeout", "120", code=1)

    advice = {
        "ledger": "cannot be opened",
        "archive": "storage.archive",
        "catalog": "storage.catalog",
        "feed a, source 1": "s3:ListBucket",
        "feed a, source 2": "source's path",
        "embedding model": "matching.embedding_model",
        "llm": "Check the key",
        "alerts": "apprise",
        "workers": "workers.scheduler",
    }
    assert {name: words in found[name] for name, words in advice.items()} == dict.fromkeys(found, True)
    assert "planted" not in repr(found)


def test_a_silent_service_does_not_hold_up_the_rest(home, site):
    site.put("acme/a.csv", "")
    site.configure(home)
    done = threading.Event()
    site.override = lambda call: done.wait() and (200, b"", {})
    try:
        found = problems("--timeout", "2", code=1)
    finally:
        done.set()

    assert "no answer in 2 s" in found["feed drops, source 1"] and "archive" in found
