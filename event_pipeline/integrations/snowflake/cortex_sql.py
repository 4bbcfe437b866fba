"""Snowflake Cortex, through AI_COMPLETE in SQL."""

import json
import math
import re
from typing import Any

from event_pipeline.errors import PipelineError, install_step
from event_pipeline.integrations.snowflake.connection import snowflake_connection
from event_pipeline.llm.answers import MALFORMED, Answer, AttemptFailed, LlmError, Output
from event_pipeline.settings import Settings
from event_pipeline.settings.llm import LlmSettings

STATEMENT = (
    "SELECT AI_COMPLETE(model => ?, prompt => ?, model_parameters => PARSE_JSON(?)::OBJECT, "
    "response_format => PARSE_JSON(?)::OBJECT, show_details => TRUE)"
)
PROPERTY_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_KEPT_AS_IS = ("type", "description", "enum", "const", "$ref")


class CortexSql:
    def __init__(self, settings: LlmSettings, home: Settings) -> None:
        self._settings, self._home = settings, home
        try:
            from snowflake.connector.errors import Error
        except ImportError:
            raise LlmError(f"{settings.model} needs the snowflake extra. {install_step('snowflake')}") from None
        self._sql_error = Error

    def attempt(self, instructions: str, message: str, output_type: type[Output], seconds: float) -> Answer[Output]:
        values = (
            self._settings.name,
            f"{instructions}\n\n{message}",
            json.dumps({"temperature": self._settings.temperature, "max_tokens": self._settings.max_tokens}),
            json.dumps({"type": "json", "schema": cortex_schema(output_type.model_json_schema())}),
        )
        try:
            with snowflake_connection(self._home) as connection:
                [cell] = connection.cursor().execute(STATEMENT, values, timeout=math.ceil(seconds)).fetchone()
        except PipelineError as error:
            raise AttemptFailed(str(error), may_pass=False) from None
        except self._sql_error as error:
            raise AttemptFailed(f"Snowflake said: {' '.join(str(error.msg).split())[:200]}") from None
        if cell is None:
            raise AttemptFailed("AI_COMPLETE returned NULL. Check the model's name, its region and the role's grants")
        try:
            details = json.loads(cell)
            given, usage = details["structured_output"][0]["raw_message"], details.get("usage", {})
            output = output_type.model_validate_json(given if isinstance(given, str) else json.dumps(given))
        except (ValueError, LookupError, TypeError):
            raise AttemptFailed(MALFORMED, is_of_question=True) from None
        return Answer(output, usage.get("prompt_tokens", 0), usage.get("completion_tokens", 0))


def cortex_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Without the bounds and formats that Cortex rejects. The answer is still validated against them here."""
    kept = {key: schema[key] for key in _KEPT_AS_IS if key in schema}
    for key in ("properties", "$defs"):
        if key in schema:
            kept[key] = {name: cortex_schema(part) for name, part in schema[key].items()}
    if options := schema.get("anyOf") or schema.get("oneOf"):
        kept["anyOf"] = [cortex_schema(option) for option in options]
    if "items" in schema:
        kept["items"] = cortex_schema(schema["items"])
    if "properties" in schema:
        for name in schema["properties"]:
            if not PROPERTY_NAME.fullmatch(name):
                cause = f'Cortex cannot return a field named "{name}". Use up to 64 letters, digits, _ and -'
                raise AttemptFailed(cause, may_pass=False)
        kept |= {"required": list(schema["properties"]), "additionalProperties": False}
    return kept
