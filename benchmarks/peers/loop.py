"""The confluent-kafka batch loop that `plain_loop` and `passthrough` share."""

from collections.abc import Callable, Iterable

from confluent_kafka import Consumer, Message, Producer

from benchmarks.peers.job import Job

Work = Callable[[list[Message]], Iterable[tuple[str | bytes | None, bytes | None]]]


def run_loop(job: Job, work: Work) -> None:
    """Commits are librdkafka's automatic ones, and the producer lingers as long as semiblind's."""
    common = {"bootstrap.servers": job.servers, "socket.nagle.disable": True}
    consumer = Consumer(
        common
        | {"group.id": job.group, "auto.offset.reset": "earliest", "fetch.queue.backoff.ms": 10}
    )
    producer = Producer(common | {"enable.idempotence": True, "linger.ms": 0.5})
    consumer.subscribe([job.source, *filter(None, [job.feedback])])
    while True:
        if messages := [m for m in consumer.consume(4000, timeout=0.005) if m.error() is None]:
            for key, value in work(messages):
                producer.produce(job.sink, value, key)
            producer.poll(0)
