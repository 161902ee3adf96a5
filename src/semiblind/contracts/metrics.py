"""Snapshots and events on the metrics topic. A figure with no labels behind it is null."""

from typing import Literal, NotRequired

from pydantic import JsonValue, with_config
from pydantic_core import to_json
from typing_extensions import TypedDict

from semiblind.contracts.fields import MESSAGE, AppName, Share, UnixSeconds

Phase = Literal["training", "blind"]


@with_config(MESSAGE)
class Figures(TypedDict):
    """What every learner says about itself."""

    phase: Phase
    """`training` while every answer asks for a full measurement."""
    model_version: int
    source: str
    """Who answers now: the model or a baseline."""
    samples: int
    """Labelled samples held."""
    accuracy: Share | None
    """Over the latest audits. For beams, the hit rate of the offered candidates."""
    accuracy_interval: list[Share] | None
    """95% Wilson interval."""
    labels: int
    """Audits behind `accuracy`."""
    baseline_accuracy: Share | None
    """On the same audits. For beams, the better baseline given as many candidates."""
    withheld: NotRequired[str | None]
    """Why `accuracy` is null, in words."""
    rivals: NotRequired[dict[str, Share | None]]
    """The score of each simple rule on the same audits, by name."""
    audits_asked: NotRequired[int]
    """Since the scope began, like `audits_received`."""
    audits_received: NotRequired[int]
    """Those that came back in time, and measured what was asked."""
    audited_at: NotRequired[UnixSeconds | None]
    """When the latest audit came."""
    asked_share: NotRequired[Share | None]
    """Answers since the first window that asked for a full measurement."""
    parts: NotRequired[dict[str, Share | None]]
    """On the same audits: `model` alone, which is what a new UE gets, and `memory` alone."""
    ping_pongs_per_100: NotRequired[float | None]
    """Changes of class or serving beam within 5 reports of the UE's last, in 100 reports."""


@with_config(MESSAGE)
class UePosition(TypedDict):
    """A UE that gave its position, and its latest answer."""

    ue: str
    x_m: float
    y_m: float
    decision: str
    """The class, or the first candidate beam."""


@with_config(MESSAGE)
class Traffic(TypedDict):
    """What the worker adds to a learner's figures."""

    kind: Literal["snapshot"]
    time: UnixSeconds
    scope: str
    answers_per_s: float
    latency_p50_ms: float | None
    """From the input's Kafka timestamp until its answer is sent, since the last snapshot."""
    latency_p99_ms: float | None
    ues: list[UePosition]
    """Up to 50 of the UEs answered since the last snapshot."""
    next_within_s: NotRequired[float | None]
    """A live worker sends the next snapshot within this time. Null: not before new input comes."""
    lag_s: NotRequired[float | None]
    """How long the oldest unhandled input of the scope's partition has waited."""
    held_up: NotRequired[str | None]
    """Why it waits, in words, if a sender's open transaction is the cause."""
    answered_at: NotRequired[UnixSeconds | None]
    """When this worker last answered for the scope."""
    worker: NotRequired[str]
    """Host and process id."""
    pinned: NotRequired[bool]
    """True while `semiblind model pin` keeps the model in force."""


@with_config(MESSAGE)
class Event(TypedDict):
    """A step in a scope's life, or an emulator's announcement."""

    kind: Literal["event"]
    time: UnixSeconds
    app: AppName
    scope: str
    event: str
    """Such as `window_closed`, `model_promoted`, `window_reopened` or `layout`."""
    model_version: NotRequired[int]
    detail: dict[str, JsonValue]


def event_record(
    app: AppName,
    scope: str,
    name: str,
    detail: dict[str, JsonValue],
    now: float,
    model_version: int | None = None,
) -> tuple[str, bytes]:
    """An event's key and value on the metrics topic."""
    event = Event(kind="event", time=now, app=app, scope=scope, event=name, detail=detail)
    if model_version is not None:
        event["model_version"] = model_version
    return metric_key(app, scope), to_json(event, serialize_unknown=True)


def metric_key(app: AppName, scope: str) -> str:
    """The key of a scope's snapshots and events, which keeps them in order."""
    return f"{app}/{scope}"
