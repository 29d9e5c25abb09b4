"""Faust's consumer, changed to give one event for each fetch and to commit only when told to.

Faust spends four asyncio tasks on a message, and acknowledges it even when its agent raises. All use of Faust's private
API is in this file, which is why its version is pinned.
"""

from __future__ import annotations

import asyncio
import itertools
import time
from functools import partial
from typing import Any, cast

from aiokafka.errors import IllegalGenerationError
from aiokafka.structs import ConsumerRecord
from faust.transport.drivers import aiokafka
from faust.types import TP

from wakeline.common.records import KafkaRecord
from wakeline.stream_app.runtime.progress import Fetched, Handler, Progress

# How long the broker may hold a fetch, in milliseconds, until it has how many bytes. Under a steady flow it gathers a
# few events, since each fetch has a cost. After a lull, the first comes at once.
_BUSY, _IDLE = (35, 1 << 16), (1500, 1)
_POLL_SECONDS = 0.1  # while events are held, so that they are sent even if no more come

Fetch = dict[tuple[str, int], Fetched]
"""What one fetch brought from one topic."""


class CommittedReader(aiokafka.AIOKafkaConsumerThread):
    """Leaves out the records of aborted transactions, and says how far it has read beyond the last record."""

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"  # Faust sets it only if its own writes are transactions
        return consumer

    async def _fetch_records(self, consumer: Any, *args: Any, **kwargs: Any) -> Any:
        """Gives the records, and the position in each partition."""
        fetched = await super()._fetch_records(consumer, *args, **kwargs)
        states = {tp: consumer._subscription._assigned_state(tp) for tp in consumer.assignment()}
        return fetched, {tp: state.position for tp, state in states.items() if state.has_valid_position}


class BatchConsumer(aiokafka.Consumer):
    logger = aiokafka.Consumer.logger
    progress: Progress

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Faust drops a message whose offset is below one that it has seen, so a batch's is above them all.
        self._serial = itertools.count(2**62)
        self._has_fetched = False

    def _new_consumer_thread(self) -> CommittedReader:
        return CommittedReader(self, loop=self.loop, beacon=self.beacon)

    async def process(self, fetch: Fetch, handle: Handler) -> None:
        """Have `handle` make the fetch's output and state durable, then commit."""
        if self.app.rebalancing:  # the tables may be behind; what is left out here is read again
            return
        assigned = self.assignment()
        if ends := self.progress.advance({tp: part for tp, part in fetch.items() if tp in assigned}, handle):
            try:
                await self._commit({TP(*place): end for place, end in ends.items()})
            except asyncio.CancelledError:
                if not self.should_stop:  # else the partition's next worker repeats the batch
                    raise

    async def perform_seek(self) -> None:
        coordinator = cast(Any, self._thread)._consumer._coordinator
        membership = coordinator.generation, coordinator.member_id
        await super().perform_seek()
        self.progress.forget()  # a commit may have been refused
        for tp, end in (await self.highwaters(*self.assignment())).items():
            if (self._committed_offset.get(tp) or 0) > end:  # the broker has lost the end of its log
                del self._committed_offset[tp]
        coordinator._do_commit_offsets = partial(self._commit_as, coordinator, membership)

    async def _commit_as(self, coordinator: Any, membership: tuple[int, str], assignment: Any, offsets: Any) -> None:
        """Commit only as the member that last read the committed offsets, and never backwards.

        After a freeze aiokafka would commit as its new self, or as no member, which Kafka accepts for an empty group.
        """
        if membership != (coordinator.generation, coordinator.member_id) or coordinator.generation < 0:
            raise IllegalGenerationError
        ahead = {tp: new for tp, new in offsets.items() if new.offset > (self._committed_offset.get(tp) or 0)}
        await type(coordinator)._do_commit_offsets(coordinator, assignment, ahead)

    async def _getmany(self, active_partitions: set[TP] | None, timeout: float) -> Any:
        # The last fetch may have yet to be handled, and may then be held.
        timeout = _POLL_SECONDS if self._has_fetched or self.progress.uncommitted else timeout
        fetched, positions = cast(Any, await super()._getmany(active_partitions, timeout))
        self._has_fetched = bool(fetched)
        fetcher = cast(Any, self._thread)._consumer._fetcher
        fetcher._fetch_max_wait_ms, fetcher._fetch_min_bytes = _BUSY if fetched else _IDLE
        messages = {tp: records for tp, records in fetched.items() if self._is_changelog_tp(tp)}
        fetches: dict[str, Fetch] = {}
        now = time.time_ns() // 1_000_000  # a topic may keep producers' timestamps, and their clocks may be fast
        for tp, position in positions.items():
            # A position that is ahead with no records is reported too: the last fetch may have been discarded.
            is_open = position > self.progress.handled.get(tp, 0) or tp in self.progress.uncommitted
            ahead = is_open and tp in (active_partitions or ())
            if self._is_changelog_tp(tp) or not (tp in fetched or ahead):
                continue
            if tp.topic not in fetches:
                fetch = fetches[tp.topic] = {}
                messages[tp] = [ConsumerRecord(*tp, next(self._serial), now, 0, None, fetch, None, 0, 0, ())]
            records = [
                KafkaRecord(r.topic, r.partition, r.offset, r.key, r.value or b"", min(r.timestamp, now))
                for r in fetched.get(tp, ())
            ]
            fetches[tp.topic][tp] = Fetched(records, position)
        return messages

    def _to_message(self, tp: TP, record: Any) -> Any:
        message = super()._to_message(tp, record)
        if not self._is_changelog_tp(tp):  # the value goes through a serialiser; the headers don't
            message.value, message.headers = None, {"fetch": record.value}
        return message

    def on_buffer_full(self, tp: TP) -> None:
        """A full queue holds the fetching back by itself. Pausing the partition too makes aiokafka sleep for 100 ms."""

    def verify_event_path(self, now: float, tp: TP) -> None:
        """A fetch is one message of one partition, so Faust would log the others as stuck."""

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        pass

    def _new_offset(self, tp: TP) -> None:
        self._acked[tp].clear()
        self._acked_index[tp].clear()


class BatchTransport(aiokafka.Transport):
    Consumer = BatchConsumer
