"""The approval checks, which list what waits for a decision: each feed's, and the whole home's on an asset of its own.

They only report. core/gate.py is what enforces approval.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views.plans import plan_views
from event_pipeline.core.views.waiting import Waiting, WaitingPlan, waiting
from event_pipeline.defs import internals, markdown, metadata
from event_pipeline.defs.backfills import excuse_empty_batches
from event_pipeline.defs.launchpad import launchpad_path
from event_pipeline.defs.names import LISTS_LOCK, PARTITION_TAG, Names
from event_pipeline.defs.recent import BATCHES_LISTED, recent_check, report_recent
from event_pipeline.defs.resources import opened
from event_pipeline.defs.screen import Screen, screened
from event_pipeline.ledger import batches
from event_pipeline.ledger.database import Ledger
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import Settings

_NAME = "approval"
_WARN = dg.AssetCheckSeverity.WARN
# Only the results with this entry name partners, and `forget` finds them by it.
_WAITING_PLANS = "plans that wait"


def waiting_definitions(settings: Settings, names: Names, feeds: list[str]) -> dg.Definitions:
    asset = dg.AssetSpec(
        names.waiting,
        description="Missing while any plan waits for a decision. Its approval check has the list.",
        group_name=names.of("review"),
    )
    sensor = _sensor(settings, names, feeds)
    checks = [approval_check(names, None), recent_check(names)]
    return dg.Definitions(assets=[asset], asset_checks=checks, sensors=[sensor])


def approval_check(names: Names, feed: str | None, *, marks_shown: bool = False) -> dg.AssetChecksDefinition:
    """It has no partitions: the UI shows a check's latest result, which must not hide another batch that waits."""
    asset, what = _asset(names, feed), "a file of any batch of this feed" if feed else "any plan"
    does = f"Amber while {what} waits for a decision."
    spec = dg.AssetCheckSpec(_NAME, asset=asset, description=does, blocking=bool(feed))

    @dg.multi_asset_check(name=f"{asset.to_python_identifier()}_{_NAME}", specs=[spec])
    @screened(names)
    def approval(
        context: dg.AssetCheckExecutionContext, pipeline: dg.ResourceParam[Pipeline]
    ) -> Iterator[dg.AssetCheckResult]:
        if marks_shown and (batch := context.run.tags.get(PARTITION_TAG)):
            with pipeline.ledger.write() as db:
                batches.mark_shown(db, batch, batches.get(db, batch).revision)
        # A run and its logs outlive a forgotten partner of another batch, so its own result only counts.
        found = waiting(pipeline.ledger, feed, limit=0)
        yield internals.LatestCheckResult(passed=not found.plans, severity=_WARN, description=_headline(found, feed))
        _report(pipeline, context.instance, names, feed, internals.repository_address(context.run))

    return approval


def erase_waiting_lists(ledger: Ledger, instance: dg.DagsterInstance, names: Names, feeds: Iterable[str]) -> None:
    """All that name any partner. The sensor then reports the lists afresh."""
    with ledger.locks.hold(LISTS_LOCK):
        for feed in (None, *feeds):
            internals.erase_check_results(instance, _asset(names, feed), _WAITING_PLANS)
        internals.erase_check_results(instance, names.waiting, BATCHES_LISTED)


def _sensor(settings: Settings, names: Names, feeds: list[str]) -> dg.SensorDefinition:
    @dg.sensor(
        name=names.of("report_waiting"),
        description="Lists what waits and the newest batches, and takes those with nothing to load out of backfills.",
        minimum_interval_seconds=min(settings.sensors.interval_seconds, 5),
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def report_waiting(context: dg.SensorEvaluationContext) -> dg.SkipReason:
        with opened(settings, context) as pipeline:
            for feed in (*feeds, None):
                _report(pipeline, context.instance, names, feed, internals.sensor_address(context))
            report_recent(pipeline.ledger, context.instance, names)
            found = waiting(pipeline.ledger, None, limit=0)
        excuse_empty_batches(context.instance, names, feeds)
        return dg.SkipReason(_headline(found, None))

    return report_waiting


def _asset(names: Names, feed: str | None) -> dg.AssetKey:
    return names.step(feed, "inferred_schema") if feed else names.waiting


def _report(
    pipeline: Pipeline, instance: dg.DagsterInstance, names: Names, feed: str | None, address: str | None
) -> None:
    """The list, outside any run. `address` is the code location's."""
    key, screen = dg.AssetCheckKey(_asset(names, feed), _NAME), Screen(pipeline)
    with pipeline.ledger.locks.hold(LISTS_LOCK):
        found = waiting(pipeline.ledger, feed, markdown.MAX_ROWS)
        if not feed:
            _show_in_graph(instance, key.asset_key, is_clear=not found.plans)
        # The plans in full take far longer to write than their list.
        if internals.check_says(instance, key, listing := _listing(found, feed, screen)):
            return
        of_files = [each.id for each in found.longest if each.files and not each.is_outdated][: metadata.MAX_PLANS]
        views = plan_views(pipeline.ledger, pipeline.settings, of_files)
        shown = {_WAITING_PLANS: found.plans} if found.plans else {}
        shown |= metadata.of_pending(views, screen, launchpad_path(names, address))
        result = dg.AssetCheckResult(passed=not found.plans, severity=_WARN, description=listing, metadata=shown)
        internals.report_changed_checks(instance, key.asset_key, {key: result})


def _show_in_graph(instance: dg.DagsterInstance, asset: dg.AssetKey, is_clear: bool) -> None:
    """A collapsed group shows no checks, but it is amber for an asset that is missing."""
    is_shown_clear = instance.get_latest_materialization_event(asset) is not None
    if is_clear and not is_shown_clear:
        instance.report_runless_asset_event(dg.AssetMaterialization(asset, "Nothing waits for a decision."))
    elif is_shown_clear and not is_clear:
        instance.wipe_assets([asset])


def _headline(found: Waiting, feed: str | None) -> str:
    if not found.plans:
        return "No file of this feed waits." if feed else "Nothing waits for a decision."
    return f"Waiting for a decision: {counted(found.plans, 'plan')}, with {counted(found.files, 'file')}."


def _listing(found: Waiting, feed: str | None, screen: Screen) -> str:
    """A check's description is the one text that the UI shows without a click."""
    if not found.plans:
        return _headline(found, feed)
    page = screen.settings.review
    tables = Counter(each.plan.table for each in found.longest if each.files)
    links = [f"[Open the Inbox]({page.address}/)"]
    links += [f"[Review all for {markdown.text(t)}]({page.grid_link(t)})" for t, count in tables.items() if count > 1]
    lines = [f"{number}. {_line(each, screen)}" for number, each in enumerate(found.longest, 1)]
    if more := found.plans - len(found.longest):
        lines.append(f"\n{more:,} more are in the Inbox.")
    parts = [f"**{_headline(found, feed)}** {' · '.join(links)}", *metadata.how_to_open(screen), "\n".join(lines)]
    return "\n\n".join(parts)


def _line(each: WaitingPlan, screen: Screen) -> str:
    plan, link = each.plan, f"[Review plan {each.id}]({screen.settings.review.link(each.id)})"
    does = markdown.text(metadata.plan_summary(plan, screen, each.is_outdated))
    if not each.files:
        return f"**{markdown.text(', '.join(plan.tables) or 'A repair')}**: the plan {does}. {link}"
    name = markdown.text(metadata.file_name(each.first_file))
    others = f" and {each.files - 1:,} more" if each.files > 1 else ""
    partner, table = markdown.text(plan.partner.strip()), markdown.text(plan.table)
    return f"**{partner}**: {name}{others}, for {table}. The plan {does}. {link}"
