"""An ingest through `run_batch`, in a process of its own."""

import subprocess
import sys
from contextlib import contextmanager

_INGEST = """
import sys, time
from event_pipeline.defs.in_process import run_batch
from event_pipeline.settings import load_settings
from event_pipeline.core.ingest import ingest
from event_pipeline.core.intake.discovery import offers_at
from event_pipeline.core.pipeline import Pipeline

def progress(what, done, total):
    if what == sys.argv[2]:
        print("paused", flush=True)
        time.sleep(300)

pipeline = Pipeline(load_settings(), progress=progress)
try:
    ingest(pipeline, offers_at(pipeline, [sys.argv[1]], "acme", "shop.sales"), run=run_batch)
except KeyboardInterrupt:
    sys.exit(130)
"""


def start_ingest(path, pause_at=""):
    command = [sys.executable, "-c", _INGEST, str(path), pause_at]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


@contextmanager
def paused_ingest(path):
    with start_ingest(path, pause_at="Loading") as process:
        try:
            assert process.stdout.readline() == "paused\n"
            yield process
        finally:
            process.kill()
