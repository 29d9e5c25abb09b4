"""The Faust app: three agents and two tables around `Stages`."""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import tempfile
from typing import Any, NoReturn, cast

import faust
import uvloop

from wakeline.common import topics
from wakeline.common.admin import Admin
from wakeline.common.kafka import KafkaSettings
from wakeline.common.memory import collect_rarely
from wakeline.common.ready import announce_ready
from wakeline.common.watchdog import watch
from wakeline.schemas.errors import WakelineError
from wakeline.stream_app.runtime.consumer import BatchConsumer, BatchTransport
from wakeline.stream_app.runtime.credentials import credentials
from wakeline.stream_app.runtime.progress import BATCH_RECORDS, Handler, Progress
from wakeline.stream_app.runtime.stages import Stages
from wakeline.stream_app.settings import Rules

log = logging.getLogger(__name__)

_INPUTS = (topics.EVENTS, topics.COMMITS, topics.SCHEMAS)
_SHUTDOWN_SECONDS = 5


def run(kafka: KafkaSettings, rules: Rules) -> NoReturn:
    """Run the `stream` role. Blocks until a signal or an error ends the process."""
    admin = Admin(kafka)
    admin.ensure_topics()
    uvloop.run(_serve(kafka, rules, admin))
    os._exit(0)  # Faust's threads may never end


def build(kafka: KafkaSettings, rules: Rules, admin: Admin) -> faust.App:
    app = faust.App(
        kafka.named(topics.STREAM_GROUP),
        broker=[f"kafka://{address}" for address in kafka.addresses],
        broker_client_id="wakeline",
        broker_credentials=credentials(kafka),
        broker_heartbeat_interval=3,
        broker_max_poll_records=BATCH_RECORDS,
        broker_session_timeout=10,
        consumer_max_fetch_size=256 << 10,  # compressed; a larger record still comes, alone
        datadir=tempfile.gettempdir(),  # unused by tables in memory, but it must exist
        key_serializer="raw",
        value_serializer="raw",
        stream_buffer_maxsize=1,  # batches
        stream_recovery_delay=0,
        table_standby_replicas=0,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,
    )
    app.transport = BatchTransport(app.conf.broker_consumer, app, loop=app.loop)
    consumer = cast(BatchConsumer, app.consumer)
    consumer.progress = Progress(admin)

    def table(changelog: str) -> Any:
        topic = app.topic(kafka.named(changelog), key_type=bytes, value_type=bytes, acks=False)
        return app.Table(changelog, key_type=bytes, value_type=bytes, changelog_topic=topic, use_partitioner=True)

    seen, states = table(topics.SEEN_STATE), table(topics.DRIFT_STATE)
    stages = Stages(kafka, rules, admin, lambda: seen.data.data, lambda: states.data.data)

    def agent(topic: str, handle: Handler) -> None:
        @app.agent(app.topic(kafka.named(topic)), name=topic)
        async def consume(stream: faust.StreamT[Any]) -> None:
            async for event in stream.events():
                try:
                    await consumer.process(cast(Any, event.message.headers)["fetch"], handle)
                except Exception as error:
                    _die(error)  # Faust would restart the agent, and go on without this batch

    for topic, handle in zip(_INPUTS, (stages.events, stages.commits, stages.schemas), strict=True):
        agent(topic, handle)

    @app.on_rebalance_complete.connect
    async def recovered(_app: Any, /, *_args: Any, **_kwargs: Any) -> None:
        try:
            stages.recovered(consumer.assignment())
        except Exception as error:
            _die(error)
        announce_ready()

    return app


async def _serve(kafka: KafkaSettings, rules: Rules, admin: Admin) -> None:
    app = build(kafka, rules, admin)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    watch(admin, topics.STREAM_GROUP, _INPUTS, lambda: {(tp.topic, tp.partition) for tp in app.consumer.assignment()})
    collect_rarely()

    async def work() -> None:
        try:
            await app.start()
            await app.wait(asyncio.Event().wait())  # returns if the app stops or crashes
        except Exception as error:
            _die(error)
        if not stop.is_set():
            _die(app.crash_reason or RuntimeError("Faust stopped"))

    working = asyncio.create_task(work())
    await stop.wait()
    # Leaving the group hands the partitions over at once, but Faust's shutdown can hang.
    await asyncio.wait(
        [asyncio.create_task(app.consumer.stop()), working], timeout=_SHUTDOWN_SECONDS, return_when="FIRST_COMPLETED"
    )
    os._exit(0)


def _die(error: BaseException) -> NoReturn:
    known = isinstance(error, WakelineError)
    log.error("stopping: %s", error if known else repr(error), exc_info=None if known else error)
    os._exit(3)
