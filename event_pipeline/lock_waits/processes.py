"""Finds and names the processes of this machine that hold a lock on a file."""

import os
import re
import sys
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

PROGRAM = "event-pipeline"
UNKNOWN = "another process"

_KERNEL_LOCKS = Path("/proc/locks")
# A process that only waits has an arrow after the number, and so does not match.
_HELD = re.compile(r"^\d+: \w+ +\w+ +(READ|WRITE) +([1-9]\d*) +(\w+):(\w+):(\d+) +(\d+) ", re.MULTILINE)


class HeldLock(NamedTuple):
    pid: int
    is_exclusive: bool
    offset: int


def locks_on(path: Path) -> list[HeldLock]:
    """Only Linux tells. The file is never opened, since closing it would drop this process's own locks on it."""
    try:
        file, listed = path.stat(), _HELD.findall(_KERNEL_LOCKS.read_text())
    except OSError:
        return []
    return [
        HeldLock(int(pid), kind == "WRITE", int(offset))
        for kind, pid, major, minor, inode, offset in listed
        if int(inode) == file.st_ino
        # Some file systems give a file one device here and another there.
        and (os.makedev(int(major, 16), int(minor, 16)) == file.st_dev or _has_open(int(pid), path))
    ]


def _has_open(pid: int, path: Path) -> bool:
    import psutil

    with suppress(psutil.Error):
        return str(path.resolve()) in {file.path for file in psutil.Process(pid).open_files()}
    return False


def holder_among(pids: Collection[int]) -> str:
    """This process is blamed only if there is no other."""
    import psutil

    if not (others := set(pids) - {os.getpid()}):
        return "another thread of this process" if pids else UNKNOWN
    pid = min(others)
    try:
        process = psutil.Process(pid)
        facts = [_own_command(process.cmdline()) or plain(process.name())]
        facts.append(f"started at {clock_time(datetime.fromtimestamp(process.create_time()))}")
        facts += ["now suspended"] * (process.status() == psutil.STATUS_STOPPED)
    except psutil.Error:
        return f"process {pid}"
    return f"process {pid} ({', '.join(facts)})"


def this_process() -> str:
    return f"{_own_command(sys.argv) or PROGRAM}, pid {os.getpid()}"


def _own_command(words: Sequence[str]) -> str | None:
    """With its subcommand and no more: any other argument, of any program, may be a secret."""
    for place, word in enumerate(words[:2]):
        if Path(word).name == PROGRAM:
            following = words[place + 1 : place + 2]
            return " ".join([PROGRAM, *(each for each in following if re.fullmatch("[a-z]{2,12}", each))])
    return None


def plain(name: str) -> str:
    """A name that another program chose must keep to its line."""
    return "".join(character if character.isprintable() else "?" for character in name)


def clock_time(moment: datetime) -> str:
    local = moment.astimezone()
    return f"{local:%H:%M:%S}" if local.date() == datetime.now().date() else f"{local:%Y-%m-%d %H:%M}"
