"""Step 3: a table becomes a recording. Rows are in time order, and NaN is a missing value."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.measurements.tables.sparse import SparseLevels

Matrix = FloatArray | SparseLevels
"""Sparse if it is from a file, as a long route meets thousands of cells and hears few at a time."""


@dataclass(frozen=True)
class RecordedLevels:
    """One band's values, each (rows, APs)."""

    rsrp_dbm: Matrix
    k_db: Matrix | None
    aps: list[str] | None = None
    """The columns' names, where APs are reported by name. Then NaN is an AP that a row left out."""
    measured: BoolArray | None = None
    """(rows,): whether the band was measured, even if nothing was heard. None: where a row has a
    value."""

    def is_heard(self) -> BoolArray:
        """(rows,): which have a level."""
        return ~np.isnan(highest(self.rsrp_dbm))

    def is_measured(self) -> BoolArray:
        return self.is_heard() if self.measured is None else self.measured


def highest(values: Matrix) -> FloatArray:
    """(rows,), with NaN for a row that has no value."""
    return values.highest() if isinstance(values, SparseLevels) else np.fmax.reduce(values, axis=1)


@dataclass(frozen=True, kw_only=True)
class Recording:
    """What every kind of recording has."""

    ue: list[str] = field(kw_only=False)
    time_s: FloatArray | None = None
    """(rows,), never falling. None if the rows' order is the only clock."""
    row_of_input: IntArray | None = None
    """(the input's data rows,): the row that each went into, or -1. None: one to one."""
    notes: tuple[str, ...] = ()
    """What the user should know, such as how many rows were left out and why."""
    source: str = ""
    """The file and sheet that it was read from, if any."""

    def __len__(self) -> int:
        return len(self.ue)


@dataclass(frozen=True)
class DecouplingRecording(Recording):
    """2.6 GHz values, with 28 GHz values, classes or both."""

    cluster: list[str]
    sub6: RecordedLevels
    mmwave: RecordedLevels | None
    classes: IntArray | None
    """(rows,), 1 to 4, and 0 where the cell is empty."""
    position_m: FloatArray | None
    """(rows, 2), east and north."""


@dataclass(frozen=True)
class BeamRecording(Recording):
    """Requests, and what a sweep would have measured at each."""

    site: list[str]
    serving_beam: list[str]
    previous_beam: list[str | None]
    features: dict[str, FloatArray]
    """(rows,) by the name of a numeric request field. `serving_rsrp_dbm` is always whole."""
    beams: list[str]
    rsrp_dbm: Matrix
    """(rows, beams)."""
    has_serving: bool = True
    """False for a scanner's file. The serving beam is then the best of the UE's row before, which
    only a UE that sweeps knows, so a closed loop must keep its own."""
    reported: Literal["all", "strongest"] = "all"
    """`all`: a beam with no value was not heard. `strongest`: it was weaker than the others."""
    swept: BoolArray | None = None
    """(rows,): False where the UE measured only a few offered beams, as in live traffic. There a
    beam with no value is unknown, so the row cannot be scored. None: every row is a sweep."""

    def heard_dbm(self, row: int) -> dict[str, float]:
        """Every beam that has a value in a row."""
        levels = self.rsrp_dbm[row]
        columns = np.flatnonzero(levels == levels)
        beams = map(self.beams.__getitem__, columns.tolist())
        return dict(zip(beams, levels[columns].tolist(), strict=True))

    def is_swept(self, row: int) -> bool:
        """Whether a row's best beam is known."""
        return self.swept is None or bool(self.swept[row])


@dataclass
class Attachment:
    """A UE's time on one beam, for those who follow it from one request to the next."""

    beam: str
    rsrp_dbm: float
    """As last measured."""
    previous: str | None = None
    since_s: float | None = None

    def history(self, time_s: float, rsrp_dbm: float) -> dict[str, float]:
        """The features of the UE's next request."""
        self.since_s = time_s if self.since_s is None else self.since_s
        before_dbm, self.rsrp_dbm = self.rsrp_dbm, rsrp_dbm
        return {
            "serving_rsrp_dbm": rsrp_dbm,
            "rsrp_change_db": rsrp_dbm - before_dbm,
            "time_in_beam_s": max(time_s - self.since_s, 0.0),
        }
