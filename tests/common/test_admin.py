import socket
import weakref
from concurrent.futures import Future, wait
from contextlib import suppress

import pytest
from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.schemas.errors import UnreachableError
from wakeline.sinks.alerts.background import in_thread

MSK_SERVERLESS_KEYS = {"cleanup.policy", "max.message.bytes", "message.timestamp.type", "retention.ms"}


def confluent_cloud(config):
    return int(config.get("segment.bytes", 100 << 20)) >= 52_428_800


def msk_serverless(config):
    return config.keys() <= MSK_SERVERLESS_KEYS


def enforce(monkeypatch, allows, code=KafkaError.POLICY_VIOLATION):
    """Put a hosted service's policy in front of the real broker."""
    create = AdminClient.create_topics

    def create_allowed(client, wanted, **options):
        refusal = Future()
        refusal.set_exception(KafkaException(KafkaError(code, "not on this plan")))
        allowed = [topic for topic in wanted if allows(topic.config)]
        return {topic.topic: refusal for topic in wanted} | (create(client, allowed, **options) if allowed else {})

    monkeypatch.setattr(AdminClient, "create_topics", create_allowed)


@pytest.mark.parametrize(
    ("allows", "code", "small_segments"),
    [(confluent_cloud, KafkaError.POLICY_VIOLATION, True), (msk_serverless, KafkaError.INVALID_CONFIG, False)],
)
def test_topics_are_created_within_a_hosted_services_limits(kafka, monkeypatch, allows, code, small_segments):
    enforce(monkeypatch, allows, code)
    admin = Admin(kafka)
    admin.ensure_topics()
    config = admin.config(topics.DRIFT_STATE)
    assert (config["cleanup.policy"], config["segment.bytes"] == "52428800") == ("compact", small_segments)


def test_a_setting_that_is_needed_is_never_given_up(kafka, monkeypatch):
    enforce(monkeypatch, lambda config: "cleanup.policy" not in config)
    with pytest.raises(UnreachableError, match=r"wakeline\.(decisions|state\.\w+): not on this plan"):
        Admin(kafka).ensure_topics()


def test_a_reader_starts_over_where_its_offset_is_not_in_the_log(kafka):
    admin = Admin(kafka)
    admin.ensure_topics()
    partition = (kafka.named(topics.INCIDENTS), 0)
    producer = ConfirmedProducer(kafka)
    for key in (b"a", b"b", b"c"):
        producer.send(topics.INCIDENTS, b"{}", key, partition=0)
    producer.flush()

    def unread_from(offset):
        starts, ends = admin.unread(topics.INCIDENTS, {partition: offset})
        return starts[partition], ends[partition]

    assert [unread_from(offset) for offset in (2, 3, 4)] == [(2, 3), (3, 3), (0, 3)]


def test_brokers_are_written_in_any_way_that_librdkafka_takes():
    kafka = KafkaSettings(bootstrap_servers="SASL_SSL://a:9092, b:9093 ssl://[::1]:9094/,")
    assert kafka.addresses == ["a:9092", "b:9093", "[::1]:9094"]


def test_an_admin_is_freed_by_its_owner_and_not_by_the_collector_in_librdkafkas_thread(kafka):
    admin = Admin(kafka, timeout=2)
    admin.ensure_topics()
    with suppress(UnreachableError):  # a failed request leaves a traceback, which could close a cycle
        admin.topic_id("absent")
    with suppress(UnreachableError):
        admin.earliest((kafka.named(topics.FACTS), 99))
    reference = weakref.ref(admin)
    del admin
    assert reference() is None


def test_a_request_ends_although_another_threads_failure_has_replaced_the_client():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        admin = Admin(KafkaSettings(bootstrap_servers=f"127.0.0.1:{silent.getsockname()[1]}"), timeout=1)
        first = in_thread(lambda: admin.partitions("topic"))
        wait([first], timeout=0.5)  # so that the next is halfway through its time when this one fails
        second = in_thread(lambda: admin.committed("group", [("topic", 0)]))
        assert [type(request.exception(timeout=60)) for request in (first, second)] == [UnreachableError] * 2
