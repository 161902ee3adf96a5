"""The Faust app: one agent that answers whole fetches from an in-process channel."""

import logging
from collections.abc import Awaitable, Callable

import faust
from faust.app import BootStrategy

from semiblind.stream_apps.runtime.cursor import Lot


class _WithoutKafka(BootStrategy):
    enable_kafka = enable_web = enable_sensors = False


class _App(faust.App):
    """It has no tables, so nothing to keep on disk or to recover."""

    BootStrategy = _WithoutKafka
    logger = logging.getLogger("faust")

    async def on_first_start(self) -> None:
        pass

    async def on_start(self) -> None:
        self.finalize()

    async def on_started(self) -> None:
        # Faust's own consumer would do this.
        self.flow_control.resume()


def add_agent(
    worker: faust.Service,
    fetch: Callable[[], Awaitable[list[Lot]]],
    handle: Callable[[list[Lot]], Awaitable[None]],
) -> None:
    """Each fetch is asked for once the last is handled, so that it holds all that has come."""
    app = _App("semiblind", loop=worker.loop)
    worker.add_dependency(app)
    channel = app.channel(maxsize=1)

    @app.agent(channel, name="answer")
    async def answer(fetches: faust.StreamT[list[Lot]]) -> None:
        try:
            await channel.put(await fetch())  # type: ignore[arg-type]
            async for lots in fetches:
                await handle(lots)
                await channel.put(await fetch())  # type: ignore[arg-type]
        except Exception as error:
            # Faust would restart the agent, and go on after the fetch that failed.
            await worker.crash(error)
