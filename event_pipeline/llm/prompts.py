"""The model's instructions, and the fence that keeps data apart from them."""

import json
from pathlib import Path
from typing import Any

from event_pipeline.llm.answers import LlmError
from event_pipeline.matching.prompts import prompt_folders


def read_prompt(home: Path, name: str) -> str:
    """prompts/llm/NAME.md from the home, or else the packaged one."""
    paths = [folder / "llm" / f"{name}.md" for folder in prompt_folders(home)]
    path = next((path for path in paths if path.exists()), paths[0])
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError):
        raise LlmError(f"{path} cannot be read. Save the prompt there as UTF-8 text.") from None


def fenced(tag: str, value: Any) -> str:
    """As one line of JSON, in which nothing can close the tag."""
    line = json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")
    return f"<{tag}>\n{line}\n</{tag}>"
