"""Sends you a mail such as a partner would get. Nothing is recorded."""

from dataclasses import replace
from uuid import uuid4

from event_pipeline.core.pipeline import Pipeline
from event_pipeline.errors import PipelineError, UsageError
from event_pipeline.integrations.alerts.feedback.attachment import report_of, workbook
from event_pipeline.integrations.alerts.feedback.letter import Letter, letter_about
from event_pipeline.integrations.alerts.feedback.refusals import refusals_of
from event_pipeline.integrations.alerts.feedback.server import server_of
from event_pipeline.integrations.alerts.settings import FeedbackSettings
from event_pipeline.ledger import files, tables
from event_pipeline.ledger.file_record import State
from event_pipeline.settings.mail import parse_address


def send_trial(pipeline: Pipeline, feedback: FeedbackSettings, address: str, partner: str | None) -> None:
    """With a partner it has their quarantined rows, and otherwise one that is made up."""
    try:
        mailbox = parse_address(address).addr_spec.lower()
    except ValueError as error:
        raise UsageError(f"--test: {error}.") from None
    owners = [
        name
        for name, addresses in feedback.partners.items()
        if mailbox in (parse_address(each).addr_spec.lower() for each in addresses)
    ]
    if partner and owners and partner not in owners:
        raise PipelineError(f"{mailbox} is an address of {owners[0]}, who must not get {partner}'s rows. Give another.")
    letter = _real(pipeline, feedback, partner) if partner else _made_up()
    letter = replace(letter, subject=f"Test: {letter.subject}")
    replace(server_of(feedback), addresses="--test").send(letter.message(feedback.sender, [address], uuid4().hex))


def _real(pipeline: Pipeline, feedback: FeedbackSettings, partner: str) -> Letter:
    with pipeline.ledger.read() as db:
        own = files.find(db, tables.files.c.rows_quarantined > 0, partner=partner, state=State.LOADED)
    refusals = [each for each in refusals_of(pipeline.lake, own) if len(each.lines)]
    if not refusals:
        raise PipelineError(f'No rows of "{partner}" are refused. Check the name, or leave out --partner.')
    return letter_about(refusals, report_of(pipeline, feedback, refusals), pipeline.settings, feedback)


def _made_up() -> Letter:
    report = workbook([("example.csv", 2, 'count: "many" is not a number', "1,many")])
    return Letter("mail to partners works", "The attached report has one row, which is made up.\n", report)
