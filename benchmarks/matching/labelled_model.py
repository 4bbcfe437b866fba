"""An OpenAI-compatible server on 127.0.0.1 that answers from a case's labels, and errs as often as it is told to."""

import json
import random
import re
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any, Self

from cases import Case

from event_pipeline.matching.traits import traits_of
from event_pipeline.schema.names import header_key


class LabelledModel(HTTPServer):
    """All its answers are confident. A stubborn one confirms its own errors, and another errs afresh when asked again.

    It knows a header by its number and a column by its place, so it is right even where their names are hidden.
    """

    def __init__(self, wrong_share: float = 0, seed: int = 0, is_stubborn: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self._wrong_share, self._seed, self._is_stubborn = wrong_share, seed, is_stubborn
        self.settings = {"model": "openai:labelled", "base_url": f"http://127.0.0.1:{self.server_port}/v1"}
        self.answers = Counter[str]()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def turn_to(self, case: Case) -> None:
        self._case, self._random = case, random.Random(f"{self._seed} {case.name}")
        self._headers = dict(enumerate(sorted(case.sources, key=lambda source: header_key(source.header)), 1))
        self._belongs = case.unrelated == self._errs()

    def answer(self, message: str) -> dict[str, Any]:
        told = {tag: json.loads(line) for tag, line in re.findall(r"^<(\w+)>\n(.*)\n</\1>$", message, re.MULTILINE)}
        return self._confirm(told["table"], told["claims"]) if "claims" in told else self._advise(**told)

    def _advise(self, table: dict[str, Any], file_data: dict[str, Any]) -> dict[str, Any]:
        shown, free = [field["name"] for field in table["avro_schema"]["fields"]], table["free_columns"]
        families = {name: traits_of(t.sketch).family for name, t in zip(shown, self._case.targets, strict=True)}
        truth = {each["number"]: self._truth(each["number"], shown) for each in file_data["headers"] if each["open"]}
        said = dict(truth)
        for number in truth:
            # The errors that are hardest to catch: a column with the same kind of values, and no clash with another.
            family = traits_of(self._headers[number].sketch).family
            alike = [name for name in free if name != truth[number] and families[name] == family]
            wrong = self._random.choice(alike or [name for name in (*free, "") if name != truth[number]] or [""])
            holder = next((other for other, name in said.items() if wrong and name == wrong), None)
            if self._errs(spoils=2 if holder else 1):
                said |= {number: wrong} | ({holder: said[number]} if holder else {})
        errors = [name for number, name in said.items() if name != truth[number]]
        self.answers.update(headers=len(said), wrong=len(errors), wrong_pairs=sum(map(bool, errors)))
        blank = {"reason": "By the labels.", "confidence": "high", "new_name": "", "description": ""}
        return {
            "headers": [blank | {"header": number, "column": name} for number, name in said.items()],
            "absent": [name for name in free if name not in said.values()],
            "maybe_present": [],
            "belongs": "yes" if self._belongs else "no",
            "table_name": "",
            "table_description": "",
        }

    def _confirm(self, table: dict[str, Any], claims: dict[str, Any]) -> dict[str, Any]:
        def agrees(is_right: bool) -> bool:
            return self._is_stubborn or is_right != self._errs()

        pairs, shown = claims["pairs"], table["columns"]
        same = [pair["number"] for pair in pairs if agrees(pair["column"] == self._truth(pair["number"], shown))]
        return {"same": same, "absent": [], "belongs": agrees(not self._case.unrelated)}

    def _truth(self, number: int, shown: list[str]) -> str:
        names = {target.name: name for target, name in zip(self._case.targets, shown, strict=True)}
        return names.get(self._case.matches.get(self._headers[number].header, ""), "")

    def _errs(self, spoils: int = 1) -> bool:
        return self._random.random() < self._wrong_share / spoils


class _Handler(BaseHTTPRequestHandler):
    server: LabelledModel

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        answer = self.server.answer(body["messages"][-1]["content"])
        function = {"name": body["tools"][0]["function"]["name"], "arguments": json.dumps(answer)}
        message = {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        reply = {"id": "1", "object": "chat.completion", "created": 1, "model": body["model"], "choices": [choice]}
        content = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass
