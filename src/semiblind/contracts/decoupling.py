"""Measurement reports and the decisions that answer them."""

from operator import itemgetter
from typing import Annotated, Literal, NotRequired, TypeVar

from pydantic import (
    AfterValidator,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    Tag,
    TypeAdapter,
    WithJsonSchema,
    with_config,
)
from pydantic_core import CoreSchema, core_schema
from typing_extensions import TypedDict

from semiblind.contracts.fields import (
    MESSAGE,
    Decibels,
    Metres,
    Name,
    Purpose,
    Share,
    UnixSeconds,
    Version,
)
from semiblind.contracts.limits import MAX_APS, MAX_DECIBELS
from semiblind.contracts.metrics import Figures, Traffic
from semiblind.contracts.topics import Channel, Contract

Band = Literal["sub6", "mmwave"]
DecouplingClass = Annotated[int, Field(ge=1, le=4)]
Source = Literal["svm", "memory", "measured", "thresholds", "last_class", "commonest_class"]
NOT_DBM = (
    "expected an RSRP below 0 dBm. Convert an RRC index (dBm = index - 156 in NR, index - 141 in "
    "LTE), and send null for no signal"
)


def _below_zero(source: type, handler: GetCoreSchemaHandler) -> CoreSchema:
    """Checked inside pydantic's core, as a Python validator would cost a call for every AP."""
    negative = core_schema.custom_error_schema(
        core_schema.float_schema(lt=0), "not_dbm", custom_error_message=NOT_DBM
    )
    return core_schema.chain_schema([handler(source), negative])


RsrpDbm = Annotated[
    Decibels,
    GetPydanticSchema(_below_zero),
    WithJsonSchema({"type": "number", "minimum": -MAX_DECIBELS, "exclusiveMaximum": 0}),
]
_Value = TypeVar("_Value")
PerAp = Annotated[
    Annotated[list[_Value | None], Field(min_length=1, max_length=MAX_APS), Tag("list")]
    | Annotated[dict[Name, _Value | None], Field(max_length=MAX_APS), Tag("object")],
    Field(union_mode="left_to_right"),
]


@with_config(MESSAGE)
class Measurement(TypedDict):
    """One band: objects by AP name, or lists in which an AP's name is its position.

    Null means measured but not heard, and an absent name was not reported.
    """

    rsrp_dbm: PerAp[RsrpDbm]
    k_db: NotRequired[PerAp[Decibels] | None]
    """Rician K-factor, in the same form. Absent for UEs that report only RSRP."""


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
    """Only when measured. Without `measured_for` it is free: learned from, at no budget."""
    measured_for: NotRequired[Purpose | None]
    """Echoes `measure_next` of the UE's previous decision."""
    on_mmwave: NotRequired[bool | None]
    """The UE has a link on 28 GHz, and reports that band at no cost. If not given, it is true
    where there is `mmwave` and no `measured_for`."""
    x_m: NotRequired[Metres | None]
    """Metres east of any origin that is fixed for the cluster."""
    y_m: NotRequired[Metres | None]
    """Metres north of that origin."""


@with_config(MESSAGE)
class Link(TypedDict):
    """Where one direction goes."""

    band: Band
    ap: int | str | None
    """The AP's name, or its position in the report's lists; null when no AP was heard."""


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
    """Which links take mmWave, with hysteresis. 1: neither, 2: uplink, 3: both, 4: downlink."""
    uplink: Link
    downlink: Link
    predicted_class: DecouplingClass | None
    """From 2.6 GHz alone, before the report was learned from; null while nothing is known."""
    baseline_class: DecouplingClass
    """What fixed thresholds say from 2.6 GHz alone."""
    confidence: NotRequired[Share | None]
    """The calibrated chance that `predicted_class` is right; null where there is none."""
    expected_rsrp_dbm: NotRequired[float | None]
    """The strongest 28 GHz RSRP that was expected; null until levels have been measured."""
    source: Source
    model_version: Version
    """0 until the first model."""
    measure_next: Purpose | None
    """If set, the UE's next report should carry both bands."""
    stale: NotRequired[bool]
    """The report had waited for longer than `--max-age-s`. It asks for no measurement."""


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
    gaps_per_100: NotRequired[float | None]
    """The same in 100 reports, but only where the UE had no link on 28 GHz, and needed a gap."""
    class_counts: dict[str, int]
    """Decisions so far, by class."""
    switches_per_100: NotRequired[float | None]
    """Changes of class in 100 reports of a UE."""
    wrong_switch_rate: NotRequired[Share | None]
    """Links that were put on 28 GHz blindly, and should not have been."""
    confusion: NotRequired[dict[str, dict[str, int]]]
    """Audits by true class, and then by predicted class."""


@with_config(MESSAGE)
class DecouplingSnapshot(Traffic, DecouplingFigures):
    """Sent each second for each cluster."""

    app: Literal["decoupling"]


def _one_value_per_ap(report: Report) -> Report:
    sub6, mmwave = report["sub6"], report.get("mmwave")
    rsrp_dbm, k_db = sub6["rsrp_dbm"], sub6.get("k_db")
    if k_db is not None and (type(k_db) is not type(rsrp_dbm) or len(k_db) != len(rsrp_dbm)):
        _expect_alike("sub6.k_db", k_db, "sub6.rsrp_dbm", rsrp_dbm)
    if mmwave is not None:
        if type(mmwave["rsrp_dbm"]) is type(rsrp_dbm):
            _expect_alike("mmwave.rsrp_dbm", mmwave["rsrp_dbm"], "sub6.rsrp_dbm", rsrp_dbm)
        if (k_db := mmwave.get("k_db")) is not None:
            _expect_alike("mmwave.k_db", k_db, "mmwave.rsrp_dbm", mmwave["rsrp_dbm"])
    return report


def _expect_alike(name: str, values: PerAp[float], other_name: str, other: PerAp[float]) -> None:
    if type(values) is not type(other):
        raise ValueError(f"{name} and {other_name} must be both lists or both objects by AP name")
    if isinstance(values, list) and len(values) != len(other):
        raise ValueError(
            f"{name} has {len(values)} values but {other_name} has {len(other)}; expected one per "
            "AP, or objects by AP name"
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
        "What UEs measured, by AP name or in lists that have one value for each AP.",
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
