import json
import runpy
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from event_pipeline.core.enrich.runner import enrich
from event_pipeline.errors import Unavailable

EXAMPLES = Path(__file__).parents[2] / "examples" / "processors"
PAGE = {"type": "standard", "extract": "Makes anvils.", "content_urls": {"desktop": {"page": "/wiki/Acme"}}}


class Pages(BaseHTTPRequestHandler):
    def do_GET(self):
        pages = {"Acme_A%2FS%3F": PAGE, "Mercury": {"type": "disambiguation"}}
        page = pages.get(self.path.removeprefix("/page/summary/"))
        self.send_response(503 if self.server.is_down else 200 if page else 404)
        self.end_headers()
        self.wfile.write(json.dumps(page).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def encyclopaedia():
    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_lookup_fills_what_it_finds_and_outlasts_an_outage(home, encyclopaedia):
    home.write("encyclopaedia.py", (EXAMPLES / "encyclopaedia.py").read_text(), home.path)
    home.load("a.csv", "id,company\n1,Acme A/S?\n2,Mercury\n3,Nobody\n")
    properties = {"base_url": f"http://127.0.0.1:{encyclopaedia.server_port}"}
    lookup = {"use": "encyclopaedia:Encyclopaedia", "table": "shop.sales", "properties": properties}
    home.configure(processors={"lookup": lookup})
    encyclopaedia.is_down = True
    enrich(home.pipeline)
    with pytest.raises(Unavailable, match="503"):
        home.approve(*home.pending())
        enrich(home.pipeline)
    encyclopaedia.is_down = False
    enrich(home.pipeline)
    assert home.column("page_summary") == ["Makes anvils.", None, None] and not home.quarantined()


def test_host_metrics_load(home):
    write_reading = runpy.run_path(EXAMPLES / "host_metrics.py")["write_reading"]
    home.ingest(write_reading(home.drop), write_reading(home.drop), yes=True)
    assert home.column("host") == [socket.gethostname()] * 2 and min(home.column("memory_used_bytes")) > 0
    assert home.types()["measured_at"] == "timestamptz"


def test_drifting_headers_fill_the_same_columns(home):
    write_file = runpy.run_path(EXAMPLES / "drifting_feed.py")["write_file"]
    paths = [write_file(home.drop, number) for number in range(3)]
    assert len({path.read_text().splitlines()[0] for path in paths}) == 3
    for path in paths:
        home.ingest(path)
        for plan in home.pending():
            home.approve(plan)
    assert list(home.types()) == ["customer_id", "full_name", "email", "signup_date"]
    assert home.column("customer_id") == list(range(1, 151))
