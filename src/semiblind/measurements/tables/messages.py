"""Our own messages as rows of a table: live traffic, or a file with one on each line."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from pydantic import ValidationError

from semiblind.contracts import beams, decoupling
from semiblind.contracts.faults import explain
from semiblind.contracts.limits import MAX_MESSAGE_BYTES
from semiblind.contracts.topics import Contract
from semiblind.errors import UserError
from semiblind.measurements.files.notation import printable
from semiblind.measurements.files.sheets import NoTableError
from semiblind.measurements.files.sources import Source
from semiblind.measurements.tables.layouts import FEATURES
from semiblind.measurements.tables.sparse import check_values

Cells = dict[str, str | float | None]
"""A row by column, with None for an empty cell."""

JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')
"""How a file of them begins."""


class Collector:
    """Makes a row of each message, and of each id once."""

    def __init__(self, contract: Contract, cells: Callable[[Any], Cells]) -> None:
        self.channel = contract.feedback or contract.questions
        """The topic that carries the measurements."""
        self._cells = cells
        self.repeats = 0
        self._ids: set[tuple[str, str]] = set()

    def row(self, message: Any) -> Cells | None:
        """None for a repeat."""
        key = self.channel.key_of(message), message.get("request", message)["id"]
        if key in self._ids:
            self.repeats += 1
            return None
        self._ids.add(key)
        return self._cells(message)


def _report_cells(message: decoupling.Report) -> Cells:
    """`mmw_measured` tells "not heard" from "not measured"."""
    cells: Cells = {
        "ue": message["ue"],
        "cluster": message["cluster"],
        "time_s": message["time"],
        "x_m": message.get("x_m"),
        "y_m": message.get("y_m"),
        "mmw_measured": int(message.get("mmwave") is not None),
        "measured_for": message.get("measured_for"),
    }
    # The band has columns even if nothing is ever heard on it, and its lists are as long.
    sub6 = message["sub6"]["rsrp_dbm"]
    unheard: Any = {"rsrp_dbm": {} if isinstance(sub6, dict) else [None] * len(sub6)}
    for name, band in (("sub6", message["sub6"]), ("mmw", message.get("mmwave") or unheard)):
        levels, k_db = _by_name(band["rsrp_dbm"]), _by_name(band.get("k_db") or [])
        for place, (ap, level) in enumerate(levels.items() or [("", None)], 1):
            if isinstance(band["rsrp_dbm"], dict):
                cells[f"ID_{name}_cell_{place}"] = ap
            cells[f"P_{name}_cell_{place}"] = level
            if k_db:
                cells[f"K_{name}_cell_{place}"] = k_db.get(ap)
    return cells


def _feedback_cells(message: beams.Feedback) -> Cells:
    """With its request. `reported` says if it was a sweep, or `unknown`."""
    request: Mapping[str, Any] = message["request"]
    levels = message["rsrp_dbm"]
    cells: Cells = {
        "ue": request["ue"],
        "time_s": request["time"],
        "serving_site": request["site"],
        "serving_beam": request["serving_beam"],
        "previous_beam": request.get("previous_beam") or "",
        # An empty column keeps the reader from deriving what the request did not have.
        **{name: request.get(name) for name in FEATURES},
        "reported": beams.reported_in(message) or "unknown",
    }
    others = [each for each in levels.items() if each[0] != request["serving_beam"]]
    for place, (beam, level) in enumerate(others or [("", None)], 1):
        cells |= {f"neighbour_{place}": beam, f"neighbour_rsrp_{place}": level}
    return cells


COLLECTORS = {
    "decoupling": partial(Collector, decoupling.CONTRACT, _report_cells),
    "beams": partial(Collector, beams.CONTRACT, _feedback_cells),
}


def read_messages(source: Source, collector: Collector) -> dict[str, dict[int, Any]]:
    """Each column's cells by line, of a file with a message on each, as kcat saves a topic."""
    source.measure()
    channel, columns = collector.channel, defaultdict[str, dict[int, Any]](dict)
    with source.open() as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_MESSAGE_BYTES), b""), 1):
            try:
                text = line.removeprefix(b"\xef\xbb\xbf").strip()
                row = text and collector.row(channel.schema.validate_json(text))
            except ValidationError as error:
                raise (UserError if columns else NoTableError)(
                    f"{source.name} holds JSON, but these are not our messages (line {number}: "
                    f"{printable(explain(error), 400)}). Expected one {channel.message} of at most "
                    f"{MAX_MESSAGE_BYTES:,} bytes on each line, as in `semiblind schema`; or "
                    "flatten it into a table with a row for each cell"
                ) from None
            for name, value in (row or {}).items():
                columns[name][number] = value
            check_values(source.name, number, len(columns))
    return columns


def _by_name(values: list[float | None] | dict[str, float | None]) -> dict[str, float | None]:
    return values if isinstance(values, dict) else {str(ap): v for ap, v in enumerate(values)}
