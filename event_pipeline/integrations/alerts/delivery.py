"""Sends what is due in the outbox. Each channel has a thread, so a slow one holds up neither the others nor a load."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from threading import Thread

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.integrations.alerts import outbox, queue, sender, texts
from event_pipeline.integrations.alerts.message import Message
from event_pipeline.integrations.alerts.outbox import Entry, Mark
from event_pipeline.integrations.alerts.settings import alert_settings
from event_pipeline.ledger.database import Ledger, now
from event_pipeline.settings import Settings

# Seconds to wait after one, two, three... failures. Then hourly, for about a day.
BACK_OFF = (60, 120, 300, 900, 1800, 3600)
MAX_ATTEMPTS = 30
GAP_SECONDS = 1.0  # Slack takes one message a second
_MAX_SINGLES = 3
_ALWAYS_MERGED = ("batch_loaded", "file_failed")
_CUT_OFF = "no answer had come when the sender stopped"


@dataclass
class Delivery:
    sent: list[str] = field(default_factory=list)  # the channel of each message
    faults: dict[str, str] = field(default_factory=dict)  # by channel

    def warnings(self) -> list[str]:
        return [f'An alert to "{name}" is not sent yet: {fault}.' for name, fault in self.faults.items()]


def send_due(pipeline: Pipeline, seconds: float) -> Delivery:
    """Look for new events and send, for at most this long. What is left stays in the outbox."""
    queue.look(pipeline.ledger, pipeline.settings)
    delivery, began = Delivery(), time.monotonic()
    # The last send is left time to be answered.
    threads = {
        name: Thread(target=_serve, args=(pipeline, name, began + seconds * 0.6, delivery), daemon=True)
        for name in (alert_settings(pipeline.settings).channels if seconds else ())
    }
    for thread in threads.values():
        thread.start()
    for thread in threads.values():
        thread.join(max(began + seconds - time.monotonic(), 0))
    slow = {name: "the service is slow to answer" for name, thread in threads.items() if thread.is_alive()}
    return Delivery(list(delivery.sent), slow | delivery.faults)


def retry_now(ledger: Ledger, settings: Settings) -> None:
    with ledger.write() as db:
        outbox.revive(db, now())
        for name in alert_settings(settings).channels:
            outbox.set_mark(db, f"pause {name}", None)


def send_test(settings: Settings) -> Delivery:
    """To every channel, past the outbox."""
    delivery = Delivery()
    for name, channel in alert_settings(settings).channels.items():
        lines = (f'The channel "{name}" works. It gets: {", ".join(channel.events)}.',)
        message = Message(title="A test from event-pipeline", lines=lines, link=settings.review.address)
        if fault := sender.send(channel.url, message):
            delivery.faults[name] = fault
        else:
            delivery.sent.append(name)
    return delivery


def _serve(pipeline: Pipeline, name: str, last_start: float, delivery: Delivery) -> None:
    try:
        with pipeline.ledger.locks.attempt(f"alerts to {name}") as is_ours:
            while is_ours and (entries := _next_message(pipeline.ledger, name, last_start)):
                if fault := _send(pipeline.ledger, pipeline.settings, name, entries):
                    delivery.faults[name] = fault
                    return
                delivery.sent.append(name)
    except Exception as error:
        delivery.faults[name] = f"the outbox raised {type(error).__name__}"


def _next_message(ledger: Ledger, name: str, last_start: float) -> list[Entry]:
    """Waits for the channel's turn, unless that would come too late."""
    with ledger.read() as db:
        due, pause = outbox.due(db, name, now()), outbox.mark(db, f"pause {name}")
    wait = max((pause.when - now()).total_seconds(), 0) if pause else 0
    if not due or time.monotonic() + wait > last_start:
        return []
    time.sleep(wait)
    # A message that its service keeps refusing must not take others down with it.
    first = min(due, key=lambda entry: entry.attempts)
    alike = [entry for entry in due if entry.event == first.event]
    return alike if first.event in _ALWAYS_MERGED or len(alike) > _MAX_SINGLES else [first]


def _send(ledger: Ledger, settings: Settings, name: str, entries: Sequence[Entry]) -> str | None:
    channel = alert_settings(settings).channels[name]
    messages = [Message.model_validate_json(entry.message) for entry in entries]
    message = messages[0] if len(messages) == 1 else texts.digest(entries[0].event, messages, settings.review)
    attempts = 1 + min(entry.attempts for entry in entries)
    again = now() + timedelta(seconds=BACK_OFF[min(attempts, len(BACK_OFF)) - 1])
    # Noted as a failure first, in case this process ends before the answer.
    with ledger.write() as db:
        outbox.change(db, entries, attempts=attempts, due_at=again, error=_CUT_OFF)
        outbox.set_mark(db, f"pause {name}", Mark(now() + timedelta(seconds=BACK_OFF[0])))
    fault = sender.send(channel.url, message if channel.send_values else message.replace(details=()))
    with ledger.write() as db:
        if fault:
            outbox.change(db, entries, error=fault, status="abandoned" if attempts >= MAX_ATTEMPTS else "waiting")
        else:
            outbox.change(db, entries, error=None, status="sent", sent_at=now())
            outbox.set_mark(db, f"pause {name}", Mark(now() + timedelta(seconds=GAP_SECONDS)))
    return fault
