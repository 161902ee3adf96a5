"""Measurement reports and the decisions that answer them."""

from operator import itemgetter
from typing import Annotated, Literal, NotRequired

from pydantic import AfterValidator, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.contracts.fields import MESSAGE, Decibels, Metres, Name, Share, UnixSeconds, Version
from semiblind.contracts.limits import MAX_APS
from semiblind.contracts.metrics import Figures, Traffic
from semiblind.contracts.topics import Channel, Contract

Purpose = Literal["training", "audit", "probe"]
Band = Literal["sub6", "mmwave"]
DecouplingClass = Annotated[int, Field(ge=1, le=4)]
PerAp = Annotated[list[Decibels | None], Field(min_length=1, max_length=MAX_APS)]


@with_config(MESSAGE)
class Measurement(TypedDict):
    """One band. An AP is its position in the lists; null means measured but not heard."""

    rsrp_dbm: PerAp
    k_db: NotRequired[PerAp | None]
    """Rician K-factor. Absent for UEs that report only RSRP."""


@with_config(MESSAGE)
class Report(TypedDict):
    """What a UE measured."""

    id: Name
    """Unique across the sender's runs: learning counts an id once."""
    time: UnixSeconds
    cluster: Name
    ue: Name
    sub6: Measurement
    mmwave: NotRequired[Measurement | None]
    """Only when measured."""
    measured_for: NotRequired[Purpose | None]
    """Echoes `measure_next` of the UE's previous decision."""
    x_m: NotRequired[Metres | None]
    """Metres east of any origin that is fixed for the cluster."""
    y_m: NotRequired[Metres | None]
    """Metres north of that origin."""


@with_config(MESSAGE)
class Link(TypedDict):
    """Where one direction goes."""

    band: Band
    ap: int | None
    """Position in the report's lists; null when no AP was heard."""


@with_config(MESSAGE)
class Decision(TypedDict):
    """The answer to one report."""

    id: Name
    time: UnixSeconds
    """The report's time."""
    decided_at: UnixSeconds
    cluster: Name
    ue: Name
    decoupling_class: DecouplingClass
    """Which links take mmWave. 1: neither, 2: uplink, 3: both, 4: downlink."""
    uplink: Link
    downlink: Link
    predicted_class: DecouplingClass | None
    """From 2.6 GHz alone, before the report was learned from; null with no model."""
    baseline_class: DecouplingClass
    """What fixed thresholds say from 2.6 GHz alone."""
    source: Literal["svm", "measured", "thresholds"]
    model_version: Version
    """0 until the first model."""
    measure_next: Purpose | None
    """If set, the UE's next report should carry both bands."""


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
    switches_per_100: NotRequired[float | None]
    """Changes of class in 100 reports of a UE."""
    wrong_switch_rate: NotRequired[Share | None]
    """Audited links that were put on 28 GHz blindly, and should not have been."""
    confusion: NotRequired[dict[str, dict[str, int]]]
    """Audits by true class, and then by predicted class."""


@with_config(MESSAGE)
class DecouplingSnapshot(Traffic, DecouplingFigures):
    """Sent each second for each cluster."""

    app: Literal["decoupling"]


def _one_value_per_ap(report: Report) -> Report:
    sub6, mmwave = report["sub6"], report.get("mmwave")
    aps = len(sub6["rsrp_dbm"])
    _expect_length("sub6.k_db", sub6.get("k_db"), aps)
    if mmwave is not None:
        _expect_length("mmwave.rsrp_dbm", mmwave["rsrp_dbm"], aps)
        _expect_length("mmwave.k_db", mmwave.get("k_db"), aps)
    return report


def _expect_length(name: str, values: list[float | None] | None, aps: int) -> None:
    if values is not None and len(values) != aps:
        raise ValueError(
            f"{name} has {len(values)} values but sub6.rsrp_dbm has {aps}; expected one per AP"
        )


REPORT: TypeAdapter[Report] = TypeAdapter(Annotated[Report, AfterValidator(_one_value_per_ap)])
DECISION = TypeAdapter(Decision)

CONTRACT = Contract(
    "decoupling",
    scope="cluster",
    questions=Channel(
        "decoupling.reports",
        "report",
        REPORT,
        itemgetter("cluster"),
        "The cluster.",
        "What UEs measured. Every list in a report has one value for each AP.",
    ),
    answers=Channel(
        "decoupling.decisions",
        "decision",
        DECISION,
        itemgetter("ue"),
        "The UE.",
        "A decision for each report.",
    ),
    snapshot=DecouplingSnapshot,
    snapshot_name="decoupling-snapshot",
)
