"""A usual Faust agent, one event at a time."""

import asyncio

import faust
from pydantic_core import to_json

from benchmarks.peers.job import Job

job = Job()
app = faust.App(
    job.group,
    broker=f"kafka://{job.servers}",
    web_enabled=False,
    topic_allow_declare=False,
    topic_disable_leader=True,
    loop=asyncio.new_event_loop(),
)
source = app.topic(job.source, key_serializer="raw", value_serializer="raw")
sink = app.topic(job.sink, key_serializer="raw", value_serializer="raw")


@app.agent(source)
async def answer_each(values: faust.StreamT[bytes]) -> None:
    async for value in values:
        [answer] = job.answer([job.validate(value)])
        await sink.send(key=answer["ue"].encode(), value=to_json(answer))


if job.feedback:

    @app.agent(app.topic(job.feedback, key_serializer="raw", value_serializer="raw"))
    async def keep_each(values: faust.StreamT[bytes]) -> None:
        async for value in values:
            job.keep(value)


asyncio.set_event_loop(app.loop)
faust.Worker(app, loop=app.loop, loglevel="error", quiet=True).execute_from_commandline()
