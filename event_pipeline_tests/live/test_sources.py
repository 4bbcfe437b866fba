"""The sources' contract against real accounts. docs/reference/sources/README.md names the variables."""

import os
import uuid
from pathlib import PurePosixPath
from urllib.parse import quote

import boto3
import pytest

from event_pipeline_tests.sources.contract import Contract
from event_pipeline_tests.sources.places import Bucket, Place

GRAPH = "https://graph.microsoft.com/v1.0"
SETTLE_SECONDS = 20  # a change feed lags behind a write


def given(*names):
    variables = [f"EVENT_PIPELINE_LIVE_{name}" for name in names]
    if missing := [name for name in variables if not os.environ.get(name)]:
        pytest.skip(f"{missing[0]} is not set")
    return [os.environ[name] for name in variables]


def scratch_name():
    return f"event-pipeline-test-{uuid.uuid4().hex[:12]}"


class LiveDrive(Place):
    settle_seconds = SETTLE_SECONDS

    def __init__(self, key_path, parent):
        from google.oauth2.service_account import Credentials
        from googleapiclient.discovery import build

        self._key_path = os.path.realpath(key_path)
        account = Credentials.from_service_account_file(key_path, scopes=["https://www.googleapis.com/auth/drive"])
        self._files = build("drive", "v3", credentials=account).files()
        self._ids = {".": self._make_folder(scratch_name(), parent)}
        self.uri = f"gdrive://{self._ids['.']}"

    def sections(self):
        return {"drive": {"key_path": self._key_path}}

    def put(self, name, body):
        from googleapiclient.http import MediaInMemoryUpload

        media = MediaInMemoryUpload(body.encode(), "text/csv")
        if name in self._ids:
            self._update(name, media_body=media)
        else:
            self._ids[name] = self._create(PurePosixPath(name).name, self._parent(name), media=media)

    def rename(self, old, new):
        before, after = self._parent(old), self._parent(new)
        move = {"removeParents": before, "addParents": after} if before != after else {}
        self._update(old, body={"name": PurePosixPath(new).name}, **move)
        self._ids[new] = self._ids.pop(old)

    def touch(self, name):
        self._update(name, body={"description": scratch_name()})

    def delete(self, name):
        self._update(name, body={"trashed": True})
        del self._ids[name]

    def _parent(self, name):
        path = PurePosixPath(name).parent
        if str(path) not in self._ids:
            self._ids[str(path)] = self._make_folder(path.name, self._parent(path))
        return self._ids[str(path)]

    def _make_folder(self, name, parent):
        return self._create(name, parent, mimeType="application/vnd.google-apps.folder")

    def _create(self, name, parent, media=None, **fields):
        body = {"name": name, "parents": [parent], **fields}
        return self._files.create(body=body, media_body=media, supportsAllDrives=True).execute(num_retries=3)["id"]

    def _update(self, name, **change):
        self._files.update(fileId=self._ids[name], supportsAllDrives=True, **change).execute(num_retries=3)


class LiveSharePoint(Place):
    settle_seconds = SETTLE_SECONDS

    def __init__(self, tenant, client, secret, drive):
        import msal

        self._section = {"tenant_id": tenant, "client_id": client, "client_secret": secret}
        self._app = msal.ConfidentialClientApplication(client, secret, f"https://login.microsoftonline.com/{tenant}")
        self._drive, self._folder = drive, scratch_name()
        self.uri = f"sharepoint://{drive}/{self._folder}"

    def sections(self):
        return {"sharepoint": self._section}

    def put(self, name, body):
        self._call("PUT", name, ":/content", data=body.encode())

    def rename(self, old, new):
        path = PurePosixPath(new)
        parent = self._call("GET", path.parent).json()["id"]
        self._call("PATCH", old, json={"name": path.name, "parentReference": {"id": parent}})

    def touch(self, name):
        self._call("PATCH", name, json={"fileSystemInfo": {"lastModifiedDateTime": "2025-01-01T00:00:00Z"}})

    def delete(self, name):
        self._call("DELETE", name)

    def _call(self, method, name, action="", **body):
        import requests

        token = self._app.acquire_token_for_client(["https://graph.microsoft.com/.default"])["access_token"]
        url = f"{GRAPH}/drives/{self._drive}/root:/{quote(str(PurePosixPath(self._folder, name)))}{action}"
        reply = requests.request(method, url, headers={"Authorization": f"Bearer {token}"}, timeout=60, **body)
        reply.raise_for_status()
        return reply


@pytest.fixture(params=["s3", "s3_with_queue", "drive", "sharepoint"])
def place(request, monkeypatch):
    """A new folder, which is deleted afterwards."""
    if request.param.startswith("s3"):
        name, *queue = given("S3_BUCKET", *(["SQS_QUEUE"] if request.param == "s3_with_queue" else []))
        prefix = scratch_name()
        made = Bucket(boto3.resource("s3").Bucket(name), monkeypatch, prefix, *queue)
        made.settle_seconds = SETTLE_SECONDS if queue else 0
        yield made
        made.bucket.objects.filter(Prefix=f"{prefix}/").delete()
        return
    if request.param == "drive":
        made = LiveDrive(*given("DRIVE_KEY_PATH", "DRIVE_FOLDER"))
    else:
        made = LiveSharePoint(*given(*(f"SHAREPOINT_{name}" for name in ("TENANT", "CLIENT", "SECRET", "DRIVE"))))
    yield made
    made.delete(".")


class TestRealAccounts(Contract):
    pass
