"""Sends changes to a Kafka topic as JSON, and waits until the brokers have acknowledged every one."""

import base64
import json
import logging
import math
from collections.abc import Iterable
from datetime import date, time
from decimal import Decimal
from typing import Any

import pyarrow as pa

from event_pipeline.errors import PipelineError, Unavailable, install_step
from event_pipeline.iceberg.python_values import python_rows
from event_pipeline.integrations.kafka.settings import GUARANTEES, KafkaSettings

_ROWS_AT_ONCE = 1000
_QUEUE_KIB = 32 * 1024
# librdkafka would write to standard error, where nothing hides credentials.
_UNHEARD = logging.Logger("librdkafka", logging.CRITICAL + 1)


class Topic:
    def __init__(self, settings: KafkaSettings, name: str) -> None:
        try:
            from confluent_kafka import KafkaException, Producer
        except ImportError:
            raise PipelineError(f"Publishing needs the kafka extra. {install_step('kafka')}") from None
        self._settings, self._name = settings, name
        self._refusal: Any = None
        self._trouble = ""
        config: dict[str, Any] = {
            "bootstrap.servers": settings.brokers,
            "client.id": "event-pipeline",
            "message.timeout.ms": int(settings.timeout_seconds * 1000),
            "queue.buffering.max.kbytes": _QUEUE_KIB,
            "partitioner": "murmur2_random",  # a key's partition is then the one that Java clients choose
            "enable.metrics.push": False,
        }
        if settings.password:
            config |= {
                "security.protocol": "SASL_SSL",
                "sasl.mechanism": "PLAIN",
                "sasl.username": settings.username,
                "sasl.password": settings.password.get_secret_value(),
            }
        try:
            self._producer = Producer(
                {**config, **settings.client, **GUARANTEES, "error_cb": self._note, "logger": _UNHEARD}
            )
        except KafkaException as error:
            raise PipelineError(settings.without_secrets(f"kafka.client: {error.args[0].str()}")) from None

    def send(self, batches: Iterable[pa.RecordBatch]) -> int:
        """Returns how many messages there were."""
        count = 0
        try:
            for batch in batches:
                for start in range(0, len(batch), _ROWS_AT_ONCE):
                    for row in python_rows(batch.slice(start, _ROWS_AT_ONCE)):
                        self._produce(row["_row_id"], json.dumps(_plain(row), ensure_ascii=False).encode())
                    self._poll(0)
                count += len(batch)
            while self._producer.flush(0.2):
                self._poll(0)
            self._poll(0)
        except BaseException:
            self._producer.purge()
            raise
        return count

    def _produce(self, row_id: int, value: bytes) -> None:
        from confluent_kafka import KafkaException

        while True:
            try:
                self._producer.produce(self._name, value, str(row_id).encode(), on_delivery=self._delivered)
                return
            except BufferError:
                if not len(self._producer):
                    raise self._failure(f"row {row_id} is larger than queue.buffering.max.kbytes") from None
                self._poll(0.1)
            except KafkaException as error:
                raise self._failure(f"row {row_id}: {error.args[0].str()}") from None

    def _poll(self, seconds: float) -> None:
        from confluent_kafka import KafkaException

        try:
            self._producer.poll(seconds)
        except KafkaException as error:
            raise self._failure(error.args[0].str()) from None
        if self._refusal is not None:
            raise self._failure(self._refusal.str())

    def _delivered(self, error: Any, _message: Any) -> None:
        if self._refusal is None:
            self._refusal = error

    def _note(self, error: Any) -> None:
        if error.name() != "_ALL_BROKERS_DOWN":  # which follows the cause, and hides it
            self._trouble = f" ({error.str()})"

    def _failure(self, cause: str) -> Unavailable:
        return Unavailable(
            self._settings.without_secrets(
                f"Kafka at {self._settings.brokers} did not take the changes for the topic {self._name}: "
                f"{cause}{self._trouble}. They will be sent again. Check the brokers, the topic and `kafka` in the "
                "settings."
            )
        )


def _plain(value: Any) -> Any:
    """Decimals are text, since most readers of JSON would round a number."""
    match value:
        case dict():
            return {name: _plain(item) for name, item in value.items()}
        case list():
            return [_plain(item) for item in value]
        case Decimal():
            return f"{value:f}"
        case date() | time():
            return value.isoformat()
        case bytes():
            return base64.b64encode(value).decode()
        case float() if not math.isfinite(value):
            return json.dumps(value)
    return value
