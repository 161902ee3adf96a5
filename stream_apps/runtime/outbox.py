"""What a worker publishes, and the wait until the broker has confirmed it."""

import asyncio
import math
import time
from collections.abc import Sequence

from confluent_kafka import Message
from pydantic_core import to_json

from semiblind.contracts.limits import MAX_RECORD_BYTES
from semiblind.contracts.topics import DEAD_LETTERS, METRICS, Contract
from semiblind.kafka.connection import Patience
from semiblind.kafka.writer import WriteError
from semiblind.stream_apps.runtime.dead_letters import dead_letter
from semiblind.stream_apps.runtime.kafka.broker import Broker

_UNHELD_S = 0.05
_MOST_METRICS = 5000
"""While so many are unconfirmed, new ones are dropped."""
_LAST_METRICS_S = 2.0


class Outbox:
    """Answering goes on during the wait, unless the queue will not run empty by itself."""

    def __init__(self, broker: Broker, app: Contract) -> None:
        self._broker, self._servers = broker, broker.kafka.bootstrap_servers
        self.output, self._metrics_output = broker.output(), broker.output()
        self.answers, self._metrics, self._dead_letters = map(
            broker.kafka.topic, (app.answers.topic, METRICS, DEAD_LETTERS)
        )
        self._draining: asyncio.Task[None] | None = None
        self._holding, self._without_metrics = False, Patience(math.inf)

    def bury(self, record: Message, reason: str) -> None:
        """Queue a dead letter."""
        letter = dead_letter(record, reason, time.time())
        self.output.send(self._dead_letters, letter["topic"], to_json(letter))

    def publish(self, metrics: Sequence[tuple[str, bytes]] = ()) -> int:
        """Queue metrics, for which no answer waits, and count those that are unconfirmed."""
        try:
            if self._metrics_output.pending() < _MOST_METRICS:
                fitting = (each for each in metrics if len(each[1]) <= MAX_RECORD_BYTES)
                self._metrics_output.send_all(self._metrics, fitting)
            return self._metrics_output.pending()
        except WriteError as error:
            self._without_metrics.bear(str(error), "Some metrics are lost, and answers go on.")
            self._metrics_output = self._broker.output()
            return 0

    async def flush_metrics(self) -> None:
        """Give them a moment to get ahead of the next owner's."""
        deadline = time.monotonic() + _LAST_METRICS_S
        while self.publish() and time.monotonic() < deadline:
            await asyncio.sleep(0.01)

    async def confirm(self) -> None:
        """Return once the broker has confirmed all but the metrics that are queued so far."""
        if self._draining is None:
            self._draining = asyncio.create_task(self._drain())
        await asyncio.shield(self._draining)

    async def room(self) -> None:
        """Wait here before queueing answers."""
        if self._holding:
            await self.confirm()

    async def _drain(self) -> None:
        started, patience = time.monotonic(), Patience(math.inf, quiet_s=3)
        while self.output.pending():
            waited_s = time.monotonic() - started
            self._holding = waited_s > _UNHELD_S
            patience.bear(f"Kafka at {self._servers} does not answer")
            await asyncio.sleep(min(0.001 + waited_s / 100, 0.05))
        self._draining, self._holding = None, False
