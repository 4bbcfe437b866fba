"""The user's dbt project: how dbt is run on it, and what is kept of it in the home."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import lru_cache
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import yaml

from event_pipeline.errors import PipelineError, install_step
from event_pipeline.integrations.dbt.manifest import Manifest
from event_pipeline.integrations.dbt.settings import DbtSettings
from event_pipeline.settings import SETTINGS_FILE, Settings

# Not a var, since dbt parses the whole project again whenever one of those changes.
REGION_VARIABLE = "EVENT_PIPELINE_REGION"
SCHEMA = "dbt"
NO_DOWNLOADS: dict[str, Any] = {"autoinstall_known_extensions": False}

_PROFILE = "event_pipeline"
_PLUGIN = "event_pipeline.integrations.dbt.duckdb_plugin"
_FOLDERS = {
    "model-paths": "models",
    "macro-paths": "macros",
    "seed-paths": "seeds",
    "snapshot-paths": "snapshots",
    "test-paths": "tests",
    "analysis-paths": "analyses",
    "function-paths": "functions",
    "docs-paths": "docs",
    "packages-install-path": "dbt_packages",
}
_LONGEST_FAULT = 1500
# By fingerprint and home. Reports ask for the manifest too.
_PEEKED: dict[tuple[str, Path], Manifest] = {}


class Project:
    def __init__(self, settings: Settings) -> None:
        if not (options := settings.section(DbtSettings)):
            raise PipelineError(f"There is no dbt project. Add `dbt: {{project: FOLDER}}` to {SETTINGS_FILE}.")
        self.settings, self.options = settings, options
        self.folder = settings.home / self.options.project.expanduser()
        self.state = settings.state / "dbt"
        self.database = self.state / "event_pipeline_dbt.duckdb"
        self.regions = settings.regions

    def folders(self, kind: str) -> list[Path]:
        path = self.folder / "dbt_project.yml"
        try:
            written = yaml.safe_load(path.read_bytes())
        except OSError as error:
            raise PipelineError(f"{path}: {error.strerror}. Check dbt.project in the settings.") from None
        except yaml.YAMLError as error:
            raise PipelineError(f"{path}: this is not valid YAML: {error}") from None
        named = (written.get(kind) if isinstance(written, dict) else None) or _FOLDERS[kind]
        return [self.folder / str(each) for each in (named if isinstance(named, list) else [named])]

    def last_manifest(self) -> Manifest | None:
        """As of the last parse that succeeded."""
        path = self.state / "manifest.json"
        return _manifest(path, path.stat().st_mtime_ns, bool(self.options.profile)) if path.exists() else None

    def parse(self, retry: bool = True) -> Manifest:
        """Runs dbt only if the project has changed or, with `retry`, did not parse last time."""
        fingerprint, known = self._fingerprint(), self.recall("parsed")
        if known.get("fingerprint") != fingerprint or (retry and known["fault"]):
            fault = self.run(["parse"], "parsing")
            if not fault:
                (self.state / "parsing" / "manifest.json").replace(self.state / "manifest.json")
            known = {"fingerprint": fingerprint, "fault": fault}
            self.keep("parsed", known)
        if known["fault"] or not (manifest := self.last_manifest()):
            raise PipelineError(
                f"dbt cannot parse {self.folder}. Mend it and run `event-pipeline dbt build`.\n{known['fault']}"
            )
        return manifest

    def peek(self) -> tuple[Manifest | None, str]:
        """The latest manifest that parses, and the fault if the project does not. Nothing in the home is written."""
        try:
            fingerprint = self._fingerprint()
            if self.recall("parsed").get("fingerprint") == fingerprint:
                return self.parse(retry=False), ""
            if (fingerprint, self.state) not in _PEEKED:
                _PEEKED[fingerprint, self.state] = self._parse_elsewhere()
            return _PEEKED[fingerprint, self.state], ""
        except PipelineError as error:
            return self.last_manifest(), str(error)

    def _parse_elsewhere(self) -> Manifest:
        with TemporaryDirectory() as folder:
            elsewhere = Project(self.settings)
            elsewhere.state = Path(folder)
            return elsewhere.parse()

    def results(self, command: Sequence[str], artifact: str, region: str | None = None) -> list[dict[str, Any]]:
        """What the command did to each node. It raises only if dbt did not get that far."""
        path = self.state / "target" / artifact
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        if (parsed := self.state / "parsing" / "partial_parse.msgpack").exists():
            shutil.copy(parsed, path.parent)
        fault = self.run(command, "target", region)
        results = json.loads(path.read_bytes())["results"] if path.exists() else []
        if fault and not any(each["status"] in ("error", "fail", "runtime error") for each in results):
            raise PipelineError(f"dbt could not run {self.folder}. Its log is in {self.state / 'logs'}.\n{fault}")
        return results

    def run(self, command: Sequence[str], output: str, region: str | None = None) -> str:
        """The end of dbt's errors, or nothing if it succeeded."""
        arguments = [
            *(sys.executable, "-P", "-c", "from dbt.cli.main import cli; cli()", *command),
            *("--no-send-anonymous-usage-stats", "--no-use-colors", "--quiet", "--write-json"),
            *("--project-dir", str(self.folder), "--vars", self._vars(), *self._profile_flags()),
            *("--target-path", str(self.state / output), "--log-path", str(self.state / "logs")),
        ]
        environment = os.environ | {"DO_NOT_TRACK": "1", "PYTHONUTF8": "1", REGION_VARIABLE: region or ""}
        done = subprocess.run(
            arguments, cwd=self.folder, env=environment, capture_output=True, encoding="utf-8", errors="replace"
        )
        if not done.returncode:
            return ""
        return (done.stdout.strip() or done.stderr.strip())[-_LONGEST_FAULT:] or f"dbt ended with {done.returncode}."

    def recall(self, name: str) -> dict[str, Any]:
        path = self.state / f"{name}.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def keep(self, name: str, value: dict[str, Any]) -> None:
        self._write(f"{name}.json", json.dumps(value))

    def _write(self, name: str, text: str) -> None:
        self.state.mkdir(parents=True, exist_ok=True)
        draft = self.state / f"{name}.{uuid4().hex}"
        draft.write_text(text, encoding="utf-8")
        draft.replace(self.state / name)

    def _vars(self) -> str:
        return yaml.safe_dump(({"regions": self.regions} if self.regions else {}) | self.options.vars)

    def _profile_flags(self) -> list[str]:
        if self.options.profile:
            flags = ["--profile", self.options.profile]
            flags += ["--target", self.options.target] if self.options.target else []
            folder = self.options.profiles_dir
            return flags + (["--profiles-dir", str(self.settings.home / folder.expanduser())] if folder else [])
        output = {
            "type": "duckdb",
            "path": literal(str(self.database)),
            "schema": SCHEMA,
            "keep_open": True,
            "config_options": NO_DOWNLOADS,
            "plugins": [{"module": _PLUGIN, "config": {"home": literal(str(self.settings.home))}}],
        }
        self._write("profiles.yml", yaml.safe_dump({_PROFILE: {"target": "local", "outputs": {"local": output}}}))
        return ["--profile", _PROFILE, "--target", "local", "--profiles-dir", str(self.state)]

    def _fingerprint(self) -> str:
        try:
            facts: list[object] = [version("dbt-core"), self.folder, self.options.model_dump_json(), self.regions]
        except PackageNotFoundError:
            raise PipelineError(f"dbt is not installed. {install_step('dbt')}") from None
        paths = [path for kind in _FOLDERS for folder in self.folders(kind) for path in folder.rglob("*")]
        paths += [*self.folder.glob("*.yml"), self.folder / ".dbtignore"]
        if self.options.profile:
            paths += [self.settings.home / (self.options.profiles_dir or Path("~/.dbt")).expanduser() / "profiles.yml"]
        facts += [(path, (stat := path.stat()).st_size, stat.st_mtime_ns) for path in sorted(paths) if path.is_file()]
        return hashlib.sha256(repr(facts).encode()).hexdigest()


def literal(text: str) -> str:
    """Jinja that renders as this text. dbt renders every string of its YAML files."""
    return text.replace("{", "{{ '{' }}")


@lru_cache(maxsize=2)
def _manifest(path: Path, modified: int, has_own_profile: bool) -> Manifest:
    return Manifest(json.loads(path.read_bytes()), has_own_profile)
