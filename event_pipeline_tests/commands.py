import json

import pytest
from click.testing import CliRunner

from event_pipeline.cli.main import main
from event_pipeline.core.run import run_batch
from event_pipeline.defs import in_process


class Cli:
    """Calls commands in this process, 80 columns wide. A failure with a traceback fails the test."""

    def __call__(self, *words, code=0):
        result = CliRunner().invoke(main, list(map(str, words)), env={"COLUMNS": "80"}, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, *words, code=0):
        return json.loads(self(*words, "--json", code=code).stdout)


@pytest.fixture
def real_cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Cli()


@pytest.fixture
def cli(real_cli, home, monkeypatch):
    """Its batches skip Dagster, which is quicker."""
    monkeypatch.setattr(in_process, "run_batch", run_batch)
    return real_cli
