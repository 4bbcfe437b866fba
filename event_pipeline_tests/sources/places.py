"""Each kind of source, with what a partner can do there."""

import hashlib
import os
import time
import uuid
from contextlib import contextmanager

import boto3

from event_pipeline.core.approve import decisions
from event_pipeline.core.intake import discovery
from event_pipeline.core.run import run_batch
from event_pipeline.ledger import batches, files
from event_pipeline.ledger.file_record import IN_MOTION
from event_pipeline_tests.drive_server import serving
from event_pipeline_tests.homes import TABLE


def tick(home):
    """What the sensors do, with every plan approved. Returns the files that were new, as they ended."""
    pipeline = home.pipeline
    watched = [(feed, source) for feed in pipeline.settings.feeds for source in feed.sources]
    ids = [file.id for each in watched for file in discovery.watch(pipeline, *each).fresh]
    for _ in range(4):
        with pipeline.ledger.read() as db:
            moving = {file.batch for file in files.find(db, state=IN_MOTION)}
            due = [batch.key for batch in batches.due(db) if batch.key in moving]
        for key in due:
            run_batch(pipeline, key)
        for plan_id in home.pending()[:1]:
            decisions.approve_unattended(pipeline, plan_id, "tester")
    with pipeline.ledger.read() as db:
        return files.among(db, "id", ids)


def states(found):
    return [str(file.state) for file in found]


class Place:
    has_folders, settle_seconds = True, 0

    def sections(self):
        return {}

    def sources(self):
        return [{"uri": self.uri}]

    def configure(self, home, table=TABLE, **options):
        feed = {"name": "drops", "table": table, "sources": [source | options for source in self.sources()]}
        home.configure(feeds=[feed], **self.sections())

    def tick(self, home, **options):
        """With new clients, as in a sensor."""
        time.sleep(self.settle_seconds)
        self.configure(home, **options)
        return tick(home)


class Folder(Place):
    def __init__(self, path):
        self.path, self.uri = path, str(path)
        path.mkdir()

    def put(self, name, body):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(body)

    def rename(self, old, new):
        (self.path / new).parent.mkdir(parents=True, exist_ok=True)
        (self.path / old).rename(self.path / new)

    def touch(self, name):
        os.utime(self.path / name, (time.time() + 5,) * 2)

    def delete(self, name):
        (self.path / name).unlink()

    @contextmanager
    def outage(self):
        away = self.path.rename(self.path.with_name("unmounted"))
        yield "No such file"
        away.rename(self.path)


class Bucket(Place):
    def __init__(self, bucket, monkeypatch, prefix="in", queue=None):
        self.bucket, self.queue, self._monkeypatch, self._prefix = bucket, queue, monkeypatch, prefix
        self.uri = f"s3://{bucket.name}/{prefix}"

    def notify_new_queue(self):
        self.sqs = boto3.client("sqs")
        self.queue = self.sqs.create_queue(QueueName=uuid.uuid4().hex, Attributes={"VisibilityTimeout": "0"})[
            "QueueUrl"
        ]
        arn = self.sqs.get_queue_attributes(QueueUrl=self.queue, AttributeNames=["QueueArn"])["Attributes"]["QueueArn"]
        rule = {"QueueArn": arn, "Events": ["s3:ObjectCreated:*", "s3:ObjectRemoved:*"]}
        self.bucket.Notification().put(NotificationConfiguration={"QueueConfigurations": [rule]})
        return self

    def sources(self):
        return [{"uri": self.uri, "queue": self.queue}]

    def put(self, name, body):
        self._object(name).put(Body=body)

    def rename(self, old, new):
        self.put(new, self._object(old).get()["Body"].read())
        self.delete(old)

    def touch(self, name):
        """S3's times are in seconds."""
        time.sleep(max(0, self._object(name).last_modified.timestamp() + 1.05 - time.time()))
        self.put(name, self._object(name).get()["Body"].read())

    def delete(self, name):
        self._object(name).delete()

    @contextmanager
    def outage(self):
        def refuse(call):
            if "X-Amz-Target" in call.headers:
                return 403, {"__type": "AccessDenied", "message": "Access Denied"}, {}
            return 403, b"<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", {}

        with serving(refuse) as url, self._monkeypatch.context() as patch:
            patch.setenv("AWS_ENDPOINT_URL", url)
            yield "AccessDenied"

    def _object(self, name):
        return self.bucket.Object(f"{self._prefix}/{name}")


class StandIn(Place):
    """Drive or SharePoint."""

    def __init__(self, section, server):
        self._section, self._server, self.uri = section, server, server.uri
        self.put, self.rename, self.touch, self.delete = server.put, server.rename, server.touch, server.delete

    def sections(self):
        return {self._section: self._server.settings}

    @contextmanager
    def outage(self):
        self._server.fail(503)
        yield "503"
        self._server.recover()


class Site(Place):
    """Each published file is a source of its own."""

    has_folders = False

    def __init__(self):
        self.url, self.bodies, self.calls, self.override = None, {}, [], None
        self.validators = lambda body: {"ETag": f'"{hashlib.md5(body).hexdigest()}-{self._touches}"'}
        self._touches = 0

    @property
    def uri(self):
        return self.sources()[0]["uri"]

    def sources(self):
        return [{"uri": f"{self.url}/{name}", "partner": name.partition("/")[0]} for name in self.bodies]

    def answer(self, call):
        self.calls.append(call)
        if self.override:
            return self.override(call)
        if (body := self.bodies.get(call.path[1:])) is None:
            return 404, b"", {}
        validators = self.validators(body)
        asked = {call.headers["If-None-Match"], call.headers["If-Modified-Since"]}
        return (304, b"", {}) if asked & set(validators.values()) else (200, body, validators)

    def put(self, name, body):
        self.bodies[name] = body.encode()

    def rename(self, old, new):
        self.bodies[new] = self.bodies.pop(old)

    def touch(self, name):
        self._touches += 1

    def delete(self, name):
        del self.bodies[name]

    @contextmanager
    def outage(self):
        self.override = lambda call: (503, b"", {})
        yield "503"
        self.override = None
