"""A parsed dbt project, read without dbt."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Node = Mapping[str, Any]

# A model with this tag is built one region at a time.
REGION_TAG = "per_region"
# In a source's `meta`: the table that it stands for, whatever the warehouse calls it.
TABLE_META = "event_pipeline_table"


@dataclass(frozen=True)
class Manifest:
    raw: Mapping[str, Any]
    has_own_profile: bool

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {**self.raw["sources"], **self.raw["nodes"], **self.raw.get("unit_tests", {})}

    @cached_property
    def models(self) -> dict[str, Node]:
        """With seeds and snapshots."""
        kinds = ("model", "seed", "snapshot")
        return {key: node for key, node in self.nodes.items() if node["resource_type"] in kinds}

    @cached_property
    def stored(self) -> dict[str, Node]:
        return {key: node for key, node in self.models.items() if node["config"]["materialized"] != "ephemeral"}

    @cached_property
    def tables(self) -> dict[str, str]:
        """The pipeline's table behind each source that has one."""
        found = {}
        for key, source in self.raw["sources"].items():
            meta = {**source["source_meta"], **source["meta"], **(source["config"].get("meta") or {})}
            if TABLE_META in meta:
                found[key] = meta[TABLE_META]
            elif not self.has_own_profile and "external_location" not in meta:
                found[key] = f"{source['schema']}.{source['identifier']}".lower()
        return found

    @cached_property
    def regional(self) -> set[str]:
        return {key for key, node in self.stored.items() if REGION_TAG in node["tags"]}

    def name(self, key: str) -> str:
        node = self.nodes.get(key, {"name": key})
        if key in self.raw["sources"]:
            return f"{node['source_name']}.{node['name']}"
        is_versioned = key in self.models and node.get("version") is not None
        return f"{node['name']}_v{node['version']}".replace(".", "_") if is_versioned else node["name"]

    def selector(self, key: str) -> str:
        if key in self.raw["sources"]:
            return f"source:{self.nodes[key]['package_name']}.{self.name(key)}"
        return "fqn:" + ".".join(self.nodes[key]["fqn"])

    def is_test(self, key: str) -> bool:
        return key.startswith(("test.", "unit_test."))

    def parents(self, key: str) -> list[str]:
        return self.raw["parent_map"].get(key, [])

    def children(self, key: str) -> list[str]:
        return self.raw["child_map"].get(key, [])

    def above(self, keys: Iterable[str]) -> set[str]:
        return _reached(self.raw["parent_map"], keys)

    def below(self, keys: Iterable[str]) -> set[str]:
        return _reached(self.raw["child_map"], keys)

    def unbuilt_inputs(self, keys: Iterable[str]) -> set[str]:
        """The sources and ephemeral models that these read, with no stored model between."""
        edges = {key: [each for each in self.parents(key) if each not in self.stored] for key in self.nodes}
        return _reached(edges, keys)

    def stopped_by(self, key: str) -> set[str]:
        """What dbt would pass over if this failed. A test stops only what is below all that it reads."""
        if not self.is_test(key):
            return self.below([key])
        parents = self.parents(key)
        below_all = set.intersection(*(self.below([each]) | {each} for each in parents)) if parents else set()
        return below_all - set(parents)

    def tables_above(self, key: str) -> list[str]:
        return sorted({self.tables[each] for each in self.above([key]) | {key} if each in self.tables})


def _reached(edges: Mapping[str, list[str]], starts: Iterable[str]) -> set[str]:
    found: set[str] = set()
    waiting = list(starts)
    while waiting:
        fresh = set(edges.get(waiting.pop(), ())) - found
        found |= fresh
        waiting += fresh
    return found
