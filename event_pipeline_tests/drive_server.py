"""A stand-in for Google Drive v3 and its token endpoint, and the parts that it shares with the one for Graph."""

import hashlib
import io
import itertools
import json
import re
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

NATIVE = "application/vnd.google-apps."
FOLDER, SHEET, SHORTCUT = (NATIVE + kind for kind in ("folder", "spreadsheet", "shortcut"))
XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@dataclass
class Call:
    path: str
    query: dict
    headers: object
    form: dict


@dataclass
class Entry:
    id: str
    name: str
    parent: str | None
    body: bytes | None = None  # None for a folder
    mime: str = FOLDER
    target: str | None = None
    created: float = 0
    modified: float = 0
    edits: int = 0
    gone: bool = False


@contextmanager
def serving(answer):
    """`answer` turns a Call into a status, a body and headers. Yields the server's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url, form = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            call = Call(unquote(url.path), dict(parse_qsl(url.query)), self.headers, dict(parse_qsl(form)))
            status, body, headers = answer(call)
            if not isinstance(body, bytes):
                body, headers = json.dumps(body).encode(), {"Content-Type": "application/json", **headers}
            self.send_response(status)
            for name, value in {"Content-Length": len(body), **headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Store:
    """Items by id, and a log of their changes. Paths start at the watched folder, and `../` leaves it."""

    def __init__(self):
        self.entries, self.log, self.calls, self.tokens = {}, [], [], set()
        self.before_download = lambda: None
        self._failures, self._lock, self._numbers = [], threading.RLock(), itertools.count(1)
        self.top = self.add(None, "top")
        self.root = self.add(self.top, "drops")

    def add(self, parent, name, body=None, mime=FOLDER, target=None):
        """Always a new item, even under a name that is taken."""
        entry = Entry(f"ID{next(self._numbers):04}", name, parent and parent.id, body, mime, target)
        self.entries[entry.id] = entry
        self._changed(entry)
        entry.created = entry.modified
        return entry

    def find(self, path, make=False):
        entry = self.root
        for name in filter(None, path.split("/")):
            found = self.entries[entry.parent] if name == ".." else self._child(entry, name)
            assert found or make, f"{path} does not exist"
            entry = found or self.add(entry, name)
        return entry

    def put(self, path, body, mime="text/csv"):
        folder, _, name = path.rpartition("/")
        parent, body = self.find(folder, make=True), body.encode() if isinstance(body, str) else body
        if entry := self._child(parent, name):
            entry.body, entry.edits = body, entry.edits + 1
            return self._changed(entry)
        return self.add(parent, name, body, mime)

    def rename(self, old, new):
        folder, _, name = new.rpartition("/")
        entry = self.find(old)
        entry.parent, entry.name = self.find(folder, make=True).id, name
        self._changed(entry)

    def touch(self, path):
        self._changed(self.find(path))

    def delete(self, path):
        entry = self.find(path)
        entry.gone = True
        return self._changed(entry)

    def restore(self, entry):
        entry.gone = False
        self._changed(entry)

    def fail(self, status=503, times=None, code="backendError", retry_after=None, on=""):
        """Fail `times` calls whose path has `on`, or all of them until `recover`."""
        headers = {} if retry_after is None else {"Retry-After": retry_after}
        self._failures.append([times or float("inf"), on, (*self.error(status, code)[:2], headers)])

    def recover(self):
        self._failures.clear()

    def expire_tokens(self):
        self.tokens.clear()

    def is_gone(self, entry):
        return entry.gone or (entry.parent in self.entries and self.is_gone(self.entries[entry.parent]))

    def failure_for(self, call):
        for failure in self._failures:
            if failure[0] and failure[1] in call.path:
                failure[0] -= 1
                return failure[2]
        return None

    def answer(self, call):
        with self._lock:
            self.calls.append(call)
            if reply := self.sign_in(call) or self.failure_for(call):
                return reply
            if call.headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
                return self.error(401, "authError")
            return self.route(call)

    def grant(self):
        self.tokens.add(token := f"secret-token-{next(self._numbers)}")
        return 200, {"access_token": token, "expires_in": 3600, "token_type": "Bearer"}, {}

    def page(self, rows, number):
        """Pages hold two rows, and the second is empty. Also says whether more follow."""
        start = max(number - 1, 0) * 2
        return ([], True) if number == 1 else (rows[start : start + 2], start + 2 < len(rows))

    def _child(self, parent, name):
        return next((e for e in self.entries.values() if (e.parent, e.name, e.gone) == (parent.id, name, False)), None)

    def _changed(self, entry):
        self.log.append(entry.id)
        entry.modified = 1_700_000_000 + len(self.log)
        return entry


@cache
def _key_pair():
    from cryptography.hazmat.primitives import serialization as forms
    from cryptography.hazmat.primitives.asymmetric import rsa

    key = rsa.generate_private_key(65537, 2048)
    private = key.private_bytes(forms.Encoding.PEM, forms.PrivateFormat.PKCS8, forms.NoEncryption())
    return private.decode(), key.public_key().public_bytes(forms.Encoding.PEM, forms.PublicFormat.SubjectPublicKeyInfo)


class DriveServer(Store):
    email = "loader@project.example"

    def __init__(self):
        super().__init__()
        self.url, self.uri = None, f"gdrive://{self.root.id}"
        self.shared_drive = None  # its id, if all items are in one
        self.is_member = self.key_is_active = True
        self.incomplete_searches = self.rejected_page_tokens = 0
        self.export_cap = 10 << 20

    @property
    def settings(self):
        key = {"client_email": self.email, "private_key": _key_pair()[0], "token_uri": f"{self.url}/token"}
        return {"key": json.dumps(key), "endpoint": f"{self.url}/drive/v3", "retry_seconds": 0.5}

    def put_sheet(self, path, tabs):
        import xlsxwriter

        with xlsxwriter.Workbook(body := io.BytesIO(), {"in_memory": True}) as book:
            for name, rows in tabs.items():
                tab = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    tab.write_row(number, 0, row)
        return self.put(path, body.getvalue(), SHEET)

    def shortcut(self, path, target):
        folder, _, name = path.rpartition("/")
        return self.add(self.find(folder, make=True), name, mime=SHORTCUT, target=self.find(target).id)

    def unshare(self, path):
        self.log.append(self.entries.pop(self.find(path).id).id)

    def error(self, status, code):
        return status, {"error": {"code": status, "message": code, "errors": [{"reason": code}]}}, {}

    def sign_in(self, call):
        from google.auth import jwt

        if call.path != "/token":
            return None
        claims = jwt.decode(call.form["assertion"], certs=_key_pair()[1])
        if self.key_is_active and claims["scope"].endswith("/drive.readonly"):
            return self.grant()
        return 400, {"error": "invalid_grant", "error_description": "Invalid JWT Signature."}, {}

    def route(self, call):
        query, parts = call.query, call.path.removeprefix("/drive/v3/").split("/")
        if "driveId" in query and not self.is_member:
            return self.error(403, "teamDriveMembershipRequired")
        if parts == ["changes", "startPageToken"]:
            return 200, {"startPageToken": f"{len(self.log)}-0"}, {}
        if parts in (["changes"], ["files"]):
            if "pageToken" in query and self.rejected_page_tokens:
                self.rejected_page_tokens -= 1
                return self.error(400, "invalid")
            return 200, _chosen(self._changes(query) if parts == ["changes"] else self._files(query), query), {}
        entry = self.entries.get(parts[1])
        if not entry or (self.shared_drive and len(parts) == 2 and query.get("supportsAllDrives") != "true"):
            return self.error(404, "notFound")
        if query.get("alt") != "media":
            return 200, _chosen(self._described(entry), query), {}
        self.before_download()
        if parts[2:] == ["export"]:
            if entry.mime != SHEET or query["mimeType"] != XLSX:
                return self.error(403, "fileNotExportable")
            too_large = len(entry.body) > self.export_cap
            return self.error(403, "exportSizeLimitExceeded") if too_large else (200, entry.body, {})
        if entry.mime.startswith(NATIVE):
            return self.error(403, "fileNotDownloadable")
        first, last = map(int, re.findall(r"\d+", call.headers["Range"]))
        if not (block := entry.body[first : last + 1]):
            return 416, b"", {"Content-Range": f"bytes */{len(entry.body)}"}
        return 206, block, {"Content-Range": f"bytes {first}-{first + len(block) - 1}/{len(entry.body)}"}

    def _shows(self, query):
        flagged = query.get("supportsAllDrives") == query.get("includeItemsFromAllDrives") == "true"
        return not self.shared_drive or (flagged and (query.get("driveId") == self.shared_drive or not self.is_member))

    def _files(self, query):
        if self.incomplete_searches:
            self.incomplete_searches -= 1
            return {"files": [], "incompleteSearch": True}
        parents, number = re.findall(r"'(\w+)' in parents", query["q"]), int(query.get("pageToken", 0))
        found = [self._described(e) for e in self.entries.values() if e.parent in parents and self._shows(query)]
        rows, more = self.page([f for f in found if not (f["trashed"] and "trashed=false" in query["q"])], number)
        return {"files": rows, "incompleteSearch": False, **({"nextPageToken": str(number + 1)} if more else {})}

    def _changes(self, query):
        start, number = map(int, query["pageToken"].split("-"))
        keys, more = self.page(self.log[start:] if self._shows(query) else [], number)
        changes = [{"fileId": key, "removed": key not in self.entries} for key in keys]
        for change in changes:
            if not change["removed"]:
                change["file"] = self._described(self.entries[change["fileId"]])
        onward = {"nextPageToken": f"{start}-{number + 1}"} if more else {"newStartPageToken": f"{len(self.log)}-0"}
        return {"changes": changes, **onward}

    def _described(self, entry):
        file = {"id": entry.id, "name": entry.name, "mimeType": entry.mime, "trashed": self.is_gone(entry)}
        file |= {"createdTime": stamp(entry.created), "modifiedTime": stamp(entry.modified)}
        if entry.parent:
            file["parents"] = [entry.parent]
        if self.shared_drive:
            file["driveId"] = self.shared_drive
        if entry.target:
            file["shortcutDetails"] = {"targetId": entry.target}
        if not entry.mime.startswith(NATIVE):
            file |= {"size": str(len(entry.body)), "md5Checksum": hashlib.md5(entry.body).hexdigest()}
        return file


def _chosen(value, query):
    """Only the fields that were asked for, or the few default ones."""
    default = "files id name mimeType changes fileId removed file nextPageToken newStartPageToken incompleteSearch"
    names = {"targetId", *re.findall(r"\w+", query.get("fields", default))}
    if isinstance(value, dict):
        return {name: _chosen(inner, query) for name, inner in value.items() if name in names}
    return [_chosen(inner, query) for inner in value] if isinstance(value, list) else value


@pytest.fixture
def drive_server():
    server = DriveServer()
    with serving(server.answer) as server.url:
        yield server
