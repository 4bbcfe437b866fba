"""All that we use of Dagster beyond its public API. Check this module before raising the bound on Dagster's version."""

import json
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy as sa
from dagster._core.definitions.asset_checks.asset_check_evaluation import AssetCheckEvaluationTargetMaterializationData
from dagster._core.definitions.assets.graph.asset_graph_subset import AssetGraphSubset
from dagster._core.definitions.sensor_definition import SensorType
from dagster._core.definitions.unresolved_asset_job_definition import UnresolvedAssetJobDefinition
from dagster._core.errors import DagsterUserCodeProcessError
from dagster._core.execution.asset_backfill import AssetBackfillData
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus
from dagster._core.scheduler.instigation import TickStatus
from dagster._core.storage.event_log import SqlEventLogStorage, SqliteEventLogStorage
from dagster._core.storage.event_log.schema import AssetCheckExecutionsTable, AssetKeyTable, SqlEventLogStorageTable
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME
from dagster._core.storage.runs import SqliteRunStorage, SqlRunStorage
from dagster._core.storage.runs.schema import BulkActionsTable
from dagster._core.storage.schedules import SqlScheduleStorage
from dagster._core.storage.schedules import schema as schedule_tables
from dagster._utils.error import SerializableErrorInfo  # type: ignore[attr-defined]

from event_pipeline.ledger.erasure import wipe_free_space
from event_pipeline.lock_waits.patience import Patience

AssetJob = UnresolvedAssetJobDefinition  # what `define_asset_job` returns

Partition = tuple[dg.AssetKey, str]

_JUST_FAILED_SECONDS = 600
_SQLITE_WAIT_SECONDS = 30
NO_COMPUTE_LOGS = {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}


class AutomationSensor(dg.SensorDefinition):
    """Dagster's default sensor leaves out its assets, and Dagster does not refuse another sensor that targets them."""

    @property
    def sensor_type(self) -> SensorType:
        return SensorType.AUTOMATION


class PlainFailure(DagsterUserCodeProcessError, dg.Failure):
    """Fails a step with no stack trace, since Dagster stores this kind's account of itself as it is."""

    def __init__(self, description: str, metadata: Mapping[str, Any]) -> None:
        account = SerializableErrorInfo(description, [], None)
        super().__init__(description, metadata, allow_retries=False, user_code_process_error_infos=[account])


class BatchCheckResult(dg.AssetCheckResult):
    """Dagster's own kind crashes on a partitioned asset in a run that names no partition."""

    def _get_unpartitioned_target_materialization_data(self, step_context: Any, asset_key: dg.AssetKey) -> Any:
        return _latest_target(step_context.instance, asset_key)


class LatestCheckResult(dg.AssetCheckResult):
    """About all partitions. The graph shows it only if it names the latest materialization of any."""

    def _get_target_materialization_data(self, step_context: Any, check_key: dg.AssetCheckKey) -> Any:
        return _latest_target(step_context.instance, check_key.asset_key)


def automation_targets(sensors: Iterable[dg.SensorDefinition]) -> list[dg.AssetSelection]:
    return [each.asset_selection for each in sensors if isinstance(each, dg.AutomationConditionSensorDefinition)]


def location_of(run: dg.DagsterRun) -> str | None:
    """None unless a server has launched it."""
    return run.remote_job_origin.location_name if run.remote_job_origin else None


def repository_address(run: dg.DagsterRun) -> str | None:
    """As the UI writes it in a path."""
    if not run.remote_job_origin:
        return None
    return f"{run.remote_job_origin.repository_origin.repository_name}@{location_of(run)}"


def sensor_address(context: dg.SensorEvaluationContext) -> str | None:
    """Of its repository, as `repository_address` gives it for a run."""
    origin = context.code_location_origin
    return f"{context.repository_name}@{origin.location_name}" if origin else None


def job_of(run: dg.DagsterRun, context: dg.SensorEvaluationContext) -> dg.JobDefinition | None:
    """None if it is of another code location, which may have a job of the same name, even ours for another home."""
    repository, here = context.repository_def, context.code_location_origin
    if repository is None or not repository.has_job(run.job_name):
        return None
    job = repository.get_job(run.job_name)
    if here and location_of(run):
        return job if location_of(run) == here.location_name else None
    snapshot = context.instance.get_job_snapshot(run.job_snapshot_id) if run.job_snapshot_id else None
    return job if snapshot and snapshot.description == job.description else None


def is_in_one_process(run: dg.DagsterRun, job: dg.JobDefinition | None) -> bool:
    """Without a way to load its code again, a run cannot start a second process."""
    return run.job_code_origin is None or (job is not None and job.executor_def.name == dg.in_process_executor.name)


def resources_by_step(run: dg.DagsterRun, job: dg.JobDefinition) -> list[set[str]]:
    """The keys of those that each of the run's steps needs."""
    if not (run.asset_selection or run.asset_check_selection):
        return [set(op.required_resource_keys) for op in job.graph.iterate_op_defs()]
    graph = job.asset_layer.asset_graph
    keys: list[Any] = [*(run.asset_selection or ()), *(run.asset_check_selection or ())]
    chosen = [graph.assets_def_for_key(key) for key in keys if graph.has(key)]
    return [set(each.required_resource_keys) for each in chosen if each.is_executable]


def purge_failed_ticks(instance: dg.DagsterInstance, before: datetime, is_chosen: Callable[[str, str], bool]) -> None:
    """`is_chosen` is given the code location and the name of each sensor and schedule."""
    for state in instance.all_instigator_state():
        if is_chosen(state.origin.location_name, state.instigator_name):
            instance.purge_ticks(
                state.instigator_origin_id, state.selector_id, before.timestamp(), [TickStatus.FAILURE]
            )


def erase_run(instance: dg.DagsterInstance, run_id: str) -> None:
    """`delete_run` would leave its checks' results, each asset's latest event, its output and its own SQLite file."""
    storage = instance.event_log_storage
    if isinstance(storage, SqlEventLogStorage):
        checks, assets = AssetCheckExecutionsTable, AssetKeyTable
        is_its = assets.c.last_materialization.contains(run_id)
        with storage.index_transaction() as db:
            db.execute(checks.delete().where(checks.c.run_id == run_id))
            db.execute(assets.update().where(is_its).values(last_materialization=None, cached_status_data=None))
            db.execute(assets.update().where(assets.c.last_run_id == run_id).values(last_run_id=None))
    storage.delete_events(run_id)
    instance.compute_log_manager.delete_logs(prefix=[run_id])
    for shard in Path(instance.root_directory, "history", "runs").glob(f"{run_id}.db*"):
        shard.unlink()
    # The run's own record goes last, so that a kill leaves the way to the rest.
    instance.run_storage.delete_run(run_id)


def report_changed_checks(
    instance: dg.DagsterInstance, asset: dg.AssetKey, results: Mapping[dg.AssetCheckKey, dg.AssetCheckResult]
) -> None:
    """Outside any run. The graph shows a result only if it names the asset's latest materialization."""
    target, before = _latest_target(instance, asset), _latest_evaluations(instance, list(results))
    for key, result in results.items():
        now = dg.AssetCheckEvaluation(
            asset, key.name, result.passed, result.metadata, target, result.severity, result.description, blocking=False
        )
        if before.get(key) != now:
            instance.report_runless_asset_event(now)


def check_says(instance: dg.DagsterInstance, key: dg.AssetCheckKey, description: str) -> bool:
    """Whether the UI shows a result with this description."""
    shown = _latest_evaluations(instance, [key]).get(key)
    target = _latest_target(instance, key.asset_key)
    return shown is not None and (shown.description, shown.target_materialization_data) == (description, target)


def _latest_target(
    instance: dg.DagsterInstance, asset: dg.AssetKey
) -> AssetCheckEvaluationTargetMaterializationData | None:
    for latest in instance.fetch_materializations(asset, limit=1).records:
        return AssetCheckEvaluationTargetMaterializationData(
            storage_id=latest.storage_id, run_id=latest.run_id, timestamp=latest.timestamp
        )
    return None


def _latest_evaluations(
    instance: dg.DagsterInstance, keys: Sequence[dg.AssetCheckKey]
) -> dict[dg.AssetCheckKey, dg.AssetCheckEvaluation]:
    """Without the checks that a run has only planned."""
    records = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    events = {key: record.event.dagster_event for key, record in records.items() if record.event}
    found = {key: event.event_specific_data for key, event in events.items() if event}
    return {key: each for key, each in found.items() if isinstance(each, dg.AssetCheckEvaluation)}


def recount_partitions(instance: dg.DagsterInstance, assets: Sequence[dg.AssetKey]) -> None:
    """Dagster's cache keeps a partition red until it is materialized, even after a later run has succeeded."""
    instance.wipe_asset_cached_status(assets)


def unmaterialized_by_backfill(
    instance: dg.DagsterInstance, assets: Collection[dg.AssetKey]
) -> dict[str, set[Partition]]:
    """Of these assets, in the backfills that have no run left or have just failed. The daemon is busy with others."""
    statuses = [BulkActionStatus.REQUESTED, BulkActionStatus.COMPLETED_FAILED]
    unfinished = [status for status in dg.DagsterRunStatus if status.value not in ("SUCCESS", "FAILURE", "CANCELED")]
    found = {}
    for backfill in instance.get_backfills(BulkActionsFilter(statuses=statuses), limit=20):
        data, ended = backfill.asset_backfill_data, backfill.backfill_end_timestamp
        if not data or backfill.submitting_run_requests or (ended and ended < time.time() - _JUST_FAILED_SECONDS):
            continue
        unrequested = data.target_subset - data.requested_subset - data.failed_and_downstream_subset
        its_runs = dg.RunsFilter(tags=dg.DagsterRun.tags_for_backfill_id(backfill.backfill_id), statuses=unfinished)
        if not unrequested.is_empty or instance.get_runs_count(its_runs):
            continue
        lacking = (data.target_subset - data.materialized_subset).iterate_asset_partitions()
        if ours := {(key, partition) for key, partition in lacking if partition and key in assets}:
            found[backfill.backfill_id] = ours
    return found


def drop_from_backfill(instance: dg.DagsterInstance, backfill_id: str, partitions: Collection[Partition]) -> None:
    """As if they had never been asked for. If only they had failed it, it has succeeded."""
    backfill = instance.get_backfill(backfill_id)
    if not backfill or not (data := backfill.asset_backfill_data):
        return
    targets = data.target_subset.partitions_subsets_by_asset_key
    dropped = AssetGraphSubset(  # type: ignore[call-arg]
        partitions_subsets_by_asset_key={
            key: targets[key].empty_subset().with_partition_keys(name for of, name in partitions if of == key)
            for key in {key for key, _ in partitions}
        },
    )
    failed = data.failed_and_downstream_subset - dropped
    left: AssetBackfillData = data._replace(
        target_subset=data.target_subset - dropped,
        requested_subset=data.requested_subset - dropped,
        failed_and_downstream_subset=failed,
    )
    backfill = backfill._replace(asset_backfill_data=left)
    if backfill.status is BulkActionStatus.COMPLETED_FAILED and failed.is_empty:
        backfill = backfill.with_status(BulkActionStatus.COMPLETED_SUCCESS)
    instance.update_backfill(backfill)


def replace_partition_keys(instance: dg.DagsterInstance, new_keys: Mapping[str, str]) -> None:
    """Where Dagster keeps them outside runs: in backfills, ticks, sensors' state, evaluations and cached statuses."""
    if not new_keys:
        return
    places: list[tuple[Callable[[], Any], sa.Column[Any]]] = []
    if isinstance(runs := instance.run_storage, SqlRunStorage):
        places.append((runs.connect, BulkActionsTable.c.body))
    if isinstance(events := instance.event_log_storage, SqlEventLogStorage):
        places.append((events.index_connection, AssetKeyTable.c.cached_status_data))
    if isinstance(ticks := instance.schedule_storage, SqlScheduleStorage):
        columns = (
            schedule_tables.JobTickTable.c.tick_body,
            schedule_tables.JobTable.c.job_body,
            schedule_tables.InstigatorsTable.c.instigator_body,
            schedule_tables.AssetDaemonAssetEvaluationsTable.c.asset_evaluation_body,
        )
        places += [(ticks.connect, column) for column in columns]
    old_keys = re.compile("|".join(map(re.escape, new_keys)))
    for connect, column in places:
        table = column.table
        with connect() as db:
            rows = db.execute(sa.select(table.c.id, column).where(column.is_not(None)))
            for row_id, body in [row for row in rows if old_keys.search(row[1])]:
                clean = old_keys.sub(lambda found: new_keys[found[0]], body)
                db.execute(table.update().where(table.c.id == row_id, column == body).values({column: clean}))


def erase_check_results(instance: dg.DagsterInstance, asset: dg.AssetKey, label: str) -> bool:
    """Those of the asset with a metadata entry of this label, in a run or not. False if there were none."""
    storage = instance.event_log_storage
    if not isinstance(storage, SqlEventLogStorage):
        return False
    checks, events = AssetCheckExecutionsTable, SqlEventLogStorageTable
    is_chosen = (checks.c.asset_key == asset.to_string()) & checks.c.evaluation_event.contains(json.dumps(label))
    delete_events = events.delete().where(
        events.c.dagster_event_type == dg.DagsterEventType.ASSET_CHECK_EVALUATION.value,
        events.c.event.contains(json.dumps(label)),
        events.c.event.contains(json.dumps(list(asset.path)), autoescape=True),
    )
    with storage.index_connection() as db:
        run_ids = db.scalars(checks.select().with_only_columns(checks.c.run_id).where(is_chosen).distinct()).all()
    # Wiping an asset empties the index, and leaves the events. Those outside any run have the id "".
    searched = {*run_ids, ""}
    for run_id in searched:
        with storage.run_connection(run_id) as db:
            db.execute(delete_events.where(events.c.run_id == run_id))
        if (shard := Path(instance.root_directory, "history", "runs", f"{run_id}.db")).exists():
            wipe_free_space(shard, "Dagster's storage", Patience())
    # The index goes last, so that a kill leaves the way to the rest.
    with storage.index_transaction() as db:
        db.execute(delete_events.where(events.c.run_id.in_(searched)))
        db.execute(checks.delete().where(is_chosen))
    return bool(run_ids)


@contextmanager
def reused_engines(instance: dg.DagsterInstance) -> Iterator[None]:
    """Dagster makes a new engine for each statement on SQLite, which is a third of the time of a small run.

    Each transaction still has a connection of its own.
    """
    with ExitStack() as kept:

        def engine(url: str, prepare: Callable[[sa.Engine], None] = lambda _: None) -> sa.Engine:
            made = sa.create_engine(url, poolclass=sa.NullPool, connect_args={"timeout": _SQLITE_WAIT_SECONDS})
            prepare(made)
            # Closing a file's last connection would checkpoint it, and wait for the disk.
            kept.enter_context(made.connect()).exec_driver_sql("PRAGMA schema_version").all()
            return made

        def replace(storage: object, name: str, method: Callable[..., Any]) -> None:
            setattr(storage, name, method)
            kept.callback(delattr, storage, name)

        if isinstance(runs := instance.run_storage, SqliteRunStorage):
            replace(runs, "connect", engine(runs._conn_string).begin)
        if isinstance(events := instance.event_log_storage, SqliteEventLogStorage):
            index = engine(events.conn_string_for_shard(INDEX_SHARD_NAME))
            engine_of_run = cache(lambda run_id: engine(events.conn_string_for_shard(run_id), events._initdb))

            @contextmanager
            def connect(shard: str) -> Iterator[sa.Connection]:
                with events._db_lock, (index if shard == INDEX_SHARD_NAME else engine_of_run(shard)).begin() as db:
                    yield db

            replace(events, "_connect", connect)
            replace(events, "has_table", sa.inspect(index).has_table)
        yield


def sqlite_files(folder: Path | str) -> list[Path]:
    """Those that all runs and ticks share."""
    names = ("history/runs.db", "history/runs/index.db", "schedules/schedules.db")
    return [path for name in names if (path := Path(folder, name)).exists()]
