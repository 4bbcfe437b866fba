"""The `event-pipeline` command. A subcommand's module is imported only when it is called."""

import atexit
import gc
import os
import sys
from typing import Any

import click

from event_pipeline import plugins
from event_pipeline.cli.failures import reported
from event_pipeline.imports import import_for_good, process_is_ours

# Under each heading of --help: the module that defines a click command of the same name, and its line.
_OWN = {
    "Start": {
        "demo": ("demo", "See the whole job on sample files, in a home of its own."),
        "init": ("init", "Write a settings file, editable prompts and an inbox."),
        "up": ("up", "Run the Dagster UI, the sensors and the review page."),
        "review": ("review", "Run the review page alone."),
    },
    "Load and review": {
        "declare": ("declare", "Plan to give a table the fields and rules of its intent."),
        "intent": ("intent", "Have a language model add other names to an intent."),
        "ingest": ("ingest", "Load files, folders or remote sources."),
        "plans": ("plans", "List the plans that wait for a decision."),
        "plan": ("plans", "Show a plan's mapping, questions, DDL and preview."),
        "approve": ("decisions", "Approve a plan, with any edits, and load its files."),
        "reject": ("decisions", "Turn away the files that wait on a plan."),
        "match": ("match", "Match a file's headers to a table, an intent or a sample."),
        "files": ("files", "Show what became of each file."),
        "quarantine": ("quarantine", "List a table's bad rows, or export them for their partner."),
        "replay": ("quarantine", "Load quarantined rows again after a fix."),
    },
    "Undo": {
        "remap": ("repairs", "Change a stored mapping, and repair the rows it loaded."),
        "rollback": ("repairs", "Return a table to an earlier version."),
        "rename": ("repairs", "Rename a column."),
        "merge": ("repairs", "Merge one column into another."),
        "retire": ("repairs", "Drop a column."),
        "unload": ("repairs", "Take files' rows out."),
        "restore": ("repairs", "Take an unloaded file in again."),
        "retry": ("repairs", "Take a failed, rejected or replaced file in again."),
        "forget": ("forget", "Erase a partner for good."),
    },
    "Operate": {
        "mappings": ("mappings", "Export or import mappings as YAML."),
        "maintain": ("maintain", "Compact tables, and clear what is no longer needed."),
        "verify": ("verify", "Check ledger, archive and tables against each other."),
        "move": ("move", "Take the home and its history to other storage."),
        "doctor": ("doctor", "Try each configured connection and permission."),
    },
    "Use the tables": {
        "tables": ("tables", "List the tables."),
        "schema": ("tables", "Show a table's columns, Avro schema or history."),
        "changes": ("changes", "Read a table's changes since a consumer's last read."),
        "consumers": ("changes", "List the consumers of change streams."),
        "processors": ("processors", "List the processors and their properties."),
        "enrich": ("processors", "Fill the columns that enrichers add."),
        "query": ("query", "Run SQL over the tables."),
    },
}
COMMANDS = {
    name: plugins.Command(name, f"event_pipeline.cli.{module}", summary, heading)
    for heading, commands in _OWN.items()
    for name, (module, summary) in commands.items()
} | {command.name: command for integration in plugins.every() for command in integration.commands}
_WANTS_JSON = "event_pipeline.wants_json"
_OBJECTS_BETWEEN_COLLECTIONS = 100_000


class _Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # Imports make many objects that live to the end, and looking for garbage among them slows a short command.
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
        process_is_ours.set()
        atexit.register(gc.freeze)
        # Threads that copy, hash and encode need the interpreter only for moments, and must not wait long for it.
        sys.setswitchinterval(0.0005)
        # Huge pages add 60 MiB to what Arrow's allocator holds, and save no time.
        os.environ.setdefault("MIMALLOC_ALLOW_THP", "0")
        return super().__call__(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        return getattr(import_for_good(COMMANDS[cmd_name].module), cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for command in COMMANDS.values():
            sections.setdefault(command.heading, []).append((command.name, command.summary))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Known before parsing, so that a mistake in the other arguments is also answered in JSON.
        ctx.meta[_WANTS_JSON] = "--json" in args
        with reported(ctx.meta[_WANTS_JSON]):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with reported(ctx.meta[_WANTS_JSON]):
            return super().invoke(ctx)


@click.group("event-pipeline", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="event-pipeline")
def main() -> None:
    """Land partners' files in one Iceberg table, whatever their headers.

    Settings and state live in the home: the folder that EVENT_PIPELINE_HOME names, or else the current one.
    """
