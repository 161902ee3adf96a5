"""A Faust service that consumes band decisions. Run it with the argument `worker`."""

import os

import faust

SERVERS = os.environ.get("SEMIBLIND_BOOTSTRAP_SERVERS", "127.0.0.1:9092")
PREFIX = os.environ.get("SEMIBLIND_TOPIC_PREFIX", "semiblind.")


class Link(faust.Record):
    band: str
    ap: int | str | None


class Decision(faust.Record):
    """The fields that this service needs. Faust passes over the others."""

    id: str
    ue: str
    uplink: Link
    downlink: Link
    stale: bool = False


app = faust.App(
    f"{PREFIX}scheduler",
    broker=[f"kafka://{server.strip()}" for server in SERVERS.split(",")],
    topic_disable_leader=True,
    web_enabled=False,
    worker_redirect_stdouts=False,
)
decisions = app.topic(f"{PREFIX}decoupling.decisions", value_type=Decision)


@app.agent(decisions)
async def schedule(stream: faust.StreamT[Decision]) -> None:
    """Your scheduler goes here. A decision may come twice, and a stale one is about the past."""
    async for decision in stream:
        if not decision.stale:
            bands = f"uplink {decision.uplink.band}, downlink {decision.downlink.band}"
            print(f"{decision.id} {decision.ue}: {bands}", flush=True)


if __name__ == "__main__":
    app.main()
