"""The user's own definitions, from the Python files that the settings list."""

import sys
import traceback
import warnings
from importlib import util
from pathlib import Path

import dagster as dg

from event_pipeline.defs.notices import notice
from event_pipeline.plans.mapping import digest
from event_pipeline.settings import Settings


def user_definitions(settings: Settings) -> dg.Definitions:
    parts = (_of_file(settings.home / path.expanduser()) for path in dict.fromkeys(settings.dagster.definitions))
    return dg.Definitions.merge(*parts)


def _of_file(path: Path) -> dg.Definitions:
    """Its `defs`, or else all that it defines. A broken file does not keep the partners' files from loading."""
    name = f"definitions_{digest([str(path)], 6)}"
    try:
        # Under a name of its own, so that it hides no installed module.
        spec = util.spec_from_file_location(name, path)
        module = sys.modules[name] = util.module_from_spec(spec) if spec else type(sys)(name)
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
        if isinstance(found := getattr(module, "defs", None), dg.Definitions):
            return found
        with warnings.catch_warnings(action="ignore", category=dg.PreviewWarning):
            return dg.load_definitions_from_module(module)
    except Exception as error:  # the user's code
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        place = f"{path}, line {lines[-1]}" if lines else path
        fault = f"{place}: {type(error).__name__}: {error}. Mend the file, or dagster.definitions in the settings."
        return dg.Definitions(assets=[notice(dg.AssetKey(f"{name}_is_broken"), "default", fault)])
