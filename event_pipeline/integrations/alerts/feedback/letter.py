"""What a mail to a partner says. Its headers have nothing from a file, not even a name."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from email.message import EmailMessage

from event_pipeline.core.views.quarantine import name_for_partner
from event_pipeline.integrations.alerts.feedback.attachment import NAME, Attachment
from event_pipeline.integrations.alerts.feedback.refusals import Refusal
from event_pipeline.integrations.alerts.message import one_line
from event_pipeline.integrations.alerts.settings import FeedbackSettings
from event_pipeline.plans.summaries import counted
from event_pipeline.settings import Settings
from event_pipeline.settings.mail import parse_address
from event_pipeline.smtp import new_message

_WHOLE_FILE = "Please correct these rows, and send each whole file again under the same name."
_ONLY_THE_ROWS = "Please correct these rows, and send only them, in a new file with the same headers."
# By write mode. The wrong advice would double rows, or put old ones over new.
_NEXT_STEPS = {
    "append": _ONLY_THE_ROWS,
    "upsert": _ONLY_THE_ROWS,
    "snapshot": "Please correct these rows, and send a complete file, since each one replaces the last.",
}
_MAX_FILES_NAMED = 20
_XLSX = "vnd.openxmlformats-officedocument.spreadsheetml.sheet"


@dataclass(frozen=True)
class Letter:
    subject: str
    text: str
    attachment: Attachment

    def message(self, sender: str, recipients: Sequence[str], identity: str) -> EmailMessage:
        message = new_message(parse_address(sender), list(map(parse_address, recipients)), self.subject, identity)
        message.set_content(self.text)
        message.add_attachment(self.attachment.content, "application", _XLSX, filename=NAME)
        return message


def letter_about(
    refusals: Sequence[Refusal], attachment: Attachment, settings: Settings, feedback: FeedbackSettings
) -> Letter:
    count = sum(len(lines) for _, lines in refusals)
    files = "your file" if len(refusals) == 1 else f"{len(refusals):,} of your files"
    subject = f"{counted(count, 'row')} of {files} could not be loaded"
    by_step: dict[str, list[Refusal]] = defaultdict(list)
    for refusal in refusals:
        by_step[_NEXT_STEPS.get(settings.table(refusal.file.table_name or "").mode, _WHOLE_FILE)].append(refusal)
    about = f"The attached {NAME} gives each row as you sent it, with its file, its line and the problem."
    if attachment.rows < count:
        about += f" It has room for only {attachment.rows:,} of them. Reply to this mail to ask for the rest."
    steps = [paragraph for step, own in by_step.items() for paragraph in (_listed(own), step)]
    paragraphs = [f"{subject}.", about, *steps, feedback.note.strip()]
    return Letter(subject, "\n\n".join(filter(None, paragraphs)) + "\n", attachment)


def _listed(refusals: Sequence[Refusal]) -> str:
    listed = [
        f"- {one_line(name_for_partner(file), 200)}, received {file.arrived_at:%Y-%m-%d %H:%M} UTC: "
        f"{counted(len(lines), 'row')} refused, {file.rows_loaded:,} loaded"
        for file, lines in refusals[:_MAX_FILES_NAMED]
    ]
    more = len(refusals) - len(listed)
    return "\n".join(listed + [f"- and {counted(more, 'more file')}"] * bool(more))
