"""Feedback as it is stored, and a window of it as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, repeat

import numpy as np
from pydantic import TypeAdapter
from pydantic_core import to_json
from typing_extensions import TypedDict

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.contracts.beams import Request, strongest_levels
from semiblind.contracts.limits import MAX_BEAMS
from semiblind.names import natural_order

SAMPLE_BEAMS = 256
"""A sample keeps this many of its strongest beams, which bounds its size."""
NAME_BYTES = 128_000
"""Room for beam ids in one stored model."""
MAX_CELLS = 16_000_000
"""Samples times beams in one fit, which bounds its memory."""

_FLOORS_DBM = (-140, -156)
"""The lowest that LTE and NR can report."""


class Sample(TypedDict):
    """One request, and the beams other than the serving one that were measured for it."""

    order: int
    """Of arrival, over sweeps and partial feedback together."""
    sweep: bool
    request: Request
    """With the UE's last levels."""
    rsrp_dbm: dict[str, float | None]


SAMPLE = TypeAdapter(Sample)


@dataclass(frozen=True)
class Measurements:
    """Samples in time order."""

    requests: Sequence[Request]
    beams: list[str]
    rsrp_dbm: FloatArray
    """(samples, beams). NaN was not measured; -inf was not heard, or is the serving beam."""
    is_sweep: BoolArray

    def __len__(self) -> int:
        return len(self.requests)

    def rows(self, rows: IntArray) -> "Measurements":
        """Some of the samples."""
        requests = [self.requests[row] for row in rows.tolist()]
        return Measurements(requests, self.beams, self.rsrp_dbm[rows], self.is_sweep[rows])

    def serving_columns(self) -> IntArray:
        """(samples,), with -1 for a serving beam that is not among `beams`."""
        column = {beam: number for number, beam in enumerate(self.beams)}
        return np.array([column.get(each["serving_beam"], -1) for each in self.requests], np.intp)

    def with_serving_rsrp(self) -> FloatArray:
        """`rsrp_dbm` and the serving beam's, which is a destination for other UEs nearby."""
        columns, levels = self.serving_columns(), self.rsrp_dbm.copy()
        rows = np.flatnonzero(columns >= 0)
        serving = np.array([each["serving_rsrp_dbm"] for each in self.requests])
        levels[rows, columns[rows]] = serving[rows]
        return levels


def heard(rsrp_dbm: Mapping[str, float | None]) -> dict[str, float]:
    """The beams that have a value."""
    return {beam: level for beam, level in rsrp_dbm.items() if level is not None}


def destinations(
    rsrp_dbm: Mapping[str, float | None], serving_beam: str, most: int = SAMPLE_BEAMS
) -> dict[str, float | None]:
    """The levels of all beams but the serving one, where one at a floor counts as not heard.

    Otherwise any offer would tie for best whenever no neighbour is in range.
    """
    kept = dict(rsrp_dbm)
    kept.pop(serving_beam, None)
    levels = [level for level in kept.values() if level is not None]
    ties = levels.count(lowest := min(levels or [0.0]))
    if lowest in _FLOORS_DBM or (ties > 2 and 2 * ties > len(levels)):
        kept = {beam: None if level == lowest else level for beam, level in kept.items()}
    return strongest_levels(kept, most) if len(kept) > most else kept


def tabulate(samples: Sequence[Sample]) -> Measurements:
    """The samples that heard a known beam, as a table; the newest, if all would not fit."""
    reports = [sample["rsrp_dbm"] for sample in samples]
    names = list(chain.from_iterable(reports))
    levels = np.array(list(chain.from_iterable(map(dict.values, reports))), np.float32)
    beams = _known_beams(samples, list(compress(names, np.isfinite(levels).tolist())))
    column, spare = {beam: index for index, beam in enumerate(beams)}, len(beams)
    columns = np.fromiter(map(column.get, names, repeat(spare)), np.intp, len(names))
    dropped = max(len(samples) - MAX_CELLS // max(spare, 1), 0)
    rows = np.arange(-dropped, len(samples) - dropped).repeat(list(map(len, reports)))
    requests = [sample["request"] for sample in samples[dropped:]]
    is_sweep = np.array([sample["sweep"] for sample in samples[dropped:]], dtype=bool)

    table = np.full((len(requests), spare + 1), np.nan, dtype=np.float32)
    table[is_sweep] = -np.inf
    table[rows[rows >= 0], columns[rows >= 0]] = np.fmax(levels[rows >= 0], -np.inf)
    serving = [column.get(request["serving_beam"], spare) for request in requests]
    table[np.arange(len(requests)), serving] = -np.inf

    everything = Measurements(requests, beams, table[:, :spare], is_sweep)
    return everything.rows(np.flatnonzero(np.isfinite(everything.rsrp_dbm).any(axis=1)))


def _known_beams(samples: Sequence[Sample], heard_beams: Sequence[str]) -> list[str]:
    """The beams that a model has room for: those lately best or serving first, then the rest.

    A beam that is offered and never heard is not among them, so one that has gone is let go.
    """
    newest_first = samples[::-1]
    serving = (sample["request"]["serving_beam"] for sample in newest_first)
    named = dict.fromkeys(chain(serving, reversed(heard_beams)))
    if len(_within_limits(named)) < len(named):
        reports = (heard(sample["rsrp_dbm"]) for sample in newest_first)
        best = (max(report, key=report.__getitem__) for report in reports if report)
        named = dict.fromkeys(chain(best, named))
    return natural_order(_within_limits(named))


def _within_limits(beams: Iterable[str]) -> list[str]:
    kept: list[str] = []
    size = 0
    for beam in beams:
        size += len(to_json(beam)) + 1
        if size > NAME_BYTES or len(kept) == MAX_BEAMS:
            break
        kept.append(beam)
    return kept
