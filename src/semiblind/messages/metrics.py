"""Snapshots and events on the metrics topic. A figure with no labels behind it is null."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field, JsonValue, TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.messages.fields import MESSAGE, AppName, Share, UnixSeconds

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


@with_config(MESSAGE)
class DecouplingFigures(Figures):
    """A cluster's learner."""

    recall: dict[str, Share | None]
    """By true class, "1" to "4"."""
    uplink_ap_los: Share | None
    """Audited mmWave uplinks whose advised AP was in line of sight at 28 GHz."""
    uplink_ap_best: Share | None
    """Audited mmWave uplinks whose advised AP was the very best."""
    downlink_ap_best: Share | None
    """Audited mmWave downlinks whose advised AP was the very best."""
    success_rate: Share | None
    """Recent audit windows that reached 90%."""
    mmwave_share: Share | None
    """Reports since the first window that measured 28 GHz."""
    class_counts: dict[str, int]
    """Decisions so far, by class."""


@with_config(MESSAGE)
class BeamKpis(TypedDict):
    """One ranking's quality on sweeps. Each object is keyed by the number of candidates, K."""

    sweeps: int
    hit_rate: dict[str, Share]
    rsrp_loss_db: dict[str, float]
    """Mean of the best beam's RSRP minus the best of the K."""
    rsrp_loss_p95_db: dict[str, float]
    within_1db: dict[str, Share]


@with_config(MESSAGE)
class BeamFigures(Figures, BeamKpis):
    """A site's learner. The KPIs at the top level are those of the ranking that answered."""

    between_sites: BeamKpis
    """Only the sweeps whose best beam belongs to another site."""
    baselines: dict[str, BeamKpis]
    beams_measured: float | None
    """Per request, sweeps counted."""
    beams_known: int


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


@with_config(MESSAGE)
class DecouplingSnapshot(Traffic, DecouplingFigures):
    """Sent each second for each cluster."""

    app: Literal["decoupling"]


@with_config(MESSAGE)
class BeamSnapshot(Traffic, BeamFigures):
    """Sent each second for each site."""

    app: Literal["beams"]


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


Snapshot = Annotated[DecouplingSnapshot | BeamSnapshot, Field(discriminator="app")]
Metric = Annotated[Snapshot | Event, Field(discriminator="kind")]
METRIC: TypeAdapter[Metric] = TypeAdapter(Metric)
