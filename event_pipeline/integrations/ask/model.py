"""The language model, as `ask` uses it."""

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError, install_step
from event_pipeline.llm.answers import Output
from event_pipeline.llm.client import Llm
from event_pipeline.llm.prompts import fenced
from event_pipeline.matching.prompts import prompt_folders
from event_pipeline.settings import SETTINGS_FILE

LONGEST_QUESTION = 2000


class Question:
    def __init__(self, pipeline: Pipeline, text: str, prompt: str) -> None:
        settings = pipeline.settings
        if not settings.llm:
            raise PipelineError(
                f"Questions need a language model, and {settings.home / SETTINGS_FILE} names none. Add, for example, "
                "`llm: {model: anthropic:claude-sonnet-5-6}`, and set ANTHROPIC_API_KEY. "
                f"{install_step('llm')} Other providers: see docs/reference/loading/llm.md."
            )
        if not 0 < len(text.strip()) <= LONGEST_QUESTION:
            raise PipelineError(f"Give a question of 1 to {LONGEST_QUESTION:,} characters.")
        self.llm = Llm(settings.llm, _Unkept(), settings)
        self._text = text.strip()
        paths = (folder / "ask" / f"{prompt}.md" for folder in prompt_folders(settings.home))
        path = next(path for path in paths if path.exists())
        try:
            self._instructions = path.read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeDecodeError):
            raise PipelineError(f"{path} cannot be read. Save the prompt there as UTF-8 text.") from None

    def put(self, output_type: type[Output], **data: object) -> Output:
        """Each of `data` is fenced under its name. Masking it is the caller's job."""
        parts = (fenced(tag, value) for tag, value in {**data, "question": self._text}.items())
        return self.llm.ask(self._instructions, "\n".join(parts), output_type, partner=None).output


class _Unkept:
    """An answer may quote any partner, so none is stored, and `forget` has none to miss."""

    def get(self, key: str) -> None:
        return None

    def keep(self, key: str, partner: str | None, body: str) -> str:
        return body
