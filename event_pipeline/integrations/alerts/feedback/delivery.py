"""Mails each partner the refused rows that they have not been told of.

What is owed follows from the ledger's files, so a crash loses nothing. Rows count as told once the server has them.
"""

import hashlib
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.integrations.alerts.feedback import backlog, records
from event_pipeline.integrations.alerts.feedback.attachment import report_of
from event_pipeline.integrations.alerts.feedback.letter import Letter, letter_about
from event_pipeline.integrations.alerts.feedback.records import Mail
from event_pipeline.integrations.alerts.feedback.refusals import Refusal, refusals_of, row_keys
from event_pipeline.integrations.alerts.feedback.server import server_of
from event_pipeline.integrations.alerts.settings import FeedbackSettings, alert_settings
from event_pipeline.ledger import files, tombstones
from event_pipeline.ledger.database import now
from event_pipeline.ledger.file_record import IN_MOTION, FileRecord
from event_pipeline.smtp import Refused

# Seconds to wait after one, two, three... failures. A mail is never given up.
BACK_OFF = (60, 120, 300, 900, 1800, 3600, 3600, 3600, 3600, 6 * 3600)
# A batch can take several commits. Its mail waits this long for the last one.
MAX_WAIT = timedelta(minutes=30)
_CUT_OFF = "No answer had come when the sender stopped."


@dataclass
class Delivery:
    sent: list[str] = field(default_factory=list)  # partners
    faults: dict[str, str] = field(default_factory=dict)  # by partner
    outage: str | None = None  # once the server is found to be down, it is not waited for again

    def warnings(self) -> list[str]:
        return [
            f"The mail to {partner} {'missed an address' if partner in self.sent else 'is not sent yet'}. {fault}"
            for partner, fault in self.faults.items()
        ]


def send_feedback(pipeline: Pipeline, seconds: float | None = None) -> Delivery:
    """With `seconds`, no mail is begun after that long, and another sender is not waited for."""
    delivery, feedback, locks = Delivery(), alert_settings(pipeline.settings).feedback, pipeline.ledger.locks
    last_start = time.monotonic() + (float("inf") if seconds is None else seconds)
    backlog.set_aside(pipeline)
    with locks.hold(records.LOCK) if seconds is None else locks.attempt(records.LOCK) as is_ours:
        if feedback and is_ours is not False:
            for partner, changed in _due(pipeline, feedback).items():
                if time.monotonic() > last_start:
                    break
                try:
                    _serve(pipeline, feedback, partner, changed, delivery)
                except Exception as error:  # a table that cannot be read must not hold up the other partners
                    cause = error if isinstance(error, PipelineError) else f"It stopped with {type(error).__name__}."
                    delivery.faults[partner] = f"{cause} Try: event-pipeline verify."
    return delivery


def _due(pipeline: Pipeline, feedback: FeedbackSettings) -> dict[str, list[FileRecord]]:
    """The partners to look at, each with the files that may have news."""
    due: dict[str, list[FileRecord]] = defaultdict(list)
    with pipeline.ledger.read() as db:
        waiting = records.newest(db, status="waiting")
        resting = {mail.partner for mail in waiting if mail.due_at > now()}
        partners = set(feedback.partners) - resting - set(tombstones.being_forgotten(db))
        for file in records.changed_files(db, partners):
            due[file.partner].append(file)
    return {mail.partner: [] for mail in waiting if mail.partner in partners} | due


def _serve(
    pipeline: Pipeline, feedback: FeedbackSettings, partner: str, changed: Sequence[FileRecord], delivery: Delivery
) -> None:
    if _is_still_loading(pipeline, changed):
        return
    news = _news(pipeline, changed)
    with pipeline.ledger.read() as db:
        mail = next(iter(records.newest(db, 1, partner=partner, status="waiting")), None)
    if news:
        letter = letter_about(news, report_of(pipeline, feedback, news), pipeline.settings, feedback)
        _send(pipeline, feedback, _attempt(pipeline, feedback, partner, mail, letter), letter, news, delivery)
    elif mail:
        with pipeline.ledger.write() as db:
            records.change(db, mail, status="cancelled", error="Its rows had left the quarantine.")


def _is_still_loading(pipeline: Pipeline, changed: Sequence[FileRecord]) -> bool:
    """Whether more of the partner's files are on their way in the same batches."""
    if not changed or any(file.loaded_at and file.loaded_at < now() - MAX_WAIT for file in changed):
        return False
    with pipeline.ledger.read() as db:
        batches = {file.batch for file in changed}
        return bool(files.among(db, "batch", batches, partner=changed[0].partner, state=IN_MOTION, cause=None))


def _news(pipeline: Pipeline, changed: Sequence[FileRecord]) -> list[Refusal]:
    """Files with none are noted, and not read again until they change."""
    refusals = refusals_of(pipeline.lake, changed)
    with pipeline.ledger.read() as db:
        untold = [Refusal(file, np.setdiff1d(lines, records.told(db, file))) for file, lines in refusals]
    with pipeline.ledger.write() as db:
        records.note_told(db, [each for each in untold if not len(each.lines)])
    return [each for each in untold if len(each.lines)]


def _attempt(pipeline: Pipeline, feedback: FeedbackSettings, partner: str, mail: Mail | None, letter: Letter) -> Mail:
    """Noted as a failure first, in case this process ends before the answer."""
    content = {"recipients": ", ".join(feedback.partners[partner]), "subject": letter.subject, "text": letter.text}
    with pipeline.ledger.write() as db:
        mail = mail or records.add(db, partner, **content)
        again = now() + timedelta(seconds=BACK_OFF[min(mail.attempts, len(BACK_OFF) - 1)])
        records.change(db, mail, **content, attempts=mail.attempts + 1, due_at=again, error=_CUT_OFF)
    return mail


def _send(
    pipeline: Pipeline,
    feedback: FeedbackSettings,
    mail: Mail,
    letter: Letter,
    news: Sequence[Refusal],
    delivery: Delivery,
) -> None:
    # A mailbox may drop a message whose id it has seen, so only one with the same rows has the same id.
    identity = hashlib.sha256(f"{mail.id} {mail.created_at}".encode() + row_keys(news).tobytes()).hexdigest()[:32]
    message = letter.message(feedback.sender, feedback.partners[mail.partner], identity)
    fault, is_sent = delivery.outage, False
    try:
        if not fault:
            fault, is_sent = server_of(feedback).send(message), True
    except Refused as error:
        fault = str(error)
    except Unavailable as error:
        fault = delivery.outage = str(error)
    with pipeline.ledger.write() as db:
        records.change(db, mail, error=fault)
        if is_sent:
            records.change(db, mail, status="sent", sent_at=now())
            records.note_told(db, news)
            delivery.sent.append(mail.partner)
    if fault:
        delivery.faults[mail.partner] = fault
