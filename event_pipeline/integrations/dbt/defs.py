"""The dbt project's models as assets, and its tests and source freshness as checks.

dagster-dbt describes them. They run through `builds`, so that a run locks, remembers failures and
alerts just as the command does.
"""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import dagster as dg

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.defs import markdown
from event_pipeline.defs.names import Names
from event_pipeline.defs.notices import notice
from event_pipeline.defs.screen import Screen, screened
from event_pipeline.errors import PipelineError
from event_pipeline.integrations.dbt import builds
from event_pipeline.integrations.dbt.builds import Outcome
from event_pipeline.integrations.dbt.manifest import Manifest
from event_pipeline.integrations.dbt.project import Project
from event_pipeline.settings import Settings

_LONGEST_MESSAGE = 2000
_CHECKED = ("passed", "warned", "failed", "error")


def definitions(settings: Settings, names: Names) -> dg.Definitions:
    """While the project is broken, its models stay as they last parsed, beside an asset that says what is wrong."""
    manifest, fault = Project(settings).peek()
    broken = partial(notice, names.key(dg.AssetKey("dbt_project_is_broken")), names.of("dbt"))
    notices = dg.Definitions(assets=[broken(fault)] if fault else [])
    if not manifest:
        return notices
    try:
        return dg.Definitions.merge(notices, _of_project(settings, names, manifest))
    except (ImportError, PipelineError, dg.DagsterError) as error:
        return dg.Definitions(assets=[broken(f"The dbt project cannot be shown in Dagster: {error}")])


def _of_project(settings: Settings, names: Names, manifest: Manifest) -> dg.Definitions:
    from event_pipeline.integrations.dbt.specs import Translator

    translator = Translator(settings, names, manifest)
    regional = translator.regional
    groups = {"dbt_models": manifest.stored.keys() - regional, "dbt_regional_models": regional}
    specs = {key: translator.get_asset_spec(manifest.raw, key, None) for key in manifest.stored}
    if len({spec.key for spec in specs.values()}) < len(specs):
        raise PipelineError("two of its models have the same name. Rename one.")
    checks = translator.check_specs()
    assets: list[dg.AssetsDefinition] = []
    for name, keys in groups.items():
        if keys:
            # A source's tests go with the first group.
            own = {test: spec for test, (on, spec) in checks.items() if on in keys or (on not in specs and not assets)}
            assets.append(_models(names, name, {key: specs[key] for key in sorted(keys)}, own))
    ruled = {key: translator.get_asset_key(manifest.nodes[key]) for key in builds.freshness_ruled(manifest)}
    return dg.Definitions(assets=assets, asset_checks=[_freshness(settings, names, manifest, ruled)] if ruled else [])


def _models(
    names: Names, name: str, specs: dict[str, dg.AssetSpec], checks: dict[str, dg.AssetCheckSpec]
) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name=names.of(name),
        specs=list(specs.values()),
        check_specs=list(checks.values()),
        can_subset=True,
        allow_arbitrary_check_specs=True,
    )
    @screened(names)
    def models(context: dg.AssetExecutionContext, pipeline: dg.ResourceParam[Pipeline]) -> Iterator[Any]:
        chosen = {key for key, spec in specs.items() if spec.key in context.selected_asset_keys}
        chosen |= {key for key, spec in checks.items() if spec.key in context.selected_asset_check_keys}
        is_regional = context.has_partition_key and any(spec.partitions_def for spec in specs.values())
        done = builds.build(pipeline, context.partition_key if is_regional else None, only=chosen)
        screen = Screen(pipeline)
        for each in done.outcomes:
            log = context.log.info if each.status in ("built", "passed") else context.log.warning
            log(markdown.one_line(f"{each.name}: {each.status}. {_said(each, screen)}", _LONGEST_MESSAGE))
            if each.id in chosen and each.status == "built":
                yield dg.MaterializeResult(asset_key=specs[each.id].key, metadata={"seconds": float(each.seconds)})
            elif each.id in checks and each.status in _CHECKED:
                key, verdict = checks[each.id].key, _verdict(each, _said(each, screen))
                # dbt also runs tests that the run did not select, such as those of sources.
                kind = dg.AssetCheckResult if each.id in chosen else dg.AssetCheckEvaluation
                yield kind(asset_key=key.asset_key, check_name=key.name, **verdict)
        if done.failures:
            said = " ".join(f"{each.name}: {each.message.rstrip('.')}." for each in done.failures)
            raise screen.failure(PipelineError(f"dbt failed. {said}"), [each.name for each in done.failures])

    return models


def _freshness(
    settings: Settings, names: Names, manifest: Manifest, sources: dict[str, dg.AssetKey]
) -> dg.AssetsDefinition:
    try:
        due: Any = dg.AutomationCondition.cron_tick_passed(Project(settings).options.freshness.schedule)
    except Exception:  # Dagster raises an internal class
        raise PipelineError('dbt.freshness.schedule is not a cron schedule such as "0 * * * *".') from None
    specs = {}
    for key, asset in sorted(sources.items()):
        is_alone = list(sources.values()).count(asset) == 1
        name = "dbt_freshness" if is_alone else re.sub(r"\W", "_", f"dbt_freshness_{manifest.name(key)}")
        specs[key] = dg.AssetCheckSpec(name, asset=asset, automation_condition=due, description="dbt source freshness.")

    @dg.multi_asset_check(name=names.of("dbt_freshness"), specs=list(specs.values()), can_subset=True)
    @screened(names)
    def dbt_freshness(
        context: dg.AssetCheckExecutionContext, pipeline: dg.ResourceParam[Pipeline]
    ) -> Iterator[dg.AssetCheckResult]:
        found = {each.id: each for each in builds.check_freshness(pipeline)}
        for key, spec in specs.items():
            if spec.key in context.selected_asset_check_keys:
                outcome = found.get(key) or Outcome(key, "", "waiting", message="The table does not exist yet.")
                yield dg.AssetCheckResult(
                    asset_key=spec.asset_key, check_name=spec.name, **_verdict(outcome, outcome.message)
                )

    return dbt_freshness


def _said(outcome: Outcome, screen: Screen) -> str:
    """Only an error is in the database's words, which may quote a cell."""
    return screen.message(outcome.message) if outcome.status == "error" else outcome.message


def _verdict(outcome: Outcome, message: str) -> dict[str, Any]:
    rows = outcome.failing_rows
    return {
        "passed": outcome.status == "passed",
        "severity": dg.AssetCheckSeverity.ERROR if outcome.is_failure else dg.AssetCheckSeverity.WARN,
        "description": markdown.text(message) or None,
        "metadata": {} if rows is None else {"failing rows": dg.MetadataValue.int(rows)},
    }
