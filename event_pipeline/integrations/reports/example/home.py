"""Lays out the example's home."""

import shutil
from pathlib import Path

from event_pipeline.integrations.reports.example.generator import REGIONS, write_week
from event_pipeline.settings import SETTINGS_FILE

_HERE = Path(__file__).parent
LATER = "later"


def make_home(home: Path) -> None:
    """The first week's files are in inbox/. The second's are in later/, to be dropped by hand."""
    shutil.copyfile(_HERE / "home" / "settings.yaml", home / SETTINGS_FILE)
    for folder in ("home/prompts", "dbt"):
        shutil.copytree(_HERE / folder, home / Path(folder).name, copy_function=shutil.copyfile)
    for region in REGIONS:
        write_week(home / "inbox", region, 1)
        write_week(home / LATER, region, 2)
