"""A few sentences from the language model on one region's figures."""

from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from event_pipeline.downstream.report_figures import MOST_BARS, Figures, is_number
from event_pipeline.llm.answers import LlmError
from event_pipeline.llm.client import Llm
from event_pipeline.llm.masking import mask, mask_all
from event_pipeline.llm.prompts import fenced
from event_pipeline.matching.prompts import prompt_folders
from event_pipeline.sections.reports import Report


class Commentary(BaseModel):
    commentary: str = Field(min_length=1, max_length=3000)


def write_commentary(llm: Llm, home: Path, name: str, report: Report, figures: Figures) -> str:
    """Raises LlmError."""
    if not llm.settings.send_values:
        raise LlmError("llm.send_values is false, so the model may not see the figures.")
    prompt = _first_prompt(home, f"{name}/{figures.region}.md", f"{name}/default.md", "default.md")
    facts = {
        "report": report.title,
        "region": figures.region,
        "figures": {column: _plain(value) for column, value in figures.values.items()},
        "chart_title": report.chart_title,
        "chart": [[mask(label), _plain(value)] for label, value in figures.points[:MOST_BARS]],
    }
    instructions = f"{_first_prompt(home, 'rules.md')}\n\n{prompt}"
    return llm.ask(instructions, fenced("figures", facts), Commentary, partner=None).output.commentary.strip()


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
    return value if value is None or is_number(value) else mask_all(str(value))
