"""What Dagster may be told. Its UI has no login, so it gets no cell unless `dagster.show_values` is set."""

import hashlib
import inspect
import os
import re
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, cached_property, wraps
from typing import Any, TypeVar, cast

import dagster as dg
import sqlalchemy as sa

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.core.views.tables import table_names
from event_pipeline.defs.internals import PlainFailure
from event_pipeline.defs.markdown import one_line
from event_pipeline.defs.names import Names
from event_pipeline.errors import Locked, PipelineError
from event_pipeline.plans.plan import Plan
from event_pipeline.privacy.cells import looks_like_data
from event_pipeline.privacy.messages import GAP, own_words
from event_pipeline.privacy.names import HiddenNames, hidden_in
from event_pipeline.privacy.unsure_headers import doubted_layouts
from event_pipeline.schema.types import Column
from event_pipeline.settings import Settings

ERRORS_FOLDER = "errors"  # in the state folder
_LONGEST_MESSAGE = 2000
_MAX_CAUSES = 5
_COMMENT = re.compile(r" COMMENT (?:= )?'(?:[^'\\]|\\.|'')*'")

Step = TypeVar("Step", bound=Callable[..., Any])


class Screen:
    """For one step or tick: it reads each table's state once."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.settings, self._pipeline = pipeline.settings, pipeline
        self.shows_values = pipeline.settings.dagster.show_values
        self._state = cache(pipeline.table_state)
        self._columns = cache(self._open_columns)

    def message(self, text: object, names: Iterable[str] = (), tables: Iterable[str] = ()) -> str:
        """For any text that is not made of counts and names alone. `names` are known to hold no cell.

        The names of columns stay too, for `tables` and for those that the text names.
        """
        said = str(text)
        if self.shows_values:
            return said
        about = [table for table in self._tables if table in said] + list(tables)
        columns = [name for table in about for name in self._columns(table)]
        return own_words(said, [*names, *self._known_names, *columns])

    def names(self, plan: Plan) -> HiddenNames:
        return (
            HiddenNames() if self.shows_values else hidden_in(plan, list(map(self._state, plan.tables)), self._doubted)
        )

    def table_names(self, table: str) -> HiddenNames:
        return HiddenNames() if self.shows_values else HiddenNames(self._state(table), doubted=self._doubted)

    def ddl(self, statements: Sequence[str], hidden: HiddenNames) -> list[str]:
        """Without comments, which a model may have written from cells."""
        return [each if self.shows_values else hidden.within(_COMMENT.sub("", each)) for each in statements]

    def columns(self, table: str, columns: Sequence[Column]) -> list[Column]:
        """Described by the intent or by their processor, and never by a model. Rules are left out."""
        if self.shows_values:
            return list(columns)
        hidden, meant = self.table_names(table), self._state(table).intent_fields
        docs = {name: field.meaning for name, field in meant.items()}
        return [hidden.column(c).replace(doc=c.doc if c.processor else docs.get(c.name, "")) for c in columns]

    def table_doc(self, table: str, doc: str) -> str:
        intent = self._state(table).intent
        return doc if self.shows_values else intent.purpose if intent else ""

    def failure(self, error: Exception, names: Iterable[str] = ()) -> "Screened":
        """The error with its traceback. If anything is left out, the whole of it goes to a file in the home."""
        if isinstance(error, Locked):
            return Screened(one_line(error, _LONGEST_MESSAGE), error)
        said, notes = self._describe(error, names), list(map(self.message, getattr(error, "__notes__", ())))
        if GAP in "".join([said, *notes]) and not self.shows_values:
            said += self._keep(error)
        failure = Screened(said, error)
        for note in notes:
            failure.add_note(note)
        link: BaseException = failure.with_traceback(error.__traceback__)
        for cause in _causes(error):
            link.__cause__ = Exception(self._describe(cause)).with_traceback(cause.__traceback__)
            link = link.__cause__
        return failure

    def _describe(self, error: BaseException, names: Iterable[str] = ()) -> str:
        number = error.errno if isinstance(error, OSError) else None
        said = self.message(error, [*names, os.strerror(number)] if isinstance(number, int) else names)
        kind = "" if isinstance(error, PipelineError) else f"{type(error).__name__}: "
        return one_line(kind + said, _LONGEST_MESSAGE)

    def _keep(self, error: Exception) -> str:
        whole = "".join(traceback.format_exception(error))
        content = f"{whole}\n".encode(errors="backslashreplace")
        # Named by its content, so that a step that keeps failing adds nothing.
        path = self.settings.state / ERRORS_FOLDER / f"{hashlib.sha256(content).hexdigest()[:12]}.txt"
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.write_bytes(content)
        except OSError:
            return " (What may quote cells is left out.)"
        return f" (What may quote cells is left out. All of it is in {path})"

    @cached_property
    def _known_names(self) -> set[str]:
        """What the user wrote in the settings, and the tables."""
        names = set(_texts(self.settings.model_dump(mode="json", exclude_unset=True)))
        names |= {str(self.settings.home / name) for name in names}
        return names | self._tables

    @cached_property
    def _tables(self) -> set[str]:
        # The ledger may be what has failed.
        with suppress(PipelineError, OSError, sa.exc.SQLAlchemyError):
            return set(table_names(self._pipeline.ledger))
        return set()

    @cached_property
    def _doubted(self) -> frozenset[str]:
        with self._pipeline.ledger.read() as db:
            return doubted_layouts(db)

    def _open_columns(self, table: str) -> set[str]:
        """Those that are not hidden, with their headers and the names that another engine has given them."""
        names: set[str] = set()
        # Whatever has failed may fail again here, and must not take the place of the error that is being told.
        with suppress(Exception):
            state, hidden = self._state(table), self.table_names(table)
            entries = [entry for stored in state.mappings for entry in stored.mapping.entries if entry.column]
            known = {*state.types, *(header for entry in entries for header in entry.headers)}
            names = {name for name in known if not hidden.hides(name)}
            live = self._pipeline.lake.open(table)
            found = [field.name for field in live.schema.fields] if live else ()
            names |= {name for name in found if not (hidden.hides(name) or looks_like_data(name))}
        return names


class Screened(dg.Failure):
    """What Dagster stores in place of an error."""

    def __init__(self, description: str, original: Exception) -> None:
        super().__init__(description)
        self.original = original


@contextmanager
def screening(pipeline: Pipeline, sparing: tuple[type[Exception], ...] = ()) -> Iterator[None]:
    try:
        yield
    except sparing:
        raise
    except Exception as error:
        failure = error if isinstance(error, Screened | PlainFailure) else Screen(pipeline).failure(error)
        # This suppresses the context, so that Dagster does not store the original.
        raise failure from failure.__cause__


def screened(names: Names) -> Callable[[Step], Step]:
    """For each op, asset and check. Its `pipeline` is the home's resource, and whatever it raises passes the screen."""

    def decorate(step: Step) -> Step:
        @wraps(step)
        def call(*args: Any, **resources: Any) -> Any:
            with screening(pipeline := resources.pop(names.resource)):
                return step(*args, pipeline=pipeline, **resources)

        @wraps(step)
        def generate(*args: Any, **resources: Any) -> Iterator[Any]:
            with screening(pipeline := resources.pop(names.resource)):
                yield from step(*args, pipeline=pipeline, **resources)

        # Dagster takes a resource's key from the name of the parameter, and each home has a key of its own.
        wrapper: Any = generate if inspect.isgeneratorfunction(step) else call
        signature = inspect.signature(step)
        parameters = dict(signature.parameters)
        parameters["pipeline"] = parameters["pipeline"].replace(name=names.resource)
        wrapper.__signature__ = signature.replace(parameters=list(parameters.values()))
        wrapper.__annotations__ = step.__annotations__ | {names.resource: parameters["pipeline"].annotation}
        return cast(Step, wrapper)

    return decorate


@contextmanager
def unscreened() -> Iterator[None]:
    """Round a run in this process, whose caller may see the error itself."""
    try:
        yield
    except Screened as failure:
        original = failure.original
    else:
        return
    raise original from original.__cause__


def erase_kept_errors(settings: Settings) -> None:
    """Nothing says whose cells an error quotes, so all go."""
    for path in (settings.state / ERRORS_FOLDER).glob("*.txt"):
        path.unlink(missing_ok=True)


def _causes(error: BaseException) -> Iterator[BaseException]:
    for _ in range(_MAX_CAUSES):
        if not (cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__)):
            return
        yield (error := cause)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif isinstance(value, str):
        yield value
