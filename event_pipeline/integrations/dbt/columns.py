"""What a model's compiled SQL does with one column of its inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import sqlglot
from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope


@dataclass(frozen=True)
class Use:
    names_it: bool
    passes_it_on: bool  # through a star


def column_use(sql: str, dialect: str, relations: Sequence[str], column: str) -> Use | None:
    """`relations` are the inputs that have the column. None if the SQL cannot be followed."""
    try:
        inputs = {_place(exp.to_table(each, dialect=dialect)) for each in relations}
        scopes = traverse_scope(sqlglot.parse_one(sql, dialect=dialect))
    except (sqlglot.errors.SqlglotError, ValueError, RecursionError):
        return None
    column, names_it, reads_input = column.lower(), False, False
    passing: set[int] = set()
    # Inner scopes come first.
    for scope in scopes:
        query = scope.expression
        if isinstance(query, exp.SetOperation):
            if any(id(side.unnest()) in passing for side in (query.left, query.right)):
                passing.add(id(query))
            continue
        carrying = {
            alias.lower()
            for alias, (node, source) in scope.selected_sources.items()
            if (isinstance(node, exp.Table) and _place(node) in inputs)
            or (isinstance(source, Scope) and id(source.expression) in passing)
        }
        if not carrying:
            continue
        reads_input = True
        names_it = names_it or _names(scope, carrying, column)
        if isinstance(query, exp.Select) and any(_is_star_over(each, carrying) for each in query.selects):
            passing.add(id(query))
    return Use(names_it, id(scopes[-1].expression) in passing) if reads_input else None


def _place(table: exp.Table) -> tuple[str, str]:
    return table.db.lower(), table.name.lower()


def _names(scope: Scope, carrying: set[str], column: str) -> bool:
    # A scope's `columns` has those of its correlated subqueries, but none from HAVING, QUALIFY or `* EXCLUDE`.
    for each in (*scope.columns, *scope.find_all(exp.Column)):
        parts = [part.name.lower() for part in each.parts]
        # The column may be qualified, and may be a struct whose field follows.
        if parts[0] == column or any(a in carrying and b == column for a, b in pairwise(parts)):
            return True
    return any(
        each.name.lower() == column for join in scope.find_all(exp.Join) for each in join.args.get("using") or ()
    )


def _is_star_over(selected: exp.Expr, carrying: set[str]) -> bool:
    if isinstance(selected, exp.Column):
        return selected.is_star and selected.table.lower() in carrying
    return isinstance(selected, exp.Star | exp.Columns)
