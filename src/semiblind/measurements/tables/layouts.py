"""The columns that each app's files may have, in each layout. docs/files.md describes them."""

import re
from dataclasses import replace

from semiblind.contracts.beams import BEAM_PATTERN, REQUEST
from semiblind.contracts.fields import number_bounds
from semiblind.measurements.rrc.standard import MAX_ARFCN
from semiblind.measurements.tables.columns import Column, Layout, fold

BOUNDS = number_bounds(REQUEST)
FEATURES = [name for name in BOUNDS if name not in ("time", "confidence")]
"""A request's measured numbers."""
CARRIER = ("band", "arfcn", "frequency_mhz")
ONE_SITE = "s0"
"""The site of beams that name no cell."""

_IF_METRES = ". If these are metres, give --column x_m=lon --column y_m=lat"
_IF_NOT_MHZ = ", or the same in hertz. If these are ARFCNs, map the column to arfcn"
_COMMON = [
    Column("ue", also="ue_id"),
    Column("time", also="timestamp time_s time_ms timestamp_ms datetime"),
    Column("date"),
    Column("lat", "number", (-90, 90), _IF_METRES, also="latitude"),
    Column("lon", "number", (-180, 360), _IF_METRES, also="lng longitude"),
]
_CARRIER = [
    Column("band"),
    Column("arfcn", "number", (-1, MAX_ARFCN), ", whole and with no thousands separator"),
    Column("frequency_mhz", "number", (100, 300_000), _IF_NOT_MHZ),
]
_SERVING = Column("serving_beam", "id", also="serving serving_cell serving_pci")
_SERVING_RSRP = Column("serving_rsrp_dbm", "level", also="serving_rsrp")
_RANKED = [
    replace(_SERVING, part="cell", place="serving"),
    replace(_SERVING_RSRP, part="rsrp", place="serving"),
    Column("serving_ssb", "id", part="beam", place="serving"),
    *_CARRIER,
]
_CELL = Column("cell", "id", part="cell", also="pci ap")
_BEAM = Column("beam", "id", part="beam", also="ssb ssb_index")
_RSRP = Column("rsrp", "level", part="rsrp", also="rsrp_dbm ss_rsrp")
_K = Column("k_db", "number", part="k_db")
_LONG = [_SERVING, _SERVING_RSRP, *_CARRIER, _CELL, _BEAM, _RSRP]
_LONG += [Column("serving", also="is_serving"), Column("report")]
_OF_NEIGHBOUR = {c.name: replace(c, part=c.name) for c in _CARRIER}
_OF_NEIGHBOUR |= {"": _CELL, "ssb": _BEAM, "rsrp": _RSRP}
_OF_AP = {"ID": _CELL, "P": _RSRP, "K": _K}

_NEIGHBOUR = re.compile(r"neighbou?r_?(rsrp|ssb|band|arfcn|frequency_mhz|)_?0*(\d{1,9})")
_NUMBERED_AP = re.compile(r"(k|p|id)_(sub6|mmw)_cell_0*(\d{1,18})")
_NAMED_AP = re.compile(r"(k|p)[\s_-](sub6|mmw)[\s_-]cell[\s_-](.+)", re.IGNORECASE)
_NAMED_BEAM = re.compile(rf"rsrp[\s_-]({BEAM_PATTERN})", re.IGNORECASE)
_NUMBERED_BEAM = re.compile(r"(?:rsrp_)?(?:beam|ssb)_?0*(\d+)(?:_rsrp)?")


def _neighbour(heading: str) -> Column | None:
    if not (match := _NEIGHBOUR.fullmatch(fold(heading))):
        return None
    name = "_".join(filter(None, ["neighbour", *match.groups()]))
    return replace(_OF_NEIGHBOUR[match[1]], name=name, place=match[2])


def _ap(match: re.Match[str] | None) -> Column | None:
    if not match:
        return None
    quantity, place = match[1].upper(), f"{match[2].lower()}_cell_{match[3]}"
    return replace(_OF_AP[quantity], name=f"{quantity}_{place}", place=place)


def _beam(match: re.Match[str] | None, site: str = "") -> Column | None:
    return match and Column(f"rsrp_{site}{match[1]}", "level")


def _with_names_in_rows(fixed: list[Column], *long: Column) -> list[Layout]:
    expected, needs = "time, cell and rsrp in a row for each cell", [["rsrp"], ["cell", "beam"]]
    return [
        Layout("ranked", fixed + _RANKED, _neighbour, "neighbour_N and neighbour_rsrp_N"),
        Layout("long", [*fixed, *_LONG, *long], lambda _: None, expected, needs),
    ]


_NUMBERS = {name: Column(name, "number", BOUNDS[name]) for name in FEATURES}
_OF_BEAMS = [*_NUMBERS.values(), *_COMMON, _SERVING, _SERVING_RSRP]
_OF_BEAMS += [Column("previous_beam", "id"), Column("serving_site"), Column("reported")]
_OF_BANDS = [*_COMMON, _NUMBERS["x_m"], _NUMBERS["y_m"]]
_OF_BANDS += [Column("cluster"), Column("Class", "number", (1, 4)), Column("mmw_measured")]
_PER_BEAM = "rsrp_SITE/BEAM for each beam (such as rsrp_s0/5)"
_PER_AP = "P_sub6_cell_N for each AP (and any of K_sub6_cell_N, P_mmw_cell_N, K_mmw_cell_N)"

BY_NUMBER = Layout(
    "wide", _OF_BEAMS, lambda h: _beam(_NUMBERED_BEAM.fullmatch(fold(h)), f"{ONE_SITE}/"), _PER_BEAM
)
"""Headings such as "Beam 1", which are taken for levels only if nothing else fits."""
LAYOUTS = {
    "beams": [
        Layout("wide", _OF_BEAMS, lambda h: _beam(_NAMED_BEAM.fullmatch(h)), _PER_BEAM),
        *_with_names_in_rows(_OF_BEAMS),
        BY_NUMBER,
    ],
    "decoupling": [
        Layout("wide", _OF_BANDS, lambda h: _ap(_NUMBERED_AP.fullmatch(fold(h))), _PER_AP),
        Layout("wide", _OF_BANDS, lambda h: _ap(_NAMED_AP.fullmatch(h)), _PER_AP),
        *_with_names_in_rows(_OF_BANDS, _K),
    ],
}
"""By app, the likeliest first."""
