"""Turns a letter into an e-mail, and hands it to an SMTP server or writes it to a folder."""

import re
from email.headerregistry import Address
from email.message import EmailMessage
from pathlib import Path

from event_pipeline.errors import Unavailable
from event_pipeline.integrations.reports.renderer import Letter
from event_pipeline.settings.mail import SmtpSettings
from event_pipeline.smtp import MailServer, new_message


def compose(letter: Letter, sender: Address, recipient: Address, identity: str) -> EmailMessage:
    message = new_message(sender, [recipient], letter.subject, identity)
    message.set_content(letter.text)
    message.add_alternative(letter.html, subtype="html")
    return message


def send(smtp: SmtpSettings, message: EmailMessage) -> None:
    """Returns once the server has taken it. Raises Refused or Unavailable."""
    MailServer(smtp, "reports", "`recipients`").send(message)


def write(folder: Path, message: EmailMessage, letter: Letter, name: str) -> Path:
    """NAME.eml, and NAME.html for a browser. Returns the latter."""
    stem = re.sub(r"[^\w@.+-]", "_", name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"{stem}.eml").write_bytes(message.as_bytes())
        (page := folder / f"{stem}.html").write_text(letter.html, encoding="utf-8")
    except OSError as error:
        raise Unavailable(f"{folder} cannot be written to: {error.strerror}. Check reports.folder.") from None
    return page
