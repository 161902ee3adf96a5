"""The Faust app: one agent that answers whole fetches from an in-process channel."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NoReturn

import faust
from faust.app import BootStrategy

from semiblind.stream_apps.runtime.broker import Lot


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


async def run_agent(
    name: str,
    fetch: Callable[[], Awaitable[list[Lot]]],
    handle: Callable[[list[Lot]], Awaitable[None]],
) -> NoReturn:
    """Each fetch is asked for once the last is handled, so that it holds all that has come."""
    app = _App(name, loop=asyncio.get_running_loop())
    channel = app.channel(maxsize=1)
    outcomes: asyncio.Queue[Exception | None] = asyncio.Queue()

    @app.agent(channel, name="answer")
    async def answer(fetches: faust.StreamT[list[Lot]]) -> None:
        async for lots in fetches:
            try:
                await handle(lots)
            except Exception as error:
                # Faust would restart the agent, and go on after the fetch that failed.
                outcomes.put_nowait(error)
            else:
                outcomes.put_nowait(None)

    await app.start()
    while True:
        if lots := await fetch():
            await channel.put(lots)  # type: ignore[arg-type]
            if failure := await outcomes.get():
                raise failure
