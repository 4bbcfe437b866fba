"""A loopback language model. To use it, put "event_pipeline_tests.llm_server" in `pytest_plugins`.

PYTEST_DONT_REWRITE, since tests import it before pytest does.
"""

import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

KEY = "sk-not-to-be-shown"
TOKENS = (120, 30)
HANG = object()


@dataclass
class Status:
    code: int
    headers: dict = field(default_factory=dict)
    message: str = "Refused"


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    @property
    def text(self):
        """Every string in the body."""
        return "\n".join(_strings(self.body))

    def fenced(self, tag):
        found = re.search(rf"^<{tag}>\n(.*)\n</{tag}>$", self.text, re.MULTILINE)
        return json.loads(found[1]) if found else None


class LlmServer(ThreadingHTTPServer):
    """It speaks OpenAI's two APIs, Anthropic's, Cortex REST and Bedrock's Converse."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests, self._replies, self.closing = [], [Status(500)], threading.Event()

    def reply(self, *replies):
        """In turn, the last for ever: a dict to answer, raw text, a Status, HANG, or a function of the request."""
        self._replies = list(replies)

    def settings(self, model="openai:local-model", **more):
        """The `llm` section that leads here."""
        path = {"openai": "/v1", "snowflake": "/api/v2/cortex/v1"}.get(model.partition(":")[0], "")
        return {"model": model, "base_url": self.url + path, "api_key": KEY, **more}

    def next_reply(self, request):
        self.requests.append(request)
        reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        return reply(request) if callable(reply) else reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = self.path.partition("?")[0]
        reply = self.server.next_reply(Request(path, {k.lower(): v for k, v in self.headers.items()}, body))
        if "/cortex/" in path and ("max_tokens" in body or ("tools" in body and not _has_tools(body["model"]))):
            reply = Status(400)
        if reply is HANG:
            self.server.closing.wait()
        elif isinstance(reply, Status):
            # Providers quote the key back.
            self._send(reply.code, {"error": {"message": f"{reply.message} {KEY}"}, "message": KEY}, reply.headers)
        else:
            shape = {"completions": _chat, "responses": _responses, "messages": _anthropic, "converse": _bedrock}
            self._send(200, shape[path.rpartition("/")[2]](body, reply), {})

    def _send(self, code, body, headers):
        content = json.dumps(body).encode()
        self.send_response(code)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(content), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_):
        pass


def _has_tools(cortex_model):
    return cortex_model.startswith(("claude", "openai-"))


def _as_text(reply):
    return reply if isinstance(reply, str) else json.dumps(reply)


def _chat(body, reply):
    message = {"role": "assistant", "content": _as_text(reply)}
    if body.get("tools") and isinstance(reply, dict):
        function = {"name": body["tools"][0]["function"]["name"], "arguments": json.dumps(reply)}
        message |= {"content": None, "tool_calls": [{"id": "call_1", "type": "function", "function": function}]}
    finish = "" if body["model"].startswith("claude") else "stop"  # Cortex gives none for Claude
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": body["model"],
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "usage": {"prompt_tokens": TOKENS[0], "completion_tokens": TOKENS[1], "total_tokens": sum(TOKENS)},
    }


def _responses(body, reply):
    text = {"type": "output_text", "text": _as_text(reply), "annotations": []}
    item = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}
    if body.get("tools") and isinstance(reply, dict):
        item = {"type": "function_call", "call_id": "1", "name": body["tools"][0]["name"], "arguments": text["text"]}
    usage = {"input_tokens": TOKENS[0], "output_tokens": TOKENS[1], "total_tokens": sum(TOKENS)}
    common = {"id": "1", "object": "response", "created_at": 1, "model": body["model"], "status": "completed"}
    return {**common, "output": [item], "usage": usage}


def _anthropic(body, reply):
    block = {"type": "text", "text": _as_text(reply)}
    if body.get("tools") and isinstance(reply, dict):
        block = {"type": "tool_use", "id": "toolu_1", "name": body["tools"][0]["name"], "input": reply}
    common = {"id": "1", "type": "message", "role": "assistant", "model": body["model"], "stop_reason": "end_turn"}
    return {**common, "content": [block], "usage": {"input_tokens": TOKENS[0], "output_tokens": TOKENS[1]}}


def _bedrock(body, reply):
    block = {"text": _as_text(reply)}
    if "toolConfig" in body and isinstance(reply, dict):
        name = body["toolConfig"]["tools"][0]["toolSpec"]["name"]
        block = {"toolUse": {"toolUseId": "1", "name": name, "input": reply}}
    return {
        "output": {"message": {"role": "assistant", "content": [block]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": TOKENS[0], "outputTokens": TOKENS[1], "totalTokens": sum(TOKENS)},
    }


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


@pytest.fixture
def llm_server(monkeypatch):
    monkeypatch.setattr("event_pipeline.llm.client.FIRST_WAIT_SECONDS", 0.001)
    with LlmServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.closing.set()
        server.shutdown()
