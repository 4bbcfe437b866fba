"""How dagster-dbt names, links and starts the project's nodes."""

import re

import dagster as dg
from dagster_dbt import DagsterDbtTranslator, DagsterDbtTranslatorSettings

from event_pipeline.defs.commits import on_change
from event_pipeline.defs.names import Names, regions_partitions, table_key
from event_pipeline.integrations.dbt.manifest import Manifest, Node
from event_pipeline.settings import Settings

_RETRY = "23 * * * *"


def _synced_keys(settings: Settings) -> dict[str, dg.AssetKey]:
    if "snowflake" not in settings.sections:
        return {}
    from event_pipeline.integrations.snowflake.defs import snowflake_key
    from event_pipeline.integrations.snowflake.names import targets

    return {table: snowflake_key(table) for table in targets(settings)}


class Translator(DagsterDbtTranslator):
    def __init__(self, settings: Settings, names: Names, manifest: Manifest) -> None:
        # A source's own metadata would clash with that of its table's asset.
        options = DagsterDbtTranslatorSettings(enable_duplicate_source_asset_keys=True, enable_source_metadata=False)
        super().__init__(options)
        self._project, self._names = manifest, names
        self._regions = regions_partitions(settings)
        self._synced = _synced_keys(settings) if manifest.raw["metadata"]["adapter_type"] == "snowflake" else {}
        self.regional = manifest.regional if settings.regions else set()

    def get_asset_key(self, dbt_resource_props: Node) -> dg.AssetKey:
        return self._names.key(self._unprefixed_key(dbt_resource_props))

    def _unprefixed_key(self, dbt_resource_props: Node) -> dg.AssetKey:
        key = dbt_resource_props["unique_id"]
        if table := self._project.tables.get(key):
            # A build in Snowflake has to wait for the sync.
            return self._synced.get(table) or table_key(table)
        if dbt_resource_props["resource_type"] == "source":
            return dg.AssetKey(["dbt", dbt_resource_props["source_name"], dbt_resource_props["name"]])
        return dg.AssetKey(["dbt", self._project.name(key)])

    def get_group_name(self, dbt_resource_props: Node) -> str:
        return self._names.of(super().get_group_name(dbt_resource_props) or "dbt")

    def get_partitions_def(self, dbt_resource_props: Node) -> dg.StaticPartitionsDefinition | None:
        return self._regions if dbt_resource_props["unique_id"] in self.regional else None

    def get_automation_condition(self, dbt_resource_props: Node) -> dg.AutomationCondition[dg.AssetKey]:
        if self._project.parents(dbt_resource_props["unique_id"]):
            return on_change(_RETRY)
        # Nothing upstream would ever start a seed.
        return dg.AutomationCondition.newly_missing() | dg.AutomationCondition.code_version_changed()

    def check_specs(self) -> dict[str, tuple[str, dg.AssetCheckSpec]]:
        """Each test, with the node that shows it. One that reads several goes to the last of them to be built."""
        project, found = self._project, {}
        taken: set[tuple[str, str]] = set()
        for key, node in sorted(project.nodes.items()):
            parents = [each for each in project.parents(key) if each in project.stored or each.startswith("source.")]
            if node["resource_type"] != "test" or not parents:
                continue
            on = max(sorted(parents), key=lambda each: (each in self.regional, len(project.above([each]))))
            name = re.sub(r"\W", "_", node["name"], flags=re.ASCII)
            name += f"_{key.rpartition('.')[2]}" * ((on, name) in taken)
            taken.add((on, name))
            # Only a build runs a source's test, so it must not keep Dagster from starting the next one.
            blocks = on in project.stored and node["config"]["severity"].lower() == "error"
            asset = self.get_asset_key(project.nodes[on])
            found[key] = on, dg.AssetCheckSpec(name, asset=asset, description=node["description"], blocking=blocks)
        return found
