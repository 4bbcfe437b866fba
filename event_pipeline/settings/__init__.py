"""The home folder and its optional event_pipeline.yaml."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import yaml
from pydantic import AfterValidator, BaseModel, Field, ValidationError, model_validator

from event_pipeline import plugins
from event_pipeline.errors import PipelineError, few_of
from event_pipeline.frozen import Frozen
from event_pipeline.lock_waits.patience import USUAL_SECONDS
from event_pipeline.matching.defaults import DEFAULT_MODEL
from event_pipeline.schema.formats import FileFormat, Limits
from event_pipeline.schema.names import check_table_name
from event_pipeline.settings.dagster import DagsterSettings
from event_pipeline.settings.drive import DriveSettings
from event_pipeline.settings.llm import LlmSettings
from event_pipeline.settings.maintenance import Arrangement, MaintenanceSettings
from event_pipeline.settings.pgp import KeyPaths, KeyTexts, PgpSettings
from event_pipeline.settings.processors import ProcessorSettings
from event_pipeline.settings.review import ReviewSettings
from event_pipeline.settings.sftp import SftpSettings
from event_pipeline.settings.sharepoint import SharePointSettings
from event_pipeline.settings.sources import SourceSettings, check_together

HOME_VARIABLE = "EVENT_PIPELINE_HOME"
SETTINGS_FILE = "event_pipeline.yaml"
STATE_FOLDER = ".event_pipeline"
# For what reads a change stream under a name that the settings give it.
CONSUMER_NAME = r"^[a-z][a-z0-9_]{0,59}$"

Section = TypeVar("Section", bound=BaseModel)


def _table_name(name: str) -> str:
    try:
        return check_table_name(name)
    except PipelineError as error:
        raise ValueError(str(error)) from None


TableName = Annotated[str, AfterValidator(_table_name)]


class FeedSettings(Frozen):
    name: str = Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")
    sources: tuple[SourceSettings, ...] = ()
    table: TableName | None = None
    format: str | None = None


class PartnerSettings(Frozen):
    format: str | None = None
    # Public PGP keys. With any, the partner must sign every file.
    signing_key: KeyTexts = ()
    signing_key_path: KeyPaths = ()


class TableSettings(Arrangement):
    mode: Literal["auto", "append", "snapshot", "by_name", "upsert"] = "auto"
    key: tuple[str, ...] = ()
    key_scope: Literal["partner", "table"] = "partner"
    check_volume: bool = True
    approvers: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _key_goes_with_upsert(self) -> Self:
        if (self.mode == "upsert") != bool(self.key):
            raise ValueError("`mode: upsert` and `key` go together")
        return self


class MatchingSettings(Frozen):
    belongs_share: float = Field(0.6, gt=0, le=1)
    embedding_model: str | None = DEFAULT_MODEL


class QuarantineSettings(Frozen):
    max_share: float = Field(0.05, ge=0, le=1)

    def is_exceeded(self, bad: int, read: int) -> bool:
        return bad > 1 and bad > self.max_share * read


class BatchSettings(Frozen):
    max_files: int = Field(2000, gt=0)
    max_bytes: int = Field(4 * 2**30, gt=0)


class SensorSettings(Frozen):
    interval_seconds: int = Field(10, gt=0)
    quiet_seconds: float = Field(5, ge=0)  # a local file that changed more recently may be half written


class StorageSettings(Frozen):
    ledger: str | None = None
    archive: str | None = Field(None, pattern=r"^s3://[^/]+(/.*)?$")
    archive_cache_bytes: int = Field(4 * 2**30, ge=0)
    catalog: dict[str, str] = Field(default_factory=dict)
    lock_wait_seconds: float = Field(USUAL_SECONDS, gt=0)


class Settings(Frozen):
    home: Path
    feeds: tuple[FeedSettings, ...] = Field(
        (FeedSettings(name="inbox", sources=(SourceSettings(uri="inbox"),)),), min_length=1
    )
    formats: dict[str, FileFormat] = Field(default_factory=dict)
    partners: dict[str, PartnerSettings] = Field(default_factory=dict)
    tables: dict[TableName, TableSettings] = Field(default_factory=dict)
    matching: MatchingSettings = MatchingSettings()
    quarantine: QuarantineSettings = QuarantineSettings()
    batches: BatchSettings = BatchSettings()
    sensors: SensorSettings = SensorSettings()
    review: ReviewSettings = ReviewSettings()
    dagster: DagsterSettings = DagsterSettings()
    maintenance: MaintenanceSettings = MaintenanceSettings()
    limits: Limits = Limits()
    storage: StorageSettings = StorageSettings()
    drive: DriveSettings | None = None
    sharepoint: SharePointSettings | None = None
    sftp: SftpSettings | None = None
    pgp: PgpSettings | None = None
    llm: LlmSettings | None = None
    processors: dict[str, ProcessorSettings] = Field(default_factory=dict)
    sections: dict[str, Any] = Field(default_factory=dict)  # the integrations' own, by name

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        names = [feed.name for feed in self.feeds]
        if repeated := {name for name in names if names.count(name) > 1}:
            raise ValueError(f'two feeds are named "{min(repeated)}"')
        named = [feed.format for feed in self.feeds] + [partner.format for partner in self.partners.values()]
        if unknown := {name for name in named if name and name not in self.formats}:
            raise ValueError(f'the format "{min(unknown)}" is not defined under `formats`')
        check_together([(feed.table, feed.sources) for feed in self.feeds])
        schemes = {
            source.uri.partition("://")[0] for feed in self.feeds for source in feed.sources if "://" in source.uri
        }
        for scheme, section in (("gdrive", "drive"), ("sharepoint", "sharepoint"), ("sftp", "sftp")):
            if scheme in schemes and not getattr(self, section):
                raise ValueError(f"a {scheme}:// source needs a `{section}` section")
        for integration in plugins.every():
            integration.check_settings(self)
        return self

    @property
    def definition_files(self) -> list[Path]:
        return list(dict.fromkeys(self.home / path.expanduser() for path in self.dagster.definitions))

    @property
    def state(self) -> Path:
        return self.home / STATE_FOLDER

    def feed(self, name: str) -> FeedSettings:
        for feed in self.feeds:
            if feed.name == name:
                return feed
        known = few_of((feed.name for feed in self.feeds), name)
        raise PipelineError(f'There is no feed "{name}". The feeds are: {known}.')

    def section(self, model: type[Section]) -> Section | None:
        """An integration's section, if it is written."""
        return next((each for each in self.sections.values() if isinstance(each, model)), None)

    def table(self, name: str) -> TableSettings:
        given = self.tables.get(name) or TableSettings()
        defaults = {key: value for each in plugins.every() for key, value in each.table_defaults(self, name).items()}
        return given.replace(**{key: value for key, value in defaults.items() if key not in given.model_fields_set})

    @property
    def regions(self) -> list[str]:
        return [region for each in plugins.in_use(self) for region in each.regions(self)]

    def file_format(self, feed: str, partner: str) -> FileFormat:
        """The partner's named format, else the feed's."""
        names = [self.partners[partner].format] if partner in self.partners else []
        names += [other.format for other in self.feeds if other.name == feed]
        return next((self.formats[name] for name in names if name), FileFormat())


def find_home() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or ".").expanduser().resolve()


def load_settings(home: Path | None = None) -> Settings:
    home = (home or find_home()).resolve()
    if home.is_file():
        raise PipelineError(f"{home} is a file, and a home is a folder. Correct the path, or {HOME_VARIABLE}.")
    path = home / SETTINGS_FILE
    try:
        written = yaml.safe_load(path.read_bytes()) if path.exists() else None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        raise PipelineError(f"{path}{place}: this is not valid YAML: {getattr(error, 'problem', error)}.") from None
    if not isinstance(written, dict | None):
        raise PipelineError(f"{path}: expected sections such as `feeds:`. `event-pipeline init` writes an example.")
    sections = {name: value for name, value in _with_variables(written or {}, path).items() if value is not None}
    if "home" in sections:
        raise PipelineError(f"{path}: home: there is no such setting. Set {HOME_VARIABLE} instead.")
    if "sections" in sections:
        raise PipelineError(f"{path}: sections: there is no such setting.")
    return _validated(sections, home, path)


def _validated(written: dict[str, Any], home: Path, path: Path) -> Settings:
    """An integration's model is imported only if its section is written."""
    sections, problems = {}, []
    for integration in plugins.every():
        if (name := integration.section) and name in written and (model := integration.section_model()):
            try:
                sections[name] = model.model_validate(written.pop(name))
            except ValidationError as error:
                problems += [{**problem, "loc": (name, *problem["loc"])} for problem in error.errors()]
    try:
        settings = Settings.model_validate({**written, "home": home, "sections": sections})
    except ValidationError as error:
        # A check across sections would take a faulty one for missing.
        problems[:0] = [{**problem} for problem in error.errors() if problem["loc"] or not problems]
    if not problems:
        return settings
    # An item's fault is reported again for the list that holds it.
    problems = [problem for problem in problems if problem["type"] != "too_short"] or problems
    raise PipelineError("\n".join(f"{path}: {_explain(problem)}" for problem in problems))


def _explain(problem: Any) -> str:
    """Pydantic's own text would show the value, which may be a secret."""
    cause = "there is no such setting" if problem["type"] == "extra_forbidden" else problem["msg"]
    place = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    return f"{place + ': ' if place else ''}{cause.removeprefix('Value error, ').rstrip('.')}."


def _with_variables(value: Any, path: Path) -> Any:
    """Fill in each ${NAME}, so that secrets stay out of the file."""

    def variable(found: re.Match[str]) -> str:
        if found[1] not in os.environ:
            raise PipelineError(f"{path}: the environment variable {found[1]} is not set.")
        return os.environ[found[1]]

    if isinstance(value, dict):
        return {key: _with_variables(item, path) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_variables(item, path) for item in value]
    return re.sub(r"\$\{(\w+)\}", variable, value) if isinstance(value, str) else value
