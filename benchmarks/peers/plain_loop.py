"""What a user would write by hand: batches, pydantic and scikit-learn."""

from confluent_kafka import Message
from pydantic_core import to_json

from benchmarks.peers.job import Job
from benchmarks.peers.loop import run_loop

job = Job()


def work(messages: list[Message]) -> list[tuple[str, bytes]]:
    questions = []
    for message in messages:
        if message.topic() == job.source:
            questions.append(job.validate(message.value() or b""))
        else:
            job.keep(message.value())
    answers = job.answer(questions)
    return [(answer["ue"], to_json(answer)) for answer in answers]


run_loop(job, work)
