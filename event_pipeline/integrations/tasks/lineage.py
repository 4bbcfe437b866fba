"""Which of the tasks' results may come from which tables, judged by the names in their SQL.

Any word may be a name, so it errs towards finding a dependency.
"""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

import duckdb

from event_pipeline.core.repair.forget.duckdb_files import Relation

_NAME = r'(?:(?:"[^"]+"|\w+)\s*\.\s*)*("[^"]+"|\w+)'
_CREATES = re.compile(rf"\b(?:create|replace)\s+table\s+(?:if\s+not\s+exists\s+)?{_NAME}|\brename\s+to\s+{_NAME}")
_CHANGES = re.compile(rf"\b(?:into|update|delete\s+from|truncate(?:\s+table)?)\s+{_NAME}")
_CODE = re.compile(r"""'(?:[^']|'')*'|"[^"]*"|\w+|\S""")


@dataclass(frozen=True)
class TaskSql:
    name: str
    stream: str | None
    after: tuple[str, ...]
    words: frozenset[str]
    creates: frozenset[str]
    writes: frozenset[str]

    @classmethod
    def of(cls, name: str, sql: str, stream: str | None, after: tuple[str, ...]) -> "TaskSql":
        # The tokenizer passes over comments, and counts in bytes.
        raw, starts = sql.encode(), [start for start, _ in duckdb.tokenize(sql)]
        pieces = (raw[start:end].decode(errors="ignore").lower() for start, end in pairwise([*starts, len(raw)]))
        tokens = [found[0] for piece in pieces if (found := _CODE.match(piece))]
        code = " ".join(token for token in tokens if not token.startswith("'"))
        creates = {(made or renamed).strip('"') for made, renamed in _CREATES.findall(code)}
        writes = creates | {changed.strip('"') for changed in _CHANGES.findall(code)}
        words = {*(token.strip('"') for token in tokens), *re.findall(r"\w+", " ".join(tokens))}
        return cls(name, stream, after, frozenset(words), frozenset(creates), frozenset(writes))


@dataclass(frozen=True)
class Restart:
    tables: frozenset[str]  # to be cleared, in lower case
    created: frozenset[str]  # those of them that a task makes, or that no task names
    tasks: frozenset[str]  # to start from nothing


def restart_for(tasks: Sequence[TaskSql], results: Sequence[Relation], sources: Collection[str]) -> Restart:
    """What must start afresh for the results to be rid of a partner that had rows in `sources`."""
    present = {each.name.lower() for each in results if each.is_table}
    written = {name for task in tasks for name in task.writes}
    # A view, or a table that no task writes, may come from anywhere.
    suspect = {source.partition(".")[2] for source in sources} | ({each.name.lower() for each in results} - written)
    for _ in tasks:
        suspect.update(*(task.writes for task in tasks if task.stream in sources or task.words & suspect))
    cleared = suspect & {each.name.lower() for each in results if each.is_table and not each.has_partner}
    # A task that starts afresh would double what it has left in its other tables.
    for _ in tasks:
        cleared.update(*(task.writes & present for task in tasks if task.writes & cleared))
    created = {name for task in tasks for name in task.creates} | cleared.difference(*(task.words for task in tasks))
    restarted = (task.name for task in tasks if task.writes & cleared)
    return Restart(frozenset(cleared), frozenset(cleared & created), frozenset(restarted))


def in_order(tasks: Sequence[TaskSql]) -> list[TaskSql]:
    """Each after its parents and, unless that makes a circle, after those whose tables it reads."""
    by_name = {task.name: task for task in tasks}
    parents = {task.name: by_name.keys() & task.after for task in tasks}
    feeders = {
        task.name: {other.name for other in tasks if (other.writes - task.creates) & task.words and other is not task}
        for task in tasks
    }
    try:
        names = list(TopologicalSorter({name: parents[name] | feeders[name] for name in by_name}).static_order())
    except CycleError:
        names = list(TopologicalSorter(parents).static_order())
    return [by_name[name] for name in names]
