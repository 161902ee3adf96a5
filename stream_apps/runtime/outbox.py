"""What a worker publishes, and the wait until the broker has confirmed it."""

import asyncio
import math
import time

from confluent_kafka import Message
from pydantic_core import to_json

from semiblind.contracts.topics import DEAD_LETTERS, METRICS, Contract
from semiblind.kafka.connection import Patience
from semiblind.stream_apps.runtime.broker import Broker
from semiblind.stream_apps.runtime.dead_letters import dead_letter

_UNHELD_S = 0.05


class Outbox:
    """Answering goes on during the wait, unless the queue will not run empty by itself."""

    def __init__(self, broker: Broker, app: Contract) -> None:
        self.output, self._servers = broker.output, broker.kafka.bootstrap_servers
        self.answers, self.metrics, self._dead_letters = map(
            broker.kafka.topic, (app.answers.topic, METRICS, DEAD_LETTERS)
        )
        self._draining: asyncio.Task[None] | None = None
        self._holding = False

    def bury(self, record: Message, reason: str) -> None:
        """Queue a dead letter."""
        letter = dead_letter(record, reason, time.time())
        self.output.send(self._dead_letters, letter["topic"], to_json(letter))

    async def confirm(self) -> None:
        """Return once the broker has confirmed all that is queued so far."""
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
