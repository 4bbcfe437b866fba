"""Chooses the data files that are worth writing again."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

from pyiceberg.manifest import DataFile

from event_pipeline.iceberg.arrangement import Arranging, partition_of
from event_pipeline.iceberg.manifests import id_range

# A file of a quarter of the target size is left alone, so that no day's few rows rewrite much.
_SMALL_SHARE = 4
_GROUP_TARGETS = 4


def misplaced(data_files: Iterable[DataFile], arranging: Arranging, target_bytes: int) -> list[list[DataFile]]:
    """Groups of files that were written under another partitioning."""
    others = [each for each in data_files if each.spec_id != arranging.spec.spec_id and not arranging.is_barred(each)]
    return list(_groups(others, arranging, target_bytes))


def holed(
    data_files: Iterable[DataFile], arranging: Arranging, target_bytes: int, paths: Container[str]
) -> list[list[DataFile]]:
    """Groups of the files at these paths, which have deleted rows."""
    return list(_groups([each for each in data_files if each.file_path in paths], arranging, target_bytes))


def untidy(data_files: Iterable[DataFile], arranging: Arranging, target_bytes: int) -> list[list[DataFile]]:
    """Groups of small or unsorted files, each within one partition."""

    def is_unsorted(data_file: DataFile) -> bool:
        is_sortable = not arranging.order.is_unsorted and not arranging.is_barred(data_file)
        return is_sortable and data_file.sort_order_id != arranging.order.order_id

    by_partition = defaultdict(list)
    for data_file in data_files:
        is_small = data_file.file_size_in_bytes * _SMALL_SHARE < target_bytes
        is_placed = data_file.spec_id == arranging.spec.spec_id or arranging.is_barred(data_file)
        if is_placed and (is_small or is_unsorted(data_file)):
            by_partition[partition_of(data_file)].append(data_file)
    groups = (group for alike in by_partition.values() for group in _groups(alike, arranging, target_bytes))
    return [group for group in groups if len(group) > 1 or is_unsorted(group[0])]


def _groups(data_files: list[DataFile], arranging: Arranging, target_bytes: int) -> Iterator[list[DataFile]]:
    """In order of arrival, so that one source file's rows stay in few data files."""
    group, size = list[DataFile](), 0
    for data_file in sorted(data_files, key=lambda each: id_range(each, arranging.schema) or (0, 0)):
        group.append(data_file)
        if (size := size + data_file.file_size_in_bytes) >= _GROUP_TARGETS * target_bytes:
            yield group
            group, size = [], 0
    if group:
        yield group
