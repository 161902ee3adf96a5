"""Measurement logs in memory. Rows are in time order, and NaN is a value that is missing."""

from dataclasses import dataclass

from semiblind.models.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class BandLog:
    """One band's values, each (rows, APs)."""

    rsrp_dbm: FloatArray
    k_db: FloatArray | None


@dataclass(frozen=True)
class DecouplingLog:
    """2.6 GHz values, with 28 GHz values, classes or both."""

    ue: list[str]
    cluster: list[str]
    sub6: BandLog
    mmwave: BandLog | None
    classes: IntArray | None
    """(rows,), 1 to 4, and 0 where the cell is empty."""
    position_m: FloatArray | None
    """(rows, 2), east and north."""
    source: str = ""
    """The file and sheet that it was read from, if any."""

    def __len__(self) -> int:
        return len(self.ue)


@dataclass(frozen=True)
class BeamLog:
    """Requests, and what a sweep would have measured at each."""

    ue: list[str]
    site: list[str]
    serving_beam: list[str]
    previous_beam: list[str | None]
    features: dict[str, FloatArray]
    """(rows,) by the name of a numeric request field. `serving_rsrp_dbm` is always whole."""
    beams: list[str]
    rsrp_dbm: FloatArray
    """(rows, beams)."""
    source: str = ""
    """The file and sheet that it was read from, if any."""

    def __len__(self) -> int:
        return len(self.ue)
