"""Turns the failures that users can act on into a short message and an exit code."""

import errno
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import click

from event_pipeline.cli.text import printable, wrapped
from event_pipeline.core.failures import bugs
from event_pipeline.errors import PipelineError

FAILED = 1
INTERRUPTED = 130
PIPE_CLOSED = 141

_DISK_FULL = "The disk is full. Free some space, then run the command again."
# Their errors are about a service or its settings, and say so in their first line.
_SERVICES = {"sqlalchemy": "The ledger or catalog database", "botocore": "AWS", "pyiceberg": "The Iceberg catalog"}


@contextmanager
def reported(as_json: bool) -> Iterator[None]:
    """A bug that one file provoked is raised once the command has dealt with the others and printed its result."""
    met = bugs.Bugs()
    try:
        with bugs.collected_in(met), _explained(as_json):
            yield
    except click.exceptions.Exit:
        if not (bug := met.first):
            raise
        met.first = None
        raise bug from bug.__cause__
    finally:
        met.defer()


@contextmanager
def _explained(as_json: bool) -> Iterator[None]:
    """Any other failure is a bug, and keeps its traceback."""
    try:
        yield
    except click.exceptions.Exit:
        raise
    except click.ClickException as error:
        if as_json:
            _print_json(error.format_message())
        raise
    except (Exception, KeyboardInterrupt) as error:
        explained = _explain(error)
        if as_json:
            _print_json(explained[0] if explained else f"{type(error).__name__}: {error}")
        if explained is None:
            raise
        message, code = explained
        _drop_unwritable_output()
        _tell(f"Error: {message}" if code == FAILED else message)
        raise click.exceptions.Exit(code) from None


def _explain(error: BaseException) -> tuple[str, int] | None:
    causes = list(_causes(error))
    if any(isinstance(cause, KeyboardInterrupt | click.Abort) for cause in causes):
        return "Interrupted. Nothing is left half loaded; `event-pipeline files` shows what is unfinished.", INTERRUPTED
    if isinstance(error, PipelineError):
        return str(error), FAILED
    if isinstance(error, BrokenPipeError):
        return "The output was closed before all of it was written.", PIPE_CLOSED
    if any(isinstance(cause, OSError) and cause.errno in (errno.ENOSPC, errno.EDQUOT) for cause in causes):
        return _DISK_FULL, FAILED
    if isinstance(error, OSError):
        return f"{f'{error.filename}: ' if error.filename else ''}{str(error.strerror or error).rstrip('.')}.", FAILED
    if service := _SERVICES.get(type(error).__module__.partition(".")[0]):
        # SQLAlchemy's own text goes on to the statement and its values.
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        return f"{service} failed: {cause.rstrip('.')}.", FAILED
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _tell(message: str) -> None:
    """A log keeps each line whole."""
    width = shutil.get_terminal_size().columns
    with suppress(OSError):
        for line in message.split("\n"):
            click.echo("\n".join(wrapped(line, width)) if sys.stderr.isatty() else printable(line), err=True)


def _print_json(message: str) -> None:
    with suppress(OSError):
        click.echo(json.dumps({"error": message}))


def _drop_unwritable_output() -> None:
    """Python would try to write it again on exit, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
