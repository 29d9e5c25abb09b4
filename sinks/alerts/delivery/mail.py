"""Sends messages by SMTP. Those of one incident make one thread."""

from __future__ import annotations

import smtplib
import ssl
from collections.abc import Sequence
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from urllib.parse import unquote, urlsplit

from wakeline.schemas.incidents import Message, News
from wakeline.sinks.alerts.delivery import chat
from wakeline.sinks.alerts.delivery.result import DEADLINE_SECONDS, PostResult, with_reason
from wakeline.sinks.alerts.settings import Route


class Mail:
    def __init__(self, route: Route, page_url: str) -> None:
        self._route, self._page_url, self._url = route, page_url, urlsplit(route.url)
        self._tls = ssl.create_default_context()

    def post(self, messages: Sequence[Message]) -> PostResult:
        try:
            with self._connect() as server:
                if not self._log_in(server):
                    return PostResult("the server offers no TLS, so the password was not sent")
                refused = server.send_message(self._worded(messages))
        except smtplib.SMTPRecipientsRefused as error:
            return self._refusal(*next(iter(error.recipients.values())), permanent=False)
        except smtplib.SMTPResponseException as error:
            is_too_bad = isinstance(error, smtplib.SMTPDataError) and error.smtp_code >= 500
            return self._refusal(error.smtp_code, error.smtp_error, permanent=is_too_bad)
        except UnicodeError:
            return PostResult("SMTP takes only ASCII in a user's name and password")
        except OSError as error:
            return PostResult(with_reason(self._route, "no answer", str(error)))
        # The others have it, and would get it again with each try.
        return self._refusal(*next(iter(refused.values())), permanent=True) if refused else PostResult()

    def _connect(self) -> smtplib.SMTP:
        host, port = self._url.hostname or "", self._url.port or 0
        if self._url.scheme == "smtps":
            return smtplib.SMTP_SSL(host, port, timeout=DEADLINE_SECONDS, context=self._tls)
        return smtplib.SMTP(host, port, timeout=DEADLINE_SECONDS)

    def _log_in(self, server: smtplib.SMTP) -> bool:
        server.ehlo_or_helo_if_needed()
        if self._url.scheme == "smtp" and server.has_extn("starttls"):
            server.starttls(context=self._tls)
        if self._url.username and isinstance(server.sock, ssl.SSLSocket):
            server.login(unquote(self._url.username), unquote(self._url.password or ""))
            return True
        return not self._url.username

    def _worded(self, messages: Sequence[Message]) -> EmailMessage:
        mail, (subject, body) = EmailMessage(), chat.plain_text(chat.message_of(messages, self._page_url))
        mail["Subject"], mail["From"], mail["To"] = subject, self._route.sender, ", ".join(self._route.to)
        mail["Date"], mail["Auto-Submitted"] = formatdate(), "auto-generated"
        mail["Message-ID"] = make_msgid(domain="wakeline")
        if len(messages) == 1 and isinstance(messages[0], News):
            mail["References"] = mail["In-Reply-To"] = f"<{messages[0].incident.id}@wakeline>"
        mail.set_content(body)
        return mail

    def _refusal(self, code: int, reason: bytes | str, permanent: bool) -> PostResult:
        words = reason.decode(errors="replace") if isinstance(reason, bytes) else reason
        return PostResult(with_reason(self._route, f"SMTP {code}", words), permanent)
