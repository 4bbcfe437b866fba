"""Two worker processes and a bucket give the same result as one process and a disk."""

import pickle
import socket
import sys
from collections import Counter

import pytest
from distributed import Client

from event_pipeline.convert.conversion import Conversion
from event_pipeline.core.dry_run import dry_run
from event_pipeline.core.intake.discovery import offers_at
from event_pipeline.core.plan import untried
from event_pipeline.core.read import archived_files
from event_pipeline.core.write.stager import Stager
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.dask.cluster import _CONNECTED, Workers, WorkersUnavailable
from event_pipeline.schema.names import quarantine_table
from event_pipeline_tests.clusters import LOOPBACK, DiesOnce, keys, start_cluster, storage_in
from event_pipeline_tests.core.declared import payments
from event_pipeline_tests.core.declared.stages import stages
from event_pipeline_tests.homes import TABLE, Home, priced, sales

SECRET = "the-committers-own-secret"


@pytest.fixture(scope="module")
def cluster(aws_endpoint, tmp_path_factory):
    with start_cluster(aws_endpoint, tmp_path_factory.mktemp("dask")) as started:
        yield started


@pytest.fixture(autouse=True)
def clients_closed():
    yield
    for workers in list(_CONNECTED.values()):
        workers.close()


@pytest.fixture
def spread(home, bucket, cluster):
    credentials = {"s3.access-key-id": "committer", "s3.secret-access-key": SECRET}
    workers = {"scheduler": cluster.scheduler_address, "min_file_bytes": 0}
    home.configure(storage=storage_in(bucket, "spread", **credentials), workers=workers)
    return home


@pytest.fixture
def alone(home, tmp_path):
    made = Home(tmp_path / "alone")
    made.drop = home.drop
    return made


@pytest.fixture
def sent(monkeypatch):
    """The name and pickled arguments of each task."""
    tasks, submit = [], Client.submit

    def noting(client, run, task, *arguments, **options):
        tasks.append((task.__name__, pickle.dumps(arguments)))
        return submit(client, run, task, *arguments, **options)

    monkeypatch.setattr(Client, "submit", noting)
    return tasks


def write_all(home, named):
    return [home.write(name, content) for name, content in named.items()]


def result(home):
    def timeless(rows):
        return [{name: value for name, value in row.items() if name != "_loaded_at"} for row in rows]

    state = home.pipeline.table_state(TABLE)
    return timeless(home.rows()), timeless(home.quarantined()), state.types, state.partner_sketches


def told(receipts):
    return [(r.status, r.reason, r.file, r.plan, r.rows, r.mapping) for r in receipts]


def strays(home, bucket):
    """Data files that no snapshot has."""
    tables = filter(None, map(home.pipeline.lake.open, (TABLE, quarantine_table(TABLE))))
    used = {
        file.file_path
        for table in tables
        for snapshot in table.iceberg.snapshots()
        for file in table.data_files(snapshot_id=snapshot.snapshot_id)
    }
    return {key for key in keys(bucket) if key.endswith(".parquet")} - used


def test_workers_give_the_single_process_result(spread, alone, bucket, sent, monkeypatch):
    header, *lines = sales(101, 100).splitlines(keepends=True)
    first = write_all(spread, {"a.csv": sales(1, 100), "b.csv": sales(101, 100)})
    later = write_all(
        spread,
        {
            "c.csv": sales(201, 100) + "301,item 1,soon,2025-03-14\n",
            "d.csv": header + "".join(reversed(lines)),
            "e.csv": sales(401, 100, ",shop", ",north"),
            "f.csv": b"PAR1 torn PAR1",
        },
    )

    def story(home):
        receipts = [*home.ingest(*first, yes=True), *home.ingest(*later, yes=True)]
        loaded = result(home)
        home.approve(home.remap(TABLE, "acme", skip=["item"]))
        return told(receipts), loaded, result(home)

    expected = story(alone)
    assert not sent
    monkeypatch.setattr(Stager, "stage", lambda *_: pytest.fail("The committer converted a file."))
    monkeypatch.setattr(
        "event_pipeline.integrations.dask.profiles.profile_file", lambda *_: pytest.fail("It profiled a file.")
    )
    assert story(spread) == expected
    assert [status for status, *_ in expected[0]] == ["loaded", "loaded", "loaded", "duplicate", "loaded", "failed"]
    assert len(spread.quarantined()) == 1 and expected[1] != expected[2]
    assert [name for name, _ in sent[:4]] == ["profile", "profile", "write_rows", "write_rows"]
    assert not strays(spread, bucket)
    assert not any(SECRET.encode() in arguments or b"sqlite" in arguments for _, arguments in sent)


def test_the_committer_casts_only_the_first_files_and_drift_is_still_found(spread, monkeypatch):
    spread.load("first.csv", priced(1))
    monkeypatch.setattr(untried, "TRIED_BYTES", 1)
    paths = write_all(spread, {f"{n}.csv": priced(1000 * n) for n in range(1, 5)})
    casts, convert = [], Conversion._convert
    monkeypatch.setattr(Conversion, "_convert", lambda *given: casts.append(1) or convert(*given))

    assert {receipt.status for receipt in spread.ingest(*paths)} == {"loaded"} and len(casts) == 1

    usual, scaled = spread.ingest(*write_all(spread, {"5.csv": priced(5000), "6.csv": priced(6000, 100)}))
    assert usual.status == "loaded" and list(spread.asked(scaled)) == ["price.scale"]


def test_small_files_stay_on_the_committer_and_share_a_data_file(spread, cluster, sent):
    spread.configure(workers={"scheduler": cluster.scheduler_address, "min_file_bytes": 2000})
    paths = write_all(spread, {"a.csv": sales(1, 20), "b.csv": sales(21, 200), "c.csv": sales(221, 20)})
    spread.ingest(*paths, yes=True)
    assert spread.column("sale_id") == list(range(1, 241))
    assert Counter(name for name, _ in sent) == {"profile": 1, "write_rows": 1}
    assert sorted(file.record_count for file in spread.pipeline.lake.open(TABLE).data_files()) == [40, 200]


def test_workers_write_partitions(spread, bucket):
    spread.configure(tables={TABLE: {"partition_by": ["item"]}})
    spread.load("a.csv", sales(1, 70))
    table = spread.pipeline.lake.open(TABLE)
    assert sorted(file.partition[0] for file in table.data_files()) == [f"item {n}" for n in range(7)]
    assert table.iceberg.scan("item = 'item 3'").to_arrow().num_rows == 10
    assert not strays(spread, bucket)


def test_snapshots_that_are_passed_over_leave_no_data_files(spread, bucket):
    spread.configure(tables={TABLE: {"mode": "snapshot"}})
    spread.ingest(*write_all(spread, {f"{n}.csv": sales(1, 50 + n) for n in range(3)}), yes=True)
    assert len(spread.rows()) == 52
    assert not strays(spread, bucket)


def test_an_archive_that_workers_cannot_see_blames_no_file(spread, monkeypatch, tmp_path):
    spread.load("a.csv", sales(1, 50))
    connect = Workers.__init__

    def with_another_archive(workers, settings):
        connect(workers, settings.replace(home=tmp_path / "unmounted", storage=settings.storage.replace(archive=None)))

    with monkeypatch.context() as patch:
        patch.setattr(Workers, "__init__", with_another_archive)
        spread.configure()
        with pytest.raises(WorkersUnavailable, match=r"b\.csv: it cannot see the archive .*Workers need the same"):
            spread.send("b.csv", sales(51, 50))
    spread.configure()
    assert [receipt.status for receipt in spread.ingest(spread.drop / "b.csv")] == ["loaded"]


def test_a_shared_disk_serves_too_and_files_that_the_committer_cannot_see_are_never_committed(
    home, cluster, monkeypatch
):
    home.configure(workers={"scheduler": cluster.scheduler_address, "min_file_bytes": 0})
    home.load("a.csv", sales(1, 50))
    result_of = Workers.result

    def written_elsewhere(*arguments):
        before = {file.file_path.rpartition("/")[2] for file in home.pipeline.lake.open(TABLE).data_files()}
        written = result_of(*arguments)
        for path in home.path.rglob("*.parquet"):
            if path.name not in before:
                path.unlink()
        return written

    monkeypatch.setattr(Workers, "result", written_elsewhere)
    with pytest.raises(WorkersUnavailable, match="cannot be seen from here"):
        home.send("b.csv", sales(51, 50))
    assert len(home.rows()) == 50


def test_a_worker_killed_midway_doubles_nothing(spread, alone, bucket, cluster, tmp_path):
    paths = write_all(spread, {f"{n}.csv": sales(100 * n, 100) + "9,item 1,1.25,2025-03-14,x\n" for n in range(4)})
    expected = told(alone.ingest(*paths, yes=True))
    with Client(cluster, set_as_default=False) as client:
        client.register_plugin(DiesOnce(mark := tmp_path / "died"))
        assert told(spread.ingest(*paths, yes=True)) == expected
    assert result(spread) == result(alone)
    assert (len(spread.rows()), len(spread.quarantined())) == (400, 4)
    assert len(spread.pipeline.lake.open(TABLE).iceberg.snapshots()) == 1
    assert mark.read_text().startswith("s3://") and mark.read_text() not in keys(bucket)
    assert not strays(spread, bucket)


def test_an_unreachable_scheduler_stops_the_run_and_loses_nothing(home):
    with socket.socket() as unheard:
        unheard.bind((LOOPBACK, 0))
        home.configure(workers={"scheduler": f"tcp://{LOOPBACK}:{unheard.getsockname()[1]}", "wait_seconds": 0.3})
        with pytest.raises(WorkersUnavailable, match=r"scheduler at tcp://127.0.0.1:\d+ does not answer"):
            home.send("a.csv", sales(1, 20), yes=True)
    home.configure(workers=None)
    assert [receipt.status for receipt in home.ingest(home.drop / "a.csv")] == ["loaded"]


def test_a_scheduler_with_no_workers_is_not_waited_for_for_ever(home, aws_endpoint, tmp_path):
    with start_cluster(aws_endpoint, tmp_path, workers=0) as empty:
        home.configure(workers={"scheduler": empty.scheduler_address, "wait_seconds": 2})
        with pytest.raises(WorkersUnavailable, match="no workers"):
            home.send("a.csv", sales(1, 20), yes=True)


def test_a_scheduler_that_stops_midway_blames_no_file(home, aws_endpoint, tmp_path, monkeypatch):
    home.load("a.csv", sales(1, 20))
    with start_cluster(aws_endpoint, tmp_path, workers=1) as doomed, monkeypatch.context() as patch:
        home.configure(workers={"scheduler": doomed.scheduler_address, "min_file_bytes": 0, "wait_seconds": 2})
        wait = Workers.wait
        patch.setattr(Workers, "wait", lambda *arguments: (doomed.close(), wait(*arguments)))
        with pytest.raises(WorkersUnavailable, match="The Dask scheduler at"):
            home.send("b.csv", sales(21, 20))
    home.configure(workers=None)
    home.ingest(home.drop / "b.csv")
    assert home.column("sale_id") == list(range(1, 41))


def test_a_missing_extra_is_named_and_a_dry_run_needs_none(home, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    home.configure(workers={"scheduler": f"tcp://{LOOPBACK}:8786", "min_file_bytes": 0})
    with pytest.raises(WorkersUnavailable, match=r"\.\[dask\]"):
        home.send("a.csv", sales(1, 20))
    [(receipt, _)] = dry_run(home.pipeline, offers_at(home.pipeline, [str(home.drop / "a.csv")]))
    assert receipt.status == "held"


def test_an_address_needs_its_scheme_and_port(home):
    with pytest.raises(PipelineError, match=r"workers\.scheduler: it should be tcp://HOST:PORT"):
        home.configure(workers={"scheduler": "dask"})


def test_a_bug_in_looking_ahead_blames_only_its_own_file(spread, monkeypatch):
    opened = archived_files.open_archived

    def slipping(pipeline, file, *rest):
        return None + 1 if file.uri.endswith("b.csv") else opened(pipeline, file, *rest)

    monkeypatch.setattr(archived_files, "open_archived", slipping)
    with pytest.raises(TypeError):
        spread.ingest(spread.write("a.csv", sales(1, 2)), spread.write("b.csv", sales(3, 2)), yes=True)
    assert spread.column("sale_id") == [1, 2]


def test_workers_fill_a_declared_table_as_one_process_does(spread, alone, sent):
    def story(home):
        tables = (payments.TABLE, quarantine_table(payments.TABLE))
        return [[row | {"_loaded_at": None} for each in tables for row in home.rows(each)] for _ in stages(home)]

    assert story(spread) == story(alone)
    assert {name for name, _ in sent} == {"profile", "write_rows"}
    payments.verify(spread)
