"""A snapshot's manifests, kept so that neither a commit nor a look at a few files' rows reads them all.

Iceberg can skip a manifest only by partition, so each one's name carries the range of `_file_id` that it covers.
"""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from typing import Literal
from uuid import uuid4

from pyiceberg.manifest import DataFile, ManifestContent, ManifestEntry, ManifestFile, write_manifest
from pyiceberg.schema import Schema
from pyiceberg.table import Table

from event_pipeline.iceberg.arrangement import Arranging
from event_pipeline.iceberg.data_files import FILE_ID

# Which manifests are merged: those of one size once there are enough, all that are not full, or every one.
Merging = Literal["alike", "small", "all"]

FULL_ENTRIES = 512
_MAX_ENTRIES = 4 * FULL_ENTRIES
# Eight of a size make one of the next, so an entry is rewritten three times on its way to a full manifest.
_ALIKE = 8
_ID_RANGE = re.compile(r"-ids-(\d+)-(\d+)\.avro$")


def may_list(manifest: ManifestFile, sorted_ids: Sequence[int]) -> bool:
    """Whether it may list a data file with rows of these files."""
    found = _ID_RANGE.search(manifest.manifest_path)
    if not found:
        return True
    place = bisect_left(sorted_ids, int(found[1]))
    return place < len(sorted_ids) and sorted_ids[place] <= int(found[2])


def id_range(data_file: DataFile, schema: Schema) -> tuple[int, int] | None:
    column = schema.find_field(FILE_ID).field_id
    low, high = ((side or {}).get(column) for side in (data_file.lower_bounds, data_file.upper_bounds))
    if low is None or high is None:
        return None
    return int.from_bytes(low, "little", signed=True), int.from_bytes(high, "little", signed=True)


def current_manifests(table: Table) -> list[ManifestFile]:
    """Without those that only record what an earlier commit removed."""
    head = table.current_snapshot()
    return [each for each in (head.manifests(table.io) if head else ()) if _live_entries(each)]


def to_merge(manifests: Iterable[ManifestFile], merging: Merging) -> set[ManifestFile]:
    of_data = [each for each in manifests if each.content == ManifestContent.DATA]
    if merging == "all":
        return set(of_data)
    groups = defaultdict(list)
    for manifest in of_data:
        if (count := _live_entries(manifest)) < FULL_ENTRIES:
            size = (count >= _ALIKE) + (count >= _ALIKE**2) if merging == "alike" else 0
            groups[manifest.partition_spec_id, size].append(manifest)
    enough = _ALIKE if merging == "alike" else 2
    return {manifest for group in groups.values() if len(group) >= enough for manifest in group}


class NextManifests:
    def __init__(self, base: Table, arranging: Arranging, snapshot_id: int) -> None:
        self._base, self._arranging, self._snapshot_id = base, arranging, snapshot_id

    def write(
        self, added: Iterable[DataFile], removed: Collection[DataFile], merging: Merging, drops_deletes: bool
    ) -> list[ManifestFile]:
        """All the manifests of the snapshot after the base's."""
        old = current_manifests(self._base)
        old = [each for each in old if each.content == ManifestContent.DATA or not drops_deletes]
        merged, paths = to_merge(old, merging), {data_file.file_path for data_file in removed}
        # A data file with no range is in a manifest with none.
        ids = sorted(found[0] for data_file in removed if (found := id_range(data_file, self._arranging.schema)))
        kept, existing, deleted = [], list[ManifestEntry](), list[ManifestEntry]()
        for manifest in old:
            spec_id, is_data = manifest.partition_spec_id, manifest.content == ManifestContent.DATA
            must_go = is_data and (manifest in merged or self._arranging.surviving(spec_id).spec_id != spec_id)
            is_opened = must_go or (is_data and paths and may_list(manifest, ids))
            entries = manifest.fetch_manifest_entry(self._base.io) if is_opened else []
            if must_go or any(entry.data_file.file_path in paths for entry in entries):
                for entry in entries:
                    self._arranging.carry_over(entry.data_file)
                    (deleted if entry.data_file.file_path in paths else existing).append(entry)
            else:
                kept.append(manifest)
        if len(deleted) < len(paths):
            raise ValueError("A data file to be removed is not in the table.")
        new = [ManifestEntry.from_args(data_file=data_file) for data_file in added]
        existing.sort(key=lambda entry: entry.sequence_number or 0)
        return [*self._write(new, "add"), *self._write(deleted, "delete"), *self._write(existing, "existing"), *kept]

    def _write(self, entries: list[ManifestEntry], status: Literal["add", "delete", "existing"]) -> list[ManifestFile]:
        by_spec, manifests = defaultdict(list), []
        for entry in entries:
            by_spec[entry.data_file.spec_id].append(entry)
        for spec_id, alike in by_spec.items():
            for start in range(0, len(alike), _MAX_ENTRIES):
                part = alike[start : start + _MAX_ENTRIES]
                path = self._base.location_provider().new_metadata_location(self._name(part))
                spec, output = self._arranging.specs[spec_id], self._base.io.new_output(path)
                with write_manifest(2, spec, self._arranging.schema, output, self._snapshot_id, "deflate") as writer:
                    for entry in part:
                        getattr(writer, status)(entry)
                manifests.append(writer.to_manifest_file())
        return manifests

    def _name(self, entries: list[ManifestEntry]) -> str:
        ranges = [found for entry in entries if (found := id_range(entry.data_file, self._arranging.schema))]
        if len(ranges) < len(entries):
            return f"{uuid4()}-m0.avro"
        return f"{uuid4()}-ids-{min(low for low, _ in ranges)}-{max(high for _, high in ranges)}.avro"


def _live_entries(manifest: ManifestFile) -> int:
    counts = manifest.added_files_count, manifest.existing_files_count
    return FULL_ENTRIES if None in counts else sum(filter(None, counts))
