"""Writes one reading of this machine's load into an inbox: python host_metrics.py INBOX"""

import json
import socket
import sys
from datetime import UTC, datetime
from pathlib import Path

import psutil


def write_reading(inbox: Path) -> Path:
    host, now = socket.gethostname(), datetime.now(UTC)
    reading = {
        "host": host,
        "measured_at": now.isoformat(),
        "cpu_percent": psutil.cpu_percent(interval=0.1),
        "memory_used_bytes": psutil.virtual_memory().used,
        "disk_free_bytes": psutil.disk_usage("/").free,
    }
    path = inbox / host / f"{now:%Y%m%dT%H%M%S%f}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    hidden = path.with_name(f".{path.name}")  # until it is whole
    hidden.write_text(json.dumps(reading) + "\n")
    return hidden.replace(path)


if __name__ == "__main__":
    print(write_reading(Path(sys.argv[1])))
