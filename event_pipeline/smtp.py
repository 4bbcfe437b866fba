"""Hands e-mail to an SMTP server, for the integrations that send it."""

import smtplib
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from email.headerregistry import Address
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

from event_pipeline.errors import PipelineError, Unavailable
from event_pipeline.settings.mail import SmtpSettings


class Refused(PipelineError):
    """The server is there, and will not take this message."""


def new_message(sender: Address, recipients: Sequence[Address], subject: str, identity: str) -> EmailMessage:
    """With no content yet. A message that is sent again should have the same `identity`."""
    message = EmailMessage(SMTP.clone(cte_type="7bit"))
    message["From"], message["To"], message["Subject"] = sender, recipients, subject
    message["Date"] = formatdate(usegmt=True)
    message["Message-ID"] = f"<{identity}@{sender.domain}>"
    message["Auto-Submitted"] = "auto-generated"
    return message


@dataclass(frozen=True)
class MailServer:
    smtp: SmtpSettings
    section: str  # of the settings, where `smtp` and `sender` are
    addresses: str  # the setting that has the recipients

    def send(self, message: EmailMessage) -> str | None:
        """Returns once the server has taken it, with a complaint if it refused some of the addresses.

        Raises Refused or Unavailable.
        """
        with self._session() as server:
            refused = server.send_message(message)
        return self._refusal(", ".join(refused), refused) if refused else None

    def check(self, sender: Address) -> None:
        """Sign in and name the sender, and send nothing. Raises Unavailable."""
        with self._session() as server:
            server.ehlo_or_helo_if_needed()
            code, reply = server.mail(sender.addr_spec)
            if code != 250:
                raise smtplib.SMTPSenderRefused(code, reply, sender.addr_spec)

    @property
    def _place(self) -> str:
        return f"The mail server {self.smtp.host}:{self.smtp.chosen_port}"

    def _refusal(self, what: str, replies: Mapping[str, tuple[int, bytes]]) -> str:
        return f"{self._place} refused {what}: {_reply(*next(iter(replies.values())))}. Check {self.addresses}."

    @contextmanager
    def _session(self) -> Iterator[smtplib.SMTP]:
        smtp, place, section = self.smtp, self._place, self.section
        try:
            with closing(_connect(smtp)) as server:
                if smtp.security == "starttls":
                    server.starttls(context=ssl.create_default_context())
                if smtp.user and smtp.password:
                    server.login(smtp.user, smtp.password.get_secret_value())
                yield server
                with suppress(OSError):  # the message is taken, however the goodbye goes
                    server.quit()
        except smtplib.SMTPRecipientsRefused as error:
            raise Refused(self._refusal("the address", error.recipients)) from None
        except smtplib.SMTPDataError as error:
            raise Refused(f"{place} refused the message: {_reply(error.smtp_code, error.smtp_error)}.") from None
        except smtplib.SMTPAuthenticationError as error:
            cause = f"refused the user or password ({error.smtp_code})"
            raise Unavailable(f"{place} {cause}. Check {section}.smtp.") from None
        except smtplib.SMTPResponseException as error:
            cause = _reply(error.smtp_code, error.smtp_error)
            if error.smtp_code == 552:  # it is told the size along with the sender
                raise Refused(f"{place} refused the message as too large: {cause}.") from None
            raise Unavailable(f"{place} answered {cause}. Check {section}.smtp and {section}.sender.") from None
        except ssl.SSLCertVerificationError as error:
            raise Unavailable(
                f"{place} has a certificate that is not trusted: {error.verify_message.rstrip('.')}. "
                "Check the host's name, or name your authority's certificate in SSL_CERT_FILE."
            ) from None
        except OSError as error:
            cause = str(error.strerror or error).rstrip(".")
            raise Unavailable(f"{place} cannot be used: {cause}. Check its host, port and `security`.") from None


def _connect(smtp: SmtpSettings) -> smtplib.SMTP:
    if smtp.security == "tls":
        context = ssl.create_default_context()
        return smtplib.SMTP_SSL(smtp.host, smtp.chosen_port, timeout=smtp.timeout_seconds, context=context)
    return smtplib.SMTP(smtp.host, smtp.chosen_port, timeout=smtp.timeout_seconds)


def _reply(code: int, text: bytes | str) -> str:
    words = (text.decode(errors="replace") if isinstance(text, bytes) else text).split()
    return f"{code} {' '.join(words)[:200]}".rstrip(". ")
