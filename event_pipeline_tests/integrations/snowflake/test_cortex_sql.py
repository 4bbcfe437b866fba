import json
import sys
from datetime import date
from unittest.mock import Mock

import pytest
from pydantic import BaseModel, Field

from event_pipeline.cli.session import working
from event_pipeline.defs.resources import opened
from event_pipeline.integrations.snowflake.connection import snowflake_connection
from event_pipeline.llm.answers import LlmError

LLM = {"model": "cortex-sql:claude-sonnet-5-5"}
GOOD = {"format": "long", "parts": [{"day": "2025-03-01", "share": 0.5}]}


class Part(BaseModel):
    day: date
    share: float = Field(0, ge=0, le=1)


class Report(BaseModel):
    format: str = Field(max_length=10)
    parts: list[Part] = Field(min_length=1)


def ask(pipeline, message="Report."):
    return pipeline.llm.ask("Be brief.", message, Report, partner=None)


def test_the_prompt_is_bound_and_the_schema_is_within_the_limits(home, fake_snowflake):
    fake_snowflake.configure(home, llm=LLM)
    fake_snowflake.reply(GOOD)
    message = "it's 100%s \\ ? $$'); DROP TABLE t; --"
    answer = ask(home.pipeline, message)
    assert (answer.output, answer.input_tokens, answer.output_tokens) == (Report(**GOOD), 120, 30)
    [call] = fake_snowflake.calls
    assert (call["model"], call["prompt"]) == ("claude-sonnet-5-5", f"Be brief.\n\n{message}")
    assert call["parameters"]["temperature"] == 0
    schema = call["response_format"]["schema"]
    assert schema["properties"]["format"] == {"type": "string"} and "minItems" not in json.dumps(schema)
    assert schema["$defs"]["Part"] == {
        "type": "object",
        "properties": {"day": {"type": "string"}, "share": {"type": "number"}},
        "required": ["day", "share"],
        "additionalProperties": False,
    }


@pytest.mark.parametrize(
    ("bad", "cause"),
    [(None, "NULL"), ("Sure!", "form"), (GOOD | {"parts": []}, "form")],
)
def test_failures_are_tried_again_within_bounds(home, fake_snowflake, bad, cause):
    fake_snowflake.configure(home, llm=LLM | {"attempts": 2})
    fake_snowflake.reply(bad, bad, bad, GOOD)
    with pytest.raises(LlmError, match=f"2 attempts: .*{cause}"):
        ask(home.pipeline)
    assert ask(home.pipeline).output.format == "long"


def test_an_sql_error_is_passed_on(home, fake_snowflake):
    fake_snowflake.settings["database"] = "WITHOUT_CORTEX"
    fake_snowflake.configure(home, llm=LLM)
    with pytest.raises(LlmError, match=r"3 attempts: Snowflake said: .*ai_complete"):
        ask(home.pipeline)


def test_both_fronts_can_sign_in_with_a_key_file(home, fake_snowflake):
    home.write("key.p8", fake_snowflake.settings.pop("private_key"), home.path)
    home.configure(llm=LLM, snowflake=fake_snowflake.settings | {"private_key_path": "key.p8"})
    fake_snowflake.reply(GOOD)
    with working(home.path) as commands, opened(home.settings) as dagsters:
        assert not ask(commands.pipeline, "Report 0").cached and not ask(dagsters, "Report 1").cached


def test_a_wrong_password_is_named_but_not_shown(home, fake_snowflake):
    fake_snowflake.settings["private_key_password"] = "hunter2"
    fake_snowflake.configure(home, llm=LLM)
    with pytest.raises(LlmError, match="1 attempt: The Snowflake private key cannot be read") as raised:
        ask(home.pipeline)
    assert "hunter2" not in str(raised.value) + repr(home.pipeline.settings)


def test_the_connection_probes_nothing_and_closes_on_a_fault(home, fake_snowflake):
    fake_snowflake.configure(home)
    with pytest.raises(KeyError), snowflake_connection(home.pipeline.settings) as connection:
        assert connection.platform_detection_timeout_seconds == 0
        connection.close = Mock(wraps=connection.close)  # on fakesnow, is_closed() never turns true
        raise KeyError
    connection.close.assert_called_once()


def test_a_missing_extra_names_itself(home, fake_snowflake, monkeypatch):
    fake_snowflake.configure(home, llm=LLM)
    monkeypatch.setitem(sys.modules, "dagster_snowflake", None)
    with pytest.raises(LlmError, match=r"\.\[snowflake\]"):
        ask(home.pipeline)
