import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.schemas.commits import COMMIT


@pytest.fixture
def published(kafka):
    """A function that returns every commit read from the topic so far."""
    Admin(kafka).ensure_topics()
    consumer = Consumer(kafka.client_config() | {"group.id": kafka.named("test"), "fetch.wait.max.ms": 20})
    consumer.assign([TopicPartition(kafka.named(topics.COMMITS), n, OFFSET_BEGINNING) for n in range(kafka.partitions)])
    commits = []

    def so_far():
        commits.extend(COMMIT.decode(message.value()) for message in consumer.consume(10_000, 0.05))
        return commits

    yield so_far
    consumer.close()
