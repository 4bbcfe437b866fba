"""Turns a letter into an e-mail, and hands it to an SMTP server or writes it to a folder."""

import re
import smtplib
import ssl
from contextlib import closing, suppress
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from pathlib import Path

from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.integrations.reports.renderer import Letter
from event_pipeline.integrations.reports.settings import SmtpSettings


class Refused(PipelineError):
    """The server is there, and will not take this message."""


def compose(letter: Letter, sender: Address, recipient: Address, identity: str) -> EmailMessage:
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"], message["To"], message["Subject"] = sender, recipient, letter.subject
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = f"<{identity}@{sender.domain}>"
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(letter.text)
    message.add_alternative(letter.html, subtype="html")
    return message


def send(smtp: SmtpSettings, message: EmailMessage) -> None:
    """Returns once the server has taken it. Raises Refused or Unavailable."""
    place = f"The mail server {smtp.host}:{smtp.chosen_port}"
    try:
        with closing(_connect(smtp)) as server:
            if smtp.security == "starttls":
                server.starttls(context=ssl.create_default_context())
            if smtp.user and smtp.password:
                server.login(smtp.user, smtp.password.get_secret_value())
            server.send_message(message)
            with suppress(OSError):  # the message is taken, however the goodbye goes
                server.quit()
    except smtplib.SMTPRecipientsRefused as error:
        [(code, reply)] = error.recipients.values()
        raise Refused(f"{place} refused the address: {_reply(code, reply)}. Check `recipients`.") from None
    except smtplib.SMTPDataError as error:
        raise Refused(f"{place} refused the message: {_reply(error.smtp_code, error.smtp_error)}.") from None
    except smtplib.SMTPAuthenticationError as error:
        raise Unavailable(f"{place} refused the user or password ({error.smtp_code}). Check reports.smtp.") from None
    except smtplib.SMTPResponseException as error:
        cause = _reply(error.smtp_code, error.smtp_error)
        raise Unavailable(f"{place} answered {cause}. Check reports.smtp and reports.sender.") from None
    except ssl.SSLCertVerificationError as error:
        raise Unavailable(
            f"{place} has a certificate that is not trusted: {error.verify_message.rstrip('.')}. "
            "Check the host's name, or name your authority's certificate in SSL_CERT_FILE."
        ) from None
    except OSError as error:
        cause = str(error.strerror or error).rstrip(".")
        raise Unavailable(f"{place} cannot be used: {cause}. Check its host, port and `security`.") from None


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


def _connect(smtp: SmtpSettings) -> smtplib.SMTP:
    if smtp.security == "tls":
        context = ssl.create_default_context()
        return smtplib.SMTP_SSL(smtp.host, smtp.chosen_port, timeout=smtp.timeout_seconds, context=context)
    return smtplib.SMTP(smtp.host, smtp.chosen_port, timeout=smtp.timeout_seconds)


def _reply(code: int, text: bytes | str) -> str:
    words = (text.decode(errors="replace") if isinstance(text, bytes) else text).split()
    return f"{code} {' '.join(words)[:200]}".rstrip(". ")
