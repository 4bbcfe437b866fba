"""The user's own definitions, from the Python files that the settings list."""

import sys
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import util
from pathlib import Path

import dagster as dg

from event_pipeline.defs.notices import notice
from event_pipeline.plans.mapping import digest
from event_pipeline.settings import Settings

# Makes the whole project, given the user's part of it.
Project = Callable[[dg.Definitions], dg.Definitions]


@dataclass
class UserFiles:
    sound: dict[Path, dg.Definitions] = field(default_factory=dict)
    faults: dict[Path, str] = field(default_factory=dict)

    def definitions(self) -> dg.Definitions:
        notices = [notice(dg.AssetKey(notice_name(path)), "default", fault) for path, fault in self.faults.items()]
        return dg.Definitions.merge(*self.sound.values(), dg.Definitions(assets=notices))


def notice_name(path: Path) -> str:
    return f"{_module_name(path)}_is_broken"


def user_files(settings: Settings, project: Project) -> UserFiles:
    """A file that cannot be imported, or that Dagster refuses, is left out, so that the partners' files still load."""
    found, imported = UserFiles(), {}
    for path in settings.definition_files:
        try:
            imported[path] = _of_file(path)
        except (Exception, SystemExit) as error:  # the user's code
            found.faults[path] = _fault(path, error)
    if not imported or not _refusal(project, *imported.values()):
        found.sound = imported
        return found
    # If this fails, no file is to blame.
    dg.Definitions.validate_loadable(project(dg.Definitions()))
    # One file may need another that is listed after it, so go round until no more are accepted.
    while True:
        refused = {}
        for path, part in imported.items():
            if refusal := _refusal(project, *found.sound.values(), part):
                refused[path] = _fault(path, refusal)
            else:
                found.sound[path] = part
        if len(refused) == len(imported):
            found.faults |= refused
            return found
        imported = {path: imported[path] for path in refused}


def _refusal(project: Project, *parts: dg.Definitions) -> Exception | None:
    try:
        dg.Definitions.validate_loadable(project(dg.Definitions.merge(*parts)))
    except Exception as error:  # Dagster has no one class for these
        return error
    return None


def _of_file(path: Path) -> dg.Definitions:
    """Its `defs`, or else all that it defines."""
    # Under a name of its own, and with its folder last on the path, so that it hides no installed module.
    name = _module_name(path)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    spec = util.spec_from_file_location(name, path)
    module = sys.modules[name] = util.module_from_spec(spec) if spec else type(sys)(name)
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    if isinstance(found := getattr(module, "defs", None), dg.Definitions):
        return found
    with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
        return dg.load_definitions_from_module(module)


def _module_name(path: Path) -> str:
    return f"definitions_{digest([str(path)], 6)}"


def _fault(path: Path, error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    place = f"{path}, line {lines[-1]}" if lines else path
    cause = f"{type(error).__name__}: {str(error).strip().rstrip('.')}"
    return f"{place}: {cause}. Mend the file, or dagster.definitions in the settings."
