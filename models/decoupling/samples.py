"""A sample keeps what was measured. Its label follows from that, under the limits in force."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple, NotRequired

from pydantic import TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.contracts.decoupling import DecouplingClass, Measurement, PerAp
from semiblind.contracts.fields import MESSAGE
from semiblind.models.decoupling.classes import (
    CLASS_OF_LINKS,
    MMWAVE_DOWNLINK,
    MMWAVE_UPLINK,
    links_of,
)

Ap = int | str
Limits = tuple[float, float, float]

K_RANGE_DB = 10.0
"""Further than this from its limit, K says only that there is a line of sight, or none."""
_UNHEARD_DB = 3.0
"""What was not heard is taken to lie at least this far below the limits."""


class Values(TypedDict):
    """A `Measurement` without its limits, which would cost time whenever a sample is read."""

    rsrp_dbm: list[float | None] | dict[str, float | None]
    k_db: NotRequired[list[float | None] | dict[str, float | None] | None]


@with_config(MESSAGE)
class Sample(TypedDict):
    """A report with both bands, or with a class in place of 28 GHz. Format 1 has only those."""

    ue: NotRequired[str]
    time: NotRequired[float]
    x_m: NotRequired[float | None]
    y_m: NotRequired[float | None]
    sub6: Values
    mmwave: NotRequired[Values]
    decoupling_class: NotRequired[DecouplingClass]


SAMPLE = TypeAdapter(Sample)


class Label(NamedTuple):
    """What a sample tells."""

    true_class: int
    by_k: bool
    """Whether K decides the uplink. If not, its bounds say nothing."""
    bounds: tuple[tuple[float, float], tuple[float, float]]
    """Of the highest 28 GHz K and RSRP, lowest first. They are equal where a level is exact."""
    has_levels: bool = False
    uplink_ap: Ap | None = None
    downlink_ap: Ap | None = None


def by_ap(values: PerAp[float]) -> Iterable[tuple[Ap, float | None]]:
    """Each AP's name or position, with its value."""
    return values.items() if isinstance(values, dict) else enumerate(values)


def strongest(values: PerAp[float]) -> tuple[float, Ap | None]:
    """The highest value and its AP; minus infinity and None if none was heard."""
    highest, best = -inf, None
    for ap, value in by_ap(values):
        if value is not None and value > highest:
            highest, best = value, ap
    return highest, best


def label_of(sample: Sample, limits: Limits) -> Label:
    """Also for a report that has 28 GHz values, or a class in their place."""
    has_k = sample["sub6"].get("k_db") is not None
    if mmwave := sample.get("mmwave"):
        return _of_levels(mmwave, has_k, limits)
    return _of_class(sample["decoupling_class"], has_k, limits)


def _of_levels(mmwave: Measurement, sub6_has_k: bool, limits: Limits) -> Label:
    all_k_db = mmwave.get("k_db")
    rsrp_dbm, downlink_ap = strongest(mmwave["rsrp_dbm"])
    k_db, uplink_ap = strongest(all_k_db) if all_k_db else (-inf, None)
    by_k = all_k_db is not None or (downlink_ap is None and sub6_has_k)
    low, high = limits[0] - K_RANGE_DB, limits[0] + K_RANGE_DB
    k_bounds = (-inf, low) if k_db < low else (high, inf) if k_db > high else (k_db, k_db)
    rsrp_bounds = rsrp_dbm, min(limits[1:]) - _UNHEARD_DB if downlink_ap is None else rsrp_dbm
    true_class = CLASS_OF_LINKS[links_of(k_db, rsrp_dbm, by_k, limits)]
    uplink_ap = downlink_ap if uplink_ap is None else uplink_ap
    return Label(true_class, by_k, (k_bounds, rsrp_bounds), True, uplink_ap, downlink_ap)


def _of_class(true_class: int, by_k: bool, limits: Limits) -> Label:
    def bounds(limit: float, classes: tuple[int, int]) -> tuple[float, float]:
        return (limit, inf) if true_class in classes else (-inf, limit)

    low, high = bounds(limits[2], MMWAVE_DOWNLINK)
    if not by_k:
        uplink_low, uplink_high = bounds(limits[1], MMWAVE_UPLINK)
        # Unless the class is one that RSRP alone cannot give, both links speak of one level.
        if max(low, uplink_low) < min(high, uplink_high):
            low, high = max(low, uplink_low), min(high, uplink_high)
    return Label(true_class, by_k, (bounds(limits[0], MMWAVE_UPLINK), (low, high)))
