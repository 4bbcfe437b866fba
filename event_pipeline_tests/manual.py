"""Runs the Python samples of the manual."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[1] / "docs"


def run_samples(page):
    """Run a page's Python blocks in order, and return the names that they leave."""
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert blocks
    names = {"__name__": "sample"}
    for number, block in enumerate(blocks, 1):
        exec(compile(block, f"{page}, block {number}", "exec"), names)
    return names
