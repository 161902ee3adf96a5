"""A recording as earlier rows to learn from and later rows to score."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.beams import Request
from semiblind.contracts.limits import MAX_BEAMS
from semiblind.errors import UserError
from semiblind.measurements.recordings import BeamRecording
from semiblind.models.beams.samples import MAX_CELLS, Measurements
from semiblind.names import natural_order
from semiblind.producers.beams.player import request_fields
from semiblind.studies.beams.settings import MIN_ROWS, StudySettings
from semiblind.studies.report import counted

T = TypeVar("T")


@dataclass(frozen=True)
class Split:
    """Every row of `test` is later than every row of `training`. Both have the same beams."""

    training: Measurements
    test: Measurements
    _done: dict[Any, Any] = field(default_factory=dict)

    def once(self, work: Callable[..., T], *arguments: Any) -> T:
        """`work(self, *arguments)`, kept for the experiments that need the same."""
        if (key := (work, *arguments)) not in self._done:
            self._done[key] = work(self, *arguments)
        return cast(T, self._done[key])

    def without(self, fields: Collection[str]) -> "Split":
        """The same rows, as if no request had given these fields."""

        def strip(data: Measurements) -> Measurements:
            requests = [{k: v for k, v in r.items() if k not in fields} for r in data.requests]
            return replace(data, requests=cast(list[Request], requests))

        return Split(strip(self.training), strip(self.test)) if fields else self


@dataclass(frozen=True)
class Subject:
    recording: BeamRecording
    split: Split
    partial_rows: int
    """Those that measured only a few beams. Their best beam is unknown, so they are left out."""
    rows_taken: int
    """The first of the sweeps. Those that heard no beam but the serving one are not split."""
    rsrp_dbm: FloatArray
    """(rows taken, beams), with the serving beam's value. -inf was not heard."""
    fields: set[str]
    """The request fields that some training row gives."""


def split_by_time(data: Measurements, test_share: float) -> Split:
    earlier, later = np.split(np.arange(len(data)), [round(len(data) * (1 - test_share))])
    return Split(data.rows(earlier), data.rows(later))


def choose_subject(recording: BeamRecording, settings: StudySettings) -> Subject:
    """In a sweep, a beam with no value counts as not heard."""
    source = recording.source or "the scenario"
    beams = natural_order({*recording.beams, *recording.serving_beam})
    if len(beams) > MAX_BEAMS:
        raise UserError(f"{source} names {len(beams):,} beams; the limit is {MAX_BEAMS:,}")
    sweeps = (
        np.arange(len(recording)) if recording.swept is None else np.flatnonzero(recording.swept)
    )
    rows = sweeps[: min(settings.rows, MAX_CELLS // max(len(beams), 1))]
    column = {beam: number for number, beam in enumerate(beams)}
    rsrp_dbm = np.full((len(rows), len(beams)), -np.inf, np.float32)
    rsrp_dbm[:, [column[b] for b in recording.beams]] = np.fmax(recording.rsrp_dbm[rows], -np.inf)
    serving = np.arange(len(rows)), np.array([column[recording.serving_beam[r]] for r in rows], int)
    others = rsrp_dbm.copy()
    others[serving] = -np.inf
    rsrp_dbm[serving] = recording.features["serving_rsrp_dbm"][rows]

    usable = np.flatnonzero(np.isfinite(others).any(axis=1))
    if len(usable) < MIN_ROWS:
        raise UserError(
            f"{source} has {counted(len(usable), 'sweep')} with a value for a beam other than the "
            f"serving one; the study needs {MIN_ROWS}. `semiblind evaluate` takes fewer"
        )
    requests = [
        cast(Request, {"id": f"study:{row}", "time": 0.0, **request_fields(recording, row)})
        for row in rows.tolist()
    ]
    data = Measurements(requests, beams, others, np.ones(len(rows), dtype=bool)).rows(usable)
    split = split_by_time(data, settings.test_share)
    fields = set().union(*split.training.requests)
    return Subject(recording, split, len(recording) - len(sweeps), len(rows), rsrp_dbm, fields)
