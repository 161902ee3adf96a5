"""Act once on each band decision, although Kafka may deliver it again. Needs confluent-kafka."""

import argparse
import json
import sys
from collections import OrderedDict
from contextlib import closing, suppress
from typing import Any

from confluent_kafka import Consumer


def act(decision: dict[str, Any]) -> None:
    """Your scheduler goes here."""
    uplink, downlink = decision["uplink"], decision["downlink"]
    print(
        f"{decision['id']} {decision['ue']}: "
        f"uplink {uplink['band']} to AP {uplink['ap']}, "
        f"downlink {downlink['band']} from AP {downlink['ap']}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bootstrap-servers", default="127.0.0.1:9092")
    parser.add_argument("--topic-prefix", default="semiblind.")
    parser.add_argument("--remember", type=int, default=100_000, help="how many ids to keep")
    options = parser.parse_args()

    config = {
        "bootstrap.servers": options.bootstrap_servers,
        "group.id": f"{options.topic_prefix}example",
        "auto.offset.reset": "earliest",
        "enable.auto.offset.store": False,
    }
    # A repeat has the first decision's key, so it comes to the same member of the group.
    seen: OrderedDict[tuple[str, str], None] = OrderedDict()
    with closing(Consumer(config)) as consumer, suppress(KeyboardInterrupt):
        consumer.subscribe([f"{options.topic_prefix}decoupling.decisions"])
        while True:
            record = consumer.poll(0.5)
            if record is None:
                continue
            if error := record.error():
                print(error.str(), file=sys.stderr)
                continue
            decision = json.loads(record.value() or b"")
            identity = decision["cluster"], decision["id"]
            if identity not in seen:
                act(decision)
                seen[identity] = None
                if len(seen) > options.remember:
                    seen.popitem(last=False)
            # Only now may the offset be committed: a crash repeats a decision but loses none.
            consumer.store_offsets(record)


if __name__ == "__main__":
    main()
