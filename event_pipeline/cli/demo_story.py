"""The demo's script, as `samples/story.yaml` gives it."""

from pathlib import Path

import yaml
from pydantic import Field

from event_pipeline.frozen import Frozen


class Step(Frozen):
    title: str
    file: str
    text: str
    meanings: dict[str, str] = Field(default_factory=dict)
    is_stranger: bool = False


class Act(Frozen):
    """The story of one table."""

    opening: str
    table: str
    declaration: Step | None = None  # its file is the intent. Without one, the table grows from the files.
    steps: tuple[Step, ...]
    query_title: str
    queries: tuple[str, ...]


def read_story(samples: Path) -> list[Act]:
    return [Act.model_validate(act) for act in yaml.safe_load((samples / "story.yaml").read_bytes())]
