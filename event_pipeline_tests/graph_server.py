"""A stand-in for Microsoft Graph's drives, its sign-in service, and the other host that serves downloads."""

import base64
import hashlib

import pytest

from event_pipeline_tests.drive_server import Store, serving, stamp

DRIVE = "b!Library-1"


class GraphServer(Store):
    secret = "secret-of-the-app"

    def __init__(self):
        super().__init__()
        self.url = self.download_url = None
        self.uri = f"sharepoint://{DRIVE}/drops"
        self.link_host = None  # where paging links point, if not here
        self.gives_hashes, self.cuts_downloads = True, False
        self.downloads, self._epoch = [], 0

    @property
    def settings(self):
        return {
            "tenant_id": "tenant",
            "client_id": "app",
            "client_secret": self.secret,
            "endpoint": f"{self.url}/v1.0",
            "login_endpoint": self.url,
            "retry_seconds": 0.5,
        }

    def expire_delta_links(self):
        self._epoch += 1

    def error(self, status, code):
        return status, {"error": {"code": code, "message": code}}, {}

    def sign_in(self, call):
        if call.path.startswith("/v1.0/"):
            return None
        if not call.path.startswith("/tenant/"):
            return 400, {"error": "invalid_tenant"}, {}
        if call.path.endswith("/openid-configuration"):
            tenant = f"{self.url.replace('http:', 'https:')}/tenant"
            places = {"authorization_endpoint": "authorize", "token_endpoint": "token", "issuer": "v2.0"}
            return 200, {name: f"{tenant}/{place}" for name, place in places.items()}, {}
        sent = [call.form.get(name) for name in ("grant_type", "client_secret", "scope")]
        if sent == ["client_credentials", self.secret, f"{self.url}/.default"]:
            return self.grant()
        return 401, {"error": "invalid_client", "error_codes": [7000215], "error_description": f"Not {sent[1]}"}, {}

    def route(self, call):
        if call.path == "/v1.0/sites/example.test:/sites/Partners:/drives":
            library = {"id": DRIVE, "name": "Documents", "webUrl": "https://example.test/Shared%20Documents"}
            return 200, {"value": [library]}, {}
        parts = call.path.removeprefix(f"/v1.0/drives/{DRIVE}/").split("/")
        if parts == ["root"]:
            return 200, self._described(self.top), {}
        if parts == ["root", "delta"]:
            return self._delta(call.query)
        entry = self.entries.get(parts[1]) if parts[0] == "items" else None
        if not entry or self.is_gone(entry):
            return self.error(404, "itemNotFound")
        if parts[2:] == ["content"]:
            return 302, b"", {"Location": f"{self.download_url}/download/{entry.id}?tempauth=secret-signature"}
        return 200, {**self._described(entry), "cTag": f'"c:{{{entry.id}}},{entry.edits}"'}, {}

    def download(self, call):
        self.downloads.append(call)
        if "Authorization" in call.headers or call.query.get("tempauth") != "secret-signature":
            return self.error(401, "unauthenticated")
        self.before_download()
        body = self.entries[call.path.rpartition("/")[2]].body
        return self.failure_for(call) or (200, body, {"Content-Length": len(body) + self.cuts_downloads})

    def _delta(self, query):
        link = f"{self.link_host or self.url}/v1.0/drives/{DRIVE}/root/delta"
        epoch, start, end, number = map(int, query.get("token", f"{self._epoch}_0_0_0").split("_"))
        if epoch != self._epoch:
            return *self.error(410, "resyncChangesApplyDifferences")[:2], {"Location": link}
        end = end or len(self.log)
        # Children come before their parents, and an item as often as it changed.
        entries = [self.entries[key] for key in reversed(self.log[start:end])]
        rows, more = self.page([entry for entry in entries if start or not self.is_gone(entry)], number)
        value = [{"id": e.id, "deleted": {}} if self.is_gone(e) else self._described(e) for e in rows]
        if "$select" in query:
            link += f"?$select={query['$select']}&"
            value = [{name: row[name] for name in query["$select"].split(",") if name in row} for row in value]
        else:
            link += "?"
        if more:
            return 200, {"value": value, "@odata.nextLink": f"{link}token={epoch}_{start}_{end}_{number + 1}"}, {}
        return 200, {"value": value, "@odata.deltaLink": f"{link}token={epoch}_{end}_0_0"}, {}

    def _described(self, entry):
        item = {"id": entry.id, "name": entry.name, "eTag": f'"{{{entry.id}}},{entry.modified}"'}
        item["lastModifiedDateTime"] = stamp(entry.modified)
        item |= {"parentReference": {"driveId": DRIVE, "id": entry.parent}} if entry.parent else {"root": {}}
        if entry.body is None:
            return {**item, "folder": {}}
        # As long as a quickXorHash, which clients treat as opaque.
        hashes = {"quickXorHash": base64.b64encode(hashlib.sha1(entry.body).digest()).decode()}
        return {**item, "size": len(entry.body), "file": {"hashes": hashes} if self.gives_hashes else {}}


@pytest.fixture
def graph_server():
    server = GraphServer()
    with serving(server.answer) as server.url, serving(server.download) as server.download_url:
        yield server
