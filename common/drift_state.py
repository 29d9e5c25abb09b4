"""Has the stream app delete the drift state of deleted datasets, so that a new table of that name starts afresh."""

from __future__ import annotations

from collections.abc import Iterable

from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.common.producer import ConfirmedProducer
from wakeline.schemas import ids
from wakeline.schemas.alerts import Name
from wakeline.schemas.observations import OBSERVATIONS, ObservationBatch, partition_of


def delete_drift_state(kafka: KafkaSettings, datasets: Iterable[Name]) -> None:
    """Blocks until Kafka has the requests. Raises UnreachableError."""
    producer, partitions = ConfirmedProducer(kafka), Admin(kafka).partitions(topics.SCHEMAS)
    for dataset in datasets:
        request = OBSERVATIONS.encode(ObservationBatch((), (ids.dataset_id(dataset.namespace, dataset.name),)))
        producer.send(topics.SCHEMAS, request, partition=partition_of(dataset.namespace, dataset.name, partitions))
    producer.flush()
