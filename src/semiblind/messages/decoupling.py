"""Measurement reports and the decisions that answer them."""

from typing import Annotated, Literal, NotRequired

from pydantic import AfterValidator, Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.limits import MAX_APS
from semiblind.messages.fields import MESSAGE, Decibels, Metres, Name, UnixSeconds, Version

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
