"""Runs the very commands of docs/tutorial.md in one shell, and compares what they print with the page."""

import doctest
import os
import re
import subprocess
import sysconfig
from pathlib import Path

from event_pipeline.settings import HOME_VARIABLE

PAGE = (Path(__file__).parents[1] / "docs/tutorial.md").read_text()
# A block of commands, and the block of output straight after it, if there is one.
STEPS = re.findall(r"```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?", PAGE, re.DOTALL)
END_OF_STEP = "-- end of step --"


def test_the_commands_print_what_the_page_shows(tmp_path):
    assert len([shown for _, shown in STEPS if shown]) == PAGE.count("```text") > 0
    environment = {name: value for name, value in os.environ.items() if name != HOME_VARIABLE} | {
        "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
        "COLUMNS": "80",
        "HF_HUB_OFFLINE": "1",  # the page holds with the embedding model and without, so none is downloaded
    }
    script = "".join(f"{commands}echo '{END_OF_STEP}'\n" for commands, _ in STEPS)

    done = subprocess.run(
        ["sh", "-c", f"exec 2>&1\n{script}"], cwd=tmp_path, env=environment, capture_output=True, text=True
    )

    *outputs, rest = done.stdout.split(f"{END_OF_STEP}\n")
    assert not rest
    for (commands, shown), printed in zip(STEPS, outputs, strict=True):
        is_as_shown = doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS)
        assert is_as_shown, f"{commands}\nprinted:\n{printed}\nbut the page shows:\n{shown}"
