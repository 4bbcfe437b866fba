"""Runs the released code, taken from git, on a test's home."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

RELEASE = "118458a"

_PRELUDE = """
import sys
from pathlib import Path
from event_pipeline_tests.homes import *
home = Home.__new__(Home)
home.path, home.drop = Path(sys.argv[1]), Path(sys.argv[2])
home.pipeline = Pipeline(load_settings(home.path))
"""


@cache
def _checkout():
    folder = tempfile.TemporaryDirectory()
    packed = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[1], capture_output=True, check=True)
    with tarfile.open(fileobj=io.BytesIO(packed.stdout)) as source:
        source.extractall(folder.name, filter="data")
    return folder


def written_by_release(home, script):
    """Start the home's state afresh, run the script with that release's own `home`, and open the result."""
    home.pipeline.ledger.engine.dispose()
    shutil.rmtree(home.pipeline.settings.state)
    source = _checkout().name
    done = subprocess.run(
        [sys.executable, "-c", _PRELUDE + script, home.path, home.drop],
        cwd=source,
        env=os.environ | {"PYTHONPATH": source},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    home.configure()
