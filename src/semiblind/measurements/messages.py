"""Our own messages as rows of a table: live traffic, or a file with one on each line."""

import re
from array import array
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pydantic import ValidationError

from semiblind.contracts import beams, decoupling
from semiblind.contracts.limits import MAX_BEAMS, MAX_MESSAGE_BYTES
from semiblind.contracts.topics import Channel, Contract
from semiblind.errors import UserError
from semiblind.measurements.history import DERIVED, FEATURES
from semiblind.measurements.sheets import NoTableError
from semiblind.measurements.sources import MAX_FILE_BYTES, MAX_LINES, Source
from semiblind.measurements.sparse import MAX_VALUES
from semiblind.names import natural_order

Cells = Mapping[str, str | float | None]

_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"')


class Collector:
    """Gathers messages, each id once, for as long as the table can still be read back."""

    contract: ClassVar[Contract]
    channel: ClassVar[Channel]
    """The topic that carries the measurements."""

    def __init__(self) -> None:
        self.is_full = False
        self.repeats = 0
        self._ids: set[tuple[str, str]] = set()
        self._rows: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._values: dict[str, array[float] | list[str]] = {}
        self._bytes = 0

    def __len__(self) -> int:
        return len(self._ids)

    def add(self, message: Any) -> None:
        key = self.channel.key_of(message), self.id_of(message)
        self.repeats += key in self._ids
        if key in self._ids or self.is_full:
            return
        cells = {name: value for name, value in self.cells(message).items() if value is not None}
        columns = len(self._values) + sum(name not in self._values for name in cells)
        self._bytes += len(repr(list(cells.values())).encode())
        size = (len(self) + 1) * (columns + len(DERIVED))
        self.is_full = (
            columns > MAX_BEAMS
            or size > MAX_VALUES
            or size + self._bytes > MAX_FILE_BYTES - 2**21
            or len(self) >= MAX_LINES - 1
        )
        if self.is_full:
            return
        for name, value in cells.items():
            values: Any = self._values.setdefault(name, [] if type(value) is str else array("d"))
            values.append(value)
            self._rows[name].append(len(self))
        self._ids.add(key)

    def frame(self) -> pd.DataFrame:
        """In the columns that the readers take, and in time order."""
        per_ap = {name for name in self._values if "_cell_" in name or "/" in name}
        columns = {}
        for name in [*(n for n in self._values if n not in per_ap), *natural_order(per_ap)]:
            values = self._values[name]
            is_text = isinstance(values, list)
            columns[name] = np.full(
                len(self), "" if is_text else np.nan, object if is_text else float
            )
            columns[name][self._rows[name]] = values
        return pd.DataFrame(columns).sort_values("time_s", kind="stable", ignore_index=True)

    def id_of(self, message: Any) -> str:
        raise NotImplementedError

    def cells(self, message: Any) -> Cells:
        raise NotImplementedError


class ReportCollector(Collector):
    """A row for each report. `mmw_measured` tells "not heard" from "not measured"."""

    contract = decoupling.CONTRACT
    channel = contract.questions

    def __init__(self) -> None:
        super().__init__()
        self._has_names = False

    def id_of(self, message: decoupling.Report) -> str:
        return message["id"]

    def cells(self, message: decoupling.Report) -> Cells:
        cells: dict[str, str | float | None] = {
            "ue": message["ue"],
            "cluster": message["cluster"],
            "time_s": message["time"],
            "x_m": message.get("x_m"),
            "y_m": message.get("y_m"),
            "mmw_measured": message.get("mmwave") is not None,
            "measured_for": message.get("measured_for"),
            # The band has a column even if nothing is ever heard on it.
            "P_mmw_cell_1": np.nan,
        }
        for name, band in (("sub6", message["sub6"]), ("mmw", message.get("mmwave"))):
            if band is None:
                continue
            self._has_names |= isinstance(band["rsrp_dbm"], dict)
            k_db = _by_name(band.get("k_db") or [])
            for place, (ap, level) in enumerate(_by_name(band["rsrp_dbm"]).items(), 1):
                cells[f"ID_{name}_cell_{place}"] = ap
                cells[f"P_{name}_cell_{place}"] = np.nan if level is None else level
                cells[f"K_{name}_cell_{place}"] = k_db.get(ap)
        return cells

    def frame(self) -> pd.DataFrame:
        frame = super().frame().astype({"mmw_measured": int})
        if self._has_names:
            return frame
        # Lists are equally long in both bands, even where only the shorter ones measured 28 GHz.
        mmwave = [n.replace("sub6", "mmw") for n in frame.columns if n.startswith("P_sub6")]
        kept = [name for name in frame.columns if not name.startswith("ID_")]
        return frame.reindex(columns=list(dict.fromkeys([*kept, *mmwave])))


class FeedbackCollector(Collector):
    """A row for each feedback, with its request. `reported` says whether it was a sweep."""

    contract = beams.CONTRACT
    channel = contract.feedback or contract.questions

    def __init__(self) -> None:
        super().__init__()
        self._headings: dict[str, str] = {}

    def id_of(self, message: beams.Feedback) -> str:
        return message["request"]["id"]

    def cells(self, message: beams.Feedback) -> Cells:
        request: Mapping[str, Any] = message["request"]
        levels, candidates = message["rsrp_dbm"], message["candidates"]
        # A client may be asked for a sweep, and still measure only what it was offered.
        is_sweep = candidates["sweep"] and (
            candidates["sweep"] == "training"
            or levels.keys() - {*candidates["beams"], request["serving_beam"]}
        )
        return {
            "ue": request["ue"],
            "time_s": request["time"],
            "serving_site": request["site"],
            "serving_beam": request["serving_beam"],
            "previous_beam": request.get("previous_beam") or "",
            # An empty column keeps the reader from deriving what the request did not have.
            **dict.fromkeys(DERIVED, np.nan),
            **{n: v for n in FEATURES if (v := request.get(n)) is not None},
            "reported": message.get("reported") or ("all" if is_sweep else "offered"),
            self._heading(request["serving_beam"]): np.nan,
            **{self._heading(beam): np.nan if v is None else v for beam, v in levels.items()},
        }

    def _heading(self, beam: str) -> str:
        """Letter case does not tell columns apart."""
        return self._headings.setdefault(beam.casefold(), f"rsrp_{beam}")


COLLECTORS: dict[str, type[Collector]] = {
    kind.contract.name: kind for kind in (ReportCollector, FeedbackCollector)
}


def is_json(head: bytes) -> bool:
    return _JSON.match(head) is not None


def read_messages(source: Source, collector: Collector) -> pd.DataFrame:
    """A file with a message on each line, as kcat saves a topic."""
    source.measure()
    channel = collector.channel
    with source.open() as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_MESSAGE_BYTES), b""), 1):
            try:
                if line.strip():
                    collector.add(channel.schema.validate_json(line.removeprefix(b"\xef\xbb\xbf")))
            except ValidationError as error:
                problem = error.errors()[0]
                cause = ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])
                raise (UserError if len(collector) else NoTableError)(
                    f"{source.name} holds JSON, but these are not our messages (line {number}: "
                    f"{cause}). Expected one {channel.message} on each line, as in `semiblind "
                    "schema`; or flatten it into a table with a row for each cell"
                ) from None
    if collector.is_full:
        raise UserError(f"{source.name} has too many messages or beams for one table; split it")
    return collector.frame()


def _by_name(values: list[float | None] | dict[str, float | None]) -> dict[str, float | None]:
    return values if isinstance(values, dict) else {str(ap): v for ap, v in enumerate(values)}
