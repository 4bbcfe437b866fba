import asyncio
import json
import sys
import time
import traceback
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, Field

from event_pipeline.errors import PipelineError
from event_pipeline.ledger import llm_answers
from event_pipeline.llm import client
from event_pipeline.llm.answers import LlmError
from event_pipeline_tests.llm_server import HANG, KEY, TOKENS, Status

pytest_plugins = ["event_pipeline_tests.llm_server"]

GOOD = {"colour": "red", "count": 2}
MODELS = [
    "openai:local-model",
    "anthropic:claude-haiku-4-5",
    "snowflake:claude-sonnet-4-6",
    "snowflake:llama3.3-70b",
    "bedrock:amazon.nova-lite-v1:0",
]


class Colours(BaseModel):
    colour: str
    count: int = Field(ge=0)


@pytest.fixture
def ask(home, llm_server, monkeypatch):
    for name, value in {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": KEY, "DEFAULT_REGION": "us-east-1"}.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    home.configure(llm=llm_server.settings())
    return lambda message="Two red", partner="acme": home.pipeline.llm.ask("Count.", message, Colours, partner=partner)


@pytest.fixture
def clock(monkeypatch):
    """The client's waits take no real time."""
    waits = []
    monkeypatch.setattr(
        client, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + sum(waits), sleep=waits.append)
    )
    return waits


def test_there_is_no_client_unless_one_is_configured(home):
    assert home.pipeline.llm is None


@pytest.mark.parametrize("model", MODELS)
def test_each_provider_answers_after_throttling(home, llm_server, ask, model):
    home.configure(llm=llm_server.settings(model))
    llm_server.reply(Status(429), GOOD)
    answer = ask()
    assert (answer.output, answer.input_tokens, answer.output_tokens) == (Colours(**GOOD), *TOKENS)
    _, sent = llm_server.requests
    assert "Count." in sent.text and "Two red" in sent.text
    assert sent.body.get("inferenceConfig", sent.body)["temperature"] == 0


def test_openai_itself_is_asked_to_store_nothing(home, llm_server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{llm_server.url}/v1")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    home.configure(llm={"model": "openai:gpt-4.1-mini"})
    llm_server.reply(GOOD)
    assert ask().output.count == 2
    [sent] = llm_server.requests
    assert (sent.body["store"], sent.headers["authorization"]) == (False, f"Bearer {KEY}")


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(("status", "attempts"), [(503, 3), (401, 1)])
def test_attempts_are_bounded_and_errors_hold_no_secret(home, llm_server, ask, caplog, model, status, attempts):
    home.configure(llm=llm_server.settings(model))
    llm_server.reply(Status(status))
    with pytest.raises(LlmError, match=f"HTTP {status}") as raised:
        ask()
    assert len(llm_server.requests) == attempts
    assert KEY not in "".join(traceback.format_exception(raised.value)) + caplog.text + repr(home.pipeline.settings)


@pytest.mark.parametrize("bad", ["Sure!", "", {"colour": "red"}, {"colour": "red", "count": -1}])
def test_a_malformed_answer_is_tried_again_and_never_cached(llm_server, ask, bad):
    llm_server.reply(bad, bad, bad, bad, GOOD)
    with pytest.raises(LlmError, match="3 attempts: the answer was not in the form"):
        ask()
    assert ask().output.count == 2


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("model", ["anthropic:claude-sonnet-5-6", "snowflake:claude-sonnet-5-5"])
def test_the_documented_models_get_no_forced_tool_and_no_temperature(home, llm_server, ask, model):
    home.configure(llm=llm_server.settings(model))
    llm_server.reply(GOOD)
    assert ask().output.count == 2
    [sent] = llm_server.requests
    assert sent.body.get("tool_choice") in (None, "auto", {"type": "auto"}) and "temperature" not in sent.body


@pytest.mark.parametrize(
    ("model", "refusal"),
    [
        ("openai:local-model", Status(400, message="tool_choice 'required' is not supported")),
        ("openai:local-model", Status(422)),
        ("openai:local-model", Status(500, message="Unsupported param: tool_choice")),
        ("anthropic:claude-later", Status(400, message="tool_choice: type any is not supported")),
    ],
)
def test_a_server_that_refuses_tool_choice_is_asked_in_plain_text(home, llm_server, ask, model, refusal):
    home.configure(llm=llm_server.settings(model, attempts=1))
    llm_server.reply(lambda request: refusal if "tool_choice" in request.body else f"```json\n{json.dumps(GOOD)}\n```")
    assert ask().output.count == 2
    llm_server.requests.clear()
    assert ask("Another").output.count == 2
    [sent] = llm_server.requests
    assert not {"tools", "response_format"} & sent.body.keys() and '"colour"' in sent.text


def test_a_server_that_ignores_the_tool_may_answer_in_text(llm_server, ask):
    llm_server.reply(json.dumps(GOOD))
    assert ask().output.count == 2


def test_cortex_throttles_with_a_400(home, llm_server, ask):
    home.configure(llm=llm_server.settings("snowflake:claude-sonnet-5-5"))
    llm_server.reply(Status(400), GOOD)
    assert ask().output.count == 2


def test_a_silent_server_times_out(home, llm_server, ask):
    home.configure(llm=llm_server.settings(timeout_seconds=0.2, attempts=2))
    llm_server.reply(HANG)
    with pytest.raises(LlmError, match="2 attempts: no answer came in time"):
        ask()


def test_retry_after_is_obeyed_only_within_the_total_time(llm_server, ask, clock):
    llm_server.reply(Status(429, {"Retry-After": 7}), GOOD, Status(429, {"Retry-After": 3600}))
    assert ask().output.count == 2
    with pytest.raises(LlmError, match="1 attempt: HTTP 429"):
        ask("Another")
    assert clock == [7]


def test_repeated_failure_pauses_the_calls_for_a_while(llm_server, ask, clock):
    for number in range(50):
        with pytest.raises(LlmError, match="HTTP 500"):
            ask(f"File {number}")
    assert len(llm_server.requests) == 6
    clock.append(121)
    llm_server.reply(GOOD)
    assert ask().output.count == 2


def test_answers_are_cached_by_partner_and_can_be_erased(home, llm_server, ask):
    llm_server.reply(GOOD)
    assert not ask().cached and not ask(partner="other").cached
    home.configure()
    assert ask().cached and ask().input_tokens == TOKENS[0]
    home.send("empty.csv", "")
    home.approve(home.forget("acme"))
    assert not ask().cached and ask(partner="other").cached
    assert len(llm_server.requests) == 3


def test_the_first_of_two_racing_answers_stands(home):
    cache = llm_answers.LlmAnswers(home.pipeline.ledger)
    assert [cache.keep("key", None, body) for body in ("first", "second")] == ["first", "first"]


def test_a_vendors_key_does_not_go_to_another_server(home, llm_server, ask, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    home.configure(llm=llm_server.settings(api_key=None))
    llm_server.reply(GOOD)
    ask()
    assert KEY not in str(llm_server.requests)


def test_it_can_be_asked_from_an_event_loop(llm_server, ask):
    async def asking():
        return ask()

    llm_server.reply(GOOD)
    assert asyncio.run(asking()).output.count == 2


def test_a_missing_extra_names_itself(ask, monkeypatch):
    monkeypatch.delitem(sys.modules, "event_pipeline.llm.providers", raising=False)
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)
    with pytest.raises(LlmError, match=r"\.\[llm\]"):
        ask()


def test_an_unknown_provider_is_named(home, llm_server, ask):
    home.configure(llm=llm_server.settings("opnai:model"))
    with pytest.raises(LlmError, match="Unknown provider: opnai"):
        ask()


@pytest.mark.parametrize(("model", "cause"), [("gpt", "PROVIDER:NAME"), ("cortex-sql:m", "`snowflake` section")])
def test_incomplete_settings_are_refused(home, model, cause):
    with pytest.raises(PipelineError, match=cause):
        home.configure(llm={"model": model})
