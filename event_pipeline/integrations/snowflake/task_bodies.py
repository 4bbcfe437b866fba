"""A task's SQL file as the body of a Snowflake task."""

from collections.abc import Mapping
from pathlib import Path

from event_pipeline.errors import PipelineError, install_step
from event_pipeline.integrations.snowflake.names import Target
from event_pipeline.integrations.snowflake.quotes import literal, stored_name

_CHANGES = (
    "SELECT * EXCLUDE (METADATA$ACTION, METADATA$ISUPDATE, METADATA$ROW_ID), METADATA$ACTION AS _ACTION, "
    'METADATA$ISUPDATE AS _IS_UPDATE, "_ROW_KEY" AS _ROW_ID FROM {stream}'
)


def task_body(
    file: Path, sql: str, dialect: str, stream: str | None, tables: Mapping[str, Target]
) -> tuple[str, list[str]]:
    """One scripting block with one transaction, in which `changes` is the stream; and warnings."""
    try:
        import sqlglot
        from sqlglot import exp
    except ImportError:
        raise PipelineError(f"This needs the snowflake extra. {install_step('snowflake')}") from None

    def placed(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Table) or node.catalog:
            return node
        name, alias = node.name.lower(), node.args.get("alias") or exp.TableAlias(this=node.this)
        if not node.db and name in own:
            return node
        rest = {"alias": alias, "joins": node.args.get("joins"), "pivots": node.args.get("pivots")}
        if stream and not node.db and name == "changes":
            return exp.Subquery(this=sqlglot.parse_one(_CHANGES.format(stream=stream), read="snowflake"), **rest)
        meant = [
            each
            for each in tables
            if each == f"{node.db.lower()}.{name}" or (not node.db and each.endswith(f".{name}"))
        ]
        if len(meant) != 1:
            return node
        return exp.Table(**{**node.args, **exp.to_table(tables[meant[0]].name, dialect="snowflake").args})

    advice = "Write it for Snowflake in a file of its own, and name that in the task's `snowflake_sql`."
    before: list[str] = []
    inside: list[str] = []
    warnings: list[str] = []
    try:
        statements = [each for each in sqlglot.parse(sql, read=dialect) if each and not isinstance(each, exp.Semicolon)]
        own = {each.alias.lower() for tree in statements for each in tree.find_all(exp.CTE)}
        for tree in statements:
            if dialect != "snowflake":
                if isinstance(tree, exp.Command) or tree.find(exp.OnConflict) or tree.args.get("alternative"):
                    raise PipelineError(f"{file}: {tree.sql(dialect)[:40]}... has no translation. {advice}")
                # DuckDB's names ignore case even when quoted.
                for each in tree.find_all(exp.Identifier):
                    each.replace(exp.to_identifier(stored_name(each.name), quoted=True))
            for table in list(tree.find_all(exp.Table))[::-1]:
                table.replace(placed(table))
            text = tree.sql("snowflake", comments=False, unsupported_level=sqlglot.ErrorLevel.RAISE)
            is_ddl = isinstance(tree, exp.Create | exp.Drop | exp.Alter)
            if is_ddl and (inside or tree.find(exp.Select)):
                warnings = [f"{file}: Snowflake commits at each CREATE, ALTER or DROP, so a failed run is not undone."]
            (before if is_ddl and not inside else inside).append(text)
            if isinstance(tree, exp.Create) and not (made := tree.find(exp.Table) or exp.Table()).db:
                own.add(made.name.lower())
    except sqlglot.errors.SqlglotError as error:
        cause = str(error).splitlines()[0].rstrip(".")
        raise PipelineError(f"{file}: {cause}." + ("" if dialect == "snowflake" else f" {advice}")) from None
    if not statements:
        raise PipelineError(f"{file} has no statements. Write the task's SQL there.")
    lines = [*before, "BEGIN TRANSACTION", *inside, "COMMIT"]
    block = "BEGIN\n" + "".join(f"  {line};\n" for line in lines)
    block += "EXCEPTION\n  WHEN OTHER THEN\n    ROLLBACK;\n    RAISE;\nEND;"
    return "EXECUTE IMMEDIATE " + (literal(block) if "$$" in block else f"$$\n{block}\n$$"), warnings
