"""E-mail, to a real SMTP server."""

import ssl
import subprocess
from contextlib import contextmanager
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.sinks.alerts.test_chat import news
from tests.support import program
from wakeline.local_state import free_port
from wakeline.sinks.alerts.delivery.endpoint import endpoint_of
from wakeline.sinks.alerts.settings import Route


class Inbox(list):
    answer = "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return self.answer


@contextmanager
def mail_server(login="", **options):
    inbox, port = Inbox(), free_port()
    server = Controller(inbox, "127.0.0.1", port, **options)
    server.start()
    try:
        route = Route("r", "email", f"smtp://{login}127.0.0.1:{port}", sender="w@a.example", to=("data@a.example",))
        yield inbox, endpoint_of(route, "https://lineage.example")
    finally:
        server.stop()


def test_an_incident_is_one_thread_and_names_stay_text():
    with mail_server() as (inbox, mail):
        for event in ("opened", "resolved"):
            assert not mail.post([news("né\r\nBcc: x@b.example", event=event)]).problem
    (to, opened), (_, resolved) = inbox
    assert (to, opened["Bcc"], opened["References"]) == (["data@a.example"], None, resolved["References"])
    assert (opened["Subject"][:12], resolved["Subject"][:12]) == ("Breaking: né", "Resolved: né")
    assert "https://lineage.example/#/incidents/9" in opened.get_content()


@pytest.mark.parametrize(("answer", "permanent"), [("451 try later", False), ("552 too large", True)])
def test_a_refusal_gives_the_servers_words(answer, permanent):
    with mail_server() as (inbox, mail):
        inbox.answer = answer
        assert mail.post([news()])[:2] == (f"SMTP {answer[:3]} ({answer[4:]})", permanent)


def test_a_password_is_sent_only_to_a_server_whose_certificate_is_trusted(tmp_path, monkeypatch):
    certificate, key, logins = tmp_path / "certificate.pem", tmp_path / "key.pem", []
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=mail -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    def problem(**options):
        def log_in(*given):
            logins.append(given[-1].password)
            return AuthResult(success=True)

        with mail_server("me:p%40ss@", authenticator=log_in, auth_require_tls=False, **options) as (_, mail):
            return mail.post([news()]).problem

    assert "offers no TLS" in problem()
    assert "CERTIFICATE_VERIFY_FAILED" in problem(tls_context=tls)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert (problem(tls_context=tls), logins) == ("", [b"p@ss"])
