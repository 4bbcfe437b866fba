"""Spark 3.5 on a home's own SQLite catalog. `make test-spark` installs Spark and names its Python."""

import json
import os
import subprocess
from functools import partial
from pathlib import Path

import pytest

PYTHON = os.environ.get("EVENT_PIPELINE_TEST_SPARK")
collect_ignore_glob = [] if PYTHON else ["test_*.py"]


class SparkError(Exception):
    pass


@pytest.fixture(scope="session")
def running_spark(tmp_path_factory):
    folder = tmp_path_factory.mktemp("spark")
    local = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "localhost", "PYSPARK_PYTHON": PYTHON}
    command = [PYTHON, Path(__file__).with_name("session.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=os.environ | local, **pipes) as process:

        def run(state, statement):
            print(json.dumps([str(state), statement]), file=process.stdin, flush=True)
            answer = json.loads(process.stdout.readline())
            if "error" in answer:
                raise SparkError(answer["error"])
            return answer["rows"]

        yield run


@pytest.fixture
def spark(running_spark, home):
    return partial(running_spark, home.pipeline.settings.state)
