"""A base station that asks for candidates, measures them and hands over. Needs confluent-kafka.

Its site has 32 beams that fan out over a square, across which UEs walk.
"""

import argparse
import json
import math
import random
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

from confluent_kafka import Consumer, Producer, TopicPartition

SITE = "square"
BEARINGS_DEG = {f"{SITE}/{beam}": 4 * beam - 62 for beam in range(32)}
UES = 50
MARGIN_DB = 1
CARRIED_LEVELS = 9
PATIENCE_S = 60

Message = dict[str, Any]


def rsrp_dbm(beam: str, x_m: float, y_m: float) -> float:
    """Stands in for the radio: the nearer a beam points at the UE, the stronger it is."""
    off_axis_deg = abs(math.degrees(math.atan2(x_m, y_m)) - BEARINGS_DEG[beam])
    return round(-40 - 20 * math.log10(math.hypot(x_m, y_m)) - off_axis_deg / 2, 2)


class Ue:
    def __init__(self, name: str) -> None:
        self.name, self.beam = name, random.choice(list(BEARINGS_DEG))
        self.phase, self.y_m = random.uniform(0, math.tau), random.uniform(60, 160)
        self.last_levels: dict[str, float] = {}

    def hand_over(self, levels: dict[str, float]) -> None:
        """To the best of these, which hold the serving beam, if that is clearly better."""
        strongest = sorted(levels, key=levels.__getitem__, reverse=True)[:CARRIED_LEVELS]
        if levels[strongest[0]] > levels[self.beam] + MARGIN_DB:
            self.beam = strongest[0]
        self.last_levels = {beam: levels[beam] for beam in strongest}


def new_request(ue: Ue) -> Message:
    ue.phase += 0.03
    x_m, y_m = 100 * math.sin(ue.phase), ue.y_m
    return {
        "id": uuid.uuid4().hex,  # Unique across runs too, because an id is learned from once.
        "time": time.time(),
        "site": SITE,
        "ue": ue.name,
        "serving_beam": ue.beam,
        "serving_rsrp_dbm": rsrp_dbm(ue.beam, x_m, y_m),
        "rsrp_dbm": ue.last_levels,
        "x_m": x_m,
        "y_m": y_m,
        "max_candidates": 3,
    }


def measure(request: Message, candidates: Message) -> dict[str, float]:
    """Every beam if the answer asks for a sweep, else only those that it offers."""
    beams = BEARINGS_DEG if candidates["sweep"] else candidates["beams"]
    return {beam: rsrp_dbm(beam, request["x_m"], request["y_m"]) for beam in beams}


def is_hit(request: Message, candidates: Message) -> bool:
    """Whether the best destination was offered. Only a simulation knows this without a sweep."""
    others = [beam for beam in BEARINGS_DEG if beam != request["serving_beam"]]
    best = max(others, key=lambda beam: rsrp_dbm(beam, request["x_m"], request["y_m"]))
    return best in candidates["beams"]


def listen(consumer: Consumer, topic: str) -> None:
    """Start at the topic's present end. `subscribe` would find it later, and could miss answers."""
    listed = consumer.list_topics(timeout=PATIENCE_S).topics
    if topic not in listed:
        sys.exit(f"There is no topic {topic}. Has `semiblind run beams` been started?")
    places = [TopicPartition(topic, number) for number in listed[topic].partitions]
    for place in places:
        _, place.offset = consumer.get_watermark_offsets(place, timeout=PATIENCE_S)
    consumer.assign(places)


def answers(consumer: Consumer, requests: list[Message]) -> Iterator[tuple[Message, Message]]:
    """Each request with its answer. Repeats and other stations' answers are passed over."""
    waiting = {request["id"]: request for request in requests}
    deadline = time.monotonic() + PATIENCE_S
    while waiting:
        if time.monotonic() > deadline:
            sys.exit("No answer came. Is `semiblind run beams` running?")
        record = consumer.poll(0.5)
        if record is not None and not record.error() and (value := record.value()):
            candidates = json.loads(value)
            if request := waiting.pop(candidates["id"], None):
                yield request, candidates


def play_round(producer: Producer, consumer: Consumer, prefix: str, ues: dict[str, Ue]) -> str:
    """Take every UE through request, candidates, feedback and hand-over, and say how it went."""
    requests = [new_request(ue) for ue in ues.values()]
    for request in requests:
        producer.produce(f"{prefix}beams.requests", json.dumps(request), key=SITE)
    hits = measured = 0
    for request, candidates in answers(consumer, requests):
        levels = measure(request, candidates)
        feedback: Message = {"request": request, "rsrp_dbm": levels}
        if candidates["sweep"]:
            feedback["candidates"] = candidates
        feedback |= {"reported": "all" if candidates["sweep"] else "offered", "time": time.time()}
        producer.produce(f"{prefix}beams.feedback", json.dumps(feedback), key=SITE)
        ue = ues[request["ue"]]
        ue.hand_over({ue.beam: request["serving_rsrp_dbm"]} | levels)
        hits += is_hit(request, candidates)
        measured += len(levels)
    producer.flush(PATIENCE_S)
    return f"{candidates['source']}: {hits} of {UES} hits, {measured / UES:.1f} beams measured each"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap-servers", default="127.0.0.1:9092")
    parser.add_argument("--topic-prefix", default="semiblind.")
    parser.add_argument("--rounds", type=int, default=60, help="two a second")
    options = parser.parse_args()

    servers = {"bootstrap.servers": options.bootstrap_servers}
    # With Java's hash, a record goes straight to its site's worker and need not be forwarded.
    producer = Producer(servers | {"partitioner": "murmur2_random", "enable.idempotence": True})
    consumer = Consumer(servers | {"group.id": SITE, "enable.auto.commit": False})
    ues = {f"ue-{number}": Ue(f"ue-{number}") for number in range(UES)}
    with closing(consumer), suppress(KeyboardInterrupt):
        listen(consumer, f"{options.topic_prefix}beams.candidates")
        for _ in range(options.rounds):
            print(play_round(producer, consumer, options.topic_prefix, ues), flush=True)
            time.sleep(0.5)


if __name__ == "__main__":
    main()
