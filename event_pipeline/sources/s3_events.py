"""An S3 prefix whose changes come through SQS. An event only says where to look, so order and repeats do not matter."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from urllib.parse import unquote_plus

from event_pipeline.sources.listing import Finding, Listed, Polled, SourceUnavailable
from event_pipeline.sources.pages import Pages
from event_pipeline.sources.s3 import S3Source, explained

MAX_MESSAGES = 2000
RECEIVE_SECONDS = 10
WAIT_SECONDS = 1  # with none, SQS asks only some of its servers
_AT_ONCE = 10
_LOOKERS = 8


class S3Events(S3Source):
    def __init__(self, uri: str, client: Any, queue: str, sqs: Any, relist_seconds: float) -> None:
        super().__init__(uri, client)
        self._queue, self._sqs, self._relist_seconds = queue, sqs, relist_seconds

    def poll(self, cursor: str | None, pages: Pages, wanted: Callable[[Listed], bool] = bool) -> Polled:
        """The cursor is the time of the last full listing."""
        keys, handles = set[str](), []
        for message in self._receive():
            # Anything else is left in the queue, for its owner or the redrive policy.
            if (objects := objects_in(message["Body"])) is not None:
                keys.update(key for bucket, key in objects if bucket == self.bucket and self.covers(key))
                handles.append(message["ReceiptHandle"])
        acknowledge, started = partial(self._delete, handles), time.time()
        if cursor is None or not 0 <= started - float(cursor) < self._relist_seconds:
            return Polled(self.list(), repr(started), acknowledge)
        with ThreadPoolExecutor(_LOOKERS) as pool:
            return Polled([item for item in pool.map(self.look_up, sorted(keys)) if item], cursor, acknowledge)

    def check(self) -> Iterator[Finding]:
        yield from super().check()
        tried = f"reach the queue {self._queue}"
        try:
            # Receiving would count towards a message's redrive limit.
            with explained("it cannot be read"):
                self._sqs.get_queue_attributes(QueueUrl=self._queue, AttributeNames=["QueueArn"])
            yield Finding(tried)
        except SourceUnavailable as error:
            yield Finding(tried, f"{error} Check `queue`, and allow sqs:GetQueueAttributes.")

    def _receive(self) -> Sequence[dict[str, str]]:
        messages: dict[str, dict[str, str]] = {}
        deadline = time.monotonic() + RECEIVE_SECONDS
        while len(messages) < MAX_MESSAGES and time.monotonic() < deadline:
            with explained(f"The queue {self._queue} cannot be read"):
                reply = self._sqs.receive_message(
                    QueueUrl=self._queue, MaxNumberOfMessages=_AT_ONCE, WaitTimeSeconds=WAIT_SECONDS
                )
            before = len(messages)
            # Only a message's latest handle deletes it.
            messages.update({message["MessageId"]: message for message in reply.get("Messages", ())})
            if len(messages) == before:
                break
        return list(messages.values())

    def _delete(self, handles: Sequence[str]) -> None:
        what = f"The files are recorded, but their events cannot be deleted from {self._queue}"
        for start in range(0, len(handles), _AT_ONCE):
            entries = [{"Id": str(n), "ReceiptHandle": h} for n, h in enumerate(handles[start : start + _AT_ONCE])]
            with explained(what):
                reply = self._sqs.delete_message_batch(QueueUrl=self._queue, Entries=entries)
            # An expired handle only means that the event comes again.
            for refused in reply.get("Failed", ()):
                if "AccessDenied" in refused["Code"]:
                    raise SourceUnavailable(f"{what}. Allow sqs:DeleteMessage.")


def objects_in(body: str) -> list[tuple[str, str]] | None:
    """The buckets and keys that a message names. None if it is not from S3, directly or through SNS or EventBridge."""
    try:
        event = json.loads(body)
        if event.get("Type") == "Notification":
            event = json.loads(event["Message"])
        if event.get("Event") == "s3:TestEvent":
            return []
        if event.get("source") == "aws.s3":
            # AWS does not say whether EventBridge encodes keys. A look at a key that is not there does no harm.
            bucket, key = event["detail"]["bucket"]["name"], event["detail"]["object"]["key"]
            return [(bucket, spelling) for spelling in dict.fromkeys([key, unquote_plus(key)])]
        found = [each["s3"] for each in event["Records"]]
        return [(each["bucket"]["name"], unquote_plus(each["object"]["key"])) for each in found]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
