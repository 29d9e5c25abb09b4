"""Both Kafka clients, aiokafka under Faust and librdkafka elsewhere, on brokers like those of production."""

import json
import secrets
import subprocess

import pytest
from confluent_kafka.admin import (
    AdminClient,
    NewTopic,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from tests.events import done, table
from tests.servers import kafka_cluster
from tests.support import program, run_cli
from tests.workers import running_workers
from wakeline.common import topics
from wakeline.common.kafka import KafkaSettings

pytestmark = pytest.mark.slow

PASSWORD = secrets.token_hex(8)
SECURITY = "org.apache.kafka.common.security"
CALLBACK = """
import base64, json, time

def token():
    expiry = int(time.time()) + 3600
    parts = {"alg": "none"}, {"sub": "wakeline", "iat": expiry - 3601, "exp": expiry}
    return "".join(base64.urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") + "." for p in parts), expiry
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secure")
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=test -days 2"
    request += " -addext subjectAltName=IP:127.0.0.1,DNS:localhost"
    subprocess.run([program("openssl"), *request.split()], cwd=folder, check=True, capture_output=True)
    (folder / "broker.pem").write_text((folder / "key.pem").read_text() + (folder / "ca.pem").read_text())
    (folder / "tokens.py").write_text(CALLBACK)
    return folder


@pytest.fixture(scope="module")
def brokers(folder):
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "sasl.enabled.mechanisms": "PLAIN,OAUTHBEARER",
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.mutual.sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.mutual.scram-sha-512.sasl.jaas.config": f"{SECURITY}.scram.ScramLoginModule required;",
        "listener.name.secure.plain.sasl.jaas.config": (
            f'{SECURITY}.plain.PlainLoginModule required user_wakeline="{PASSWORD}";'
        ),
        "listener.name.secure.oauthbearer.sasl.jaas.config": (
            f'{SECURITY}.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";'
        ),
    }
    with kafka_cluster(
        folder, listeners={"SECURE": "SASL_SSL", "MUTUAL": "SASL_SSL"}, properties=properties
    ) as cluster:
        yield cluster


def secure(brokers, folder, listener="SECURE", **settings):
    """KafkaSettings, and the variables that say the same."""
    settings |= {"security_protocol": "SASL_SSL", "ssl_ca_file": str(folder / "ca.pem")}
    addresses = ",".join(broker.addresses[listener] for broker in brokers)
    kafka = KafkaSettings(addresses, f"test-{secrets.token_hex(4)}.", partitions=3, **settings)
    return kafka, {f"WAKELINE_KAFKA__{key.upper()}": value for key, value in settings.items()}


def load(minute, columns):
    return [done(f"load{n}", minute, (), [table(f"t{n}", columns)]) for n in range(20)]


def test_oauth_tokens_come_from_a_callback_and_topics_that_exist_are_kept(
    brokers, folder, servers, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(folder)
    kafka, env = secure(brokers, folder, sasl_mechanism="OAUTHBEARER", oauth_callback="tokens:token")
    client = AdminClient(kafka.client_config())
    theirs = NewTopic(kafka.named(topics.EVENTS), 5, config={"retention.ms": "123456789"})
    client.create_topics([theirs])[theirs.topic].result()
    with running_workers(tmp_path, kafka, servers[1].settings, env=env | {"PYTHONPATH": folder}) as workers:
        workers.send(*load(0, "id int, fax text"), *load(1, "id int"))
        assert len(workers.json("alerts")) == 20
        assert workers.admin.partitions(topics.EVENTS) == workers.admin.partitions(topics.SEEN_STATE) == 5
        assert workers.admin.config(topics.EVENTS)["retention.ms"] == "123456789"
        workers.run("doctor")


def test_scram_with_a_client_certificate(brokers, folder, servers, tmp_path):
    client = AdminClient({"bootstrap.servers": brokers[0].bootstrap_servers})
    how = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096)
    client.alter_user_scram_credentials([UserScramCredentialUpsertion("ours", how, PASSWORD.encode())])["ours"].result()
    login = {"sasl_mechanism": "SCRAM-SHA-512", "sasl_username": "ours", "sasl_password": PASSWORD}
    files = {"ssl_cert_file": str(folder / "ca.pem"), "ssl_key_file": str(folder / "key.pem")}
    kafka, env = secure(brokers, folder, "MUTUAL", **login, **files)
    with running_workers(tmp_path, kafka, servers[1].settings, env=env) as workers:
        workers.send(*load(0, "id int, fax text"), *load(1, "id int"))
        assert len(workers.json("alerts")) == 20


def test_a_wrong_kafka_password_is_named_but_not_shown(brokers, folder):
    kafka, env = secure(brokers, folder, sasl_username="wakeline", sasl_password="not-the-password")
    refused = run_cli("run", "stream", env=env | {"WAKELINE_KAFKA__BOOTSTRAP_SERVERS": kafka.bootstrap_servers})
    assert refused.returncode == 3
    assert "Invalid username or password" in refused.stderr.splitlines()[-1]
    assert "not-the-password" not in refused.stderr


def test_nothing_is_lost_with_a_broker(brokers, folder, servers, tmp_path):
    kafka, env = secure(brokers, folder, sasl_username="wakeline", sasl_password=PASSWORD)
    with running_workers(tmp_path, kafka, servers[1].settings, env=env) as workers:
        workers.send(*load(0, "id int, fax text"))
        client = AdminClient(kafka.client_config())
        (group,) = client.describe_consumer_groups([kafka.named(topics.STREAM_GROUP)]).values()
        coordinator = brokers[group.result().coordinator.id - 1]  # it leads a third of the partitions too
        workers.run("send", "-", input="\n".join(map(json.dumps, load(1, "id int, fax text"))))
        coordinator.stop(patience=0)
        workers.send(*load(2, "id int"))
        assert workers.query("MATCH (r:Run) RETURN count(r) AS runs") == [{"runs": 60}]
        assert [alert["summary"] for alert in workers.json("alerts")] == ["fax removed"] * 20
        assert not workers.logged(PASSWORD, "*")
