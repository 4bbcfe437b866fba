"""A few sentences from the language model on one region's figures."""

import re
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from event_pipeline.integrations.reports.figures import MAX_BARS, Figures, is_number, written
from event_pipeline.integrations.reports.settings import Report
from event_pipeline.llm.answers import LlmError
from event_pipeline.llm.client import Llm
from event_pipeline.llm.masking import mask
from event_pipeline.llm.prompts import fenced
from event_pipeline.matching.prompts import prompt_folders
from event_pipeline.privacy.cells import CellScreen
from event_pipeline.privacy.words import is_personal


class Commentary(BaseModel):
    commentary: str = Field(min_length=1, max_length=3000)


def write_commentary(llm: Llm, home: Path, name: str, report: Report, figures: Figures) -> str:
    """Raises LlmError."""
    if not llm.settings.send_values:
        raise LlmError("llm.send_values is false, so the model may not see the figures.")
    prompt = _first_prompt(home, f"{name}/{figures.region}.md", f"{name}/default.md", "default.md")
    screen, title = _FigureScreen(llm.settings.send_values == "shapes"), report.chart_title or ""
    facts = {
        "report": report.title,
        "region": figures.region,
        "figures": {column: screen.shown(column, value) for column, value in figures.values.items()},
        "chart_title": report.chart_title,
        "chart": [[screen.shown(title, each) for each in point] for point in figures.points[:MAX_BARS]],
    }
    instructions = f"{_first_prompt(home, 'rules.md')}\n\n{prompt}"
    answer = llm.ask(instructions, fenced("figures", facts), Commentary, partner=None)
    return screen.restored(answer.output.commentary.strip())


class _FigureScreen:
    """A shape would be no use in a sentence, so what may be personal goes as a stand-in, and is put back after."""

    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._stand_ins: dict[str, str] = {}

    def shown(self, name: str, value: Any) -> Any:
        if value is None or not self._is_on or _is_harmless(name, value):
            return _plain(value)
        return self._stand_ins.setdefault(written(value), f"[hidden {len(self._stand_ins) + 1}]")

    def restored(self, text: str) -> str:
        values = {stand_in: value for value, stand_in in self._stand_ins.items()}
        return re.sub(r"\[hidden \d+\]", lambda found: values.get(found[0], found[0]), text)


def _is_harmless(name: str, value: Any) -> bool:
    if is_number(value):
        return not is_personal(name)
    return bool(CellScreen([name], [text := str(value)]).shown(text) == text)


def _first_prompt(home: Path, *names: str) -> str:
    paths = [folder / "reports" / name for name in names for folder in prompt_folders(home)]
    path = next((path for path in paths if path.exists()), paths[0])
    try:
        return path.read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError):
        raise LlmError(f"{path} cannot be read. Save the prompt there as UTF-8 text.") from None


def _plain(value: Any) -> Any:
    """Numbers are what the model is to write about, so only text is masked."""
    if isinstance(value, Decimal):
        return float(value)
    return value if value is None or is_number(value) else mask(str(value))
