"""The RRC messages that a gNB would have exchanged with the UEs of a recording."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.errors import UserError
from semiblind.measurements.recordings import BeamRecording, DecouplingRecording, RecordedLevels
from semiblind.measurements.rrc import standard
from semiblind.measurements.rrc.messages import Sent

SUB6_ARFCN, MMWAVE_ARFCN = 520_110, 2_079_167
"""2.6 and 28 GHz. Beams are put on the second, as only there may a cell have more than 8."""
NEIGHBOURS = BEAMS_PER_CELL = 4
"""As many as OCUDU asks for."""
HYSTERESIS_DB = 3.0
START_S = 1_767_225_600.0
"""The start of 2026, for recordings whose time counts from zero."""

_SERVING_OBJECT_IS_1 = bytes.fromhex("040100004000")
"""A CellGroupConfig in UPER that says only this. It is given so that a log needs no encoder."""
_QUANTITIES = {"rsrp": True, "rsrq": False, "sinr": False}
_PERIODIC = {
    "rsType": "ssb",
    "reportInterval": "ms1024",
    "reportAmount": "infinity",
    "reportQuantityCell": _QUANTITIES,
    "maxReportCells": NEIGHBOURS,
    "reportQuantityRS-Indexes": _QUANTITIES,
    "maxNrofRS-IndexesToReport": BEAMS_PER_CELL,
    "includeBeamMeasurements": True,
    "useAllowedCellList": False,
}
_GAP = {"gapOffset": 0, "mgl": "ms6", "mgrp": "ms80", "mgta": "ms0"}
"""A UE needs one to measure another frequency than its own."""

_Result = dict[str, Any]
_Row = tuple[int, _Result, dict[int, list[_Result]]]
"""A row's number, its serving cell, and its neighbours by measurement id, strongest first."""


def messages_of(recording: BeamRecording | DecouplingRecording) -> Iterator[Sent]:
    """Each UE is configured, reports, and gets a new context whenever it changes its cell."""
    if isinstance(recording, BeamRecording):
        rows, arfcns = _beam_rows(recording), [MMWAVE_ARFCN]
    else:
        rows, arfcns = _decoupling_rows(recording), [SUB6_ARFCN, MMWAVE_ARFCN]
    times_s = np.arange(len(recording)) if recording.time_s is None else recording.time_s
    times_s = times_s + (START_S if times_s[0] < START_S / 2 else 0)
    contexts = count()
    attached: dict[str, tuple[int, int]] = {}
    for row, serving, neighbours in rows:
        ue, time_s, pci = recording.ue[row], float(times_s[row]), serving["physCellId"]
        context, before = attached.get(ue) or (next(contexts), None)
        if pci != before:
            fields: dict[str, Any] = {"measConfig": _meas_config(arfcns)} if before is None else {}
            fields["nonCriticalExtension"] = {"masterCellGroup": _SERVING_OBJECT_IS_1}
            yield _transaction(time_s, context, "DL-DCCH", standard.CONFIGURING[0], fields)
            context = context if before is None else next(contexts)
            yield _transaction(time_s, context, "UL-DCCH", standard.CONFIRMING[0], {})
            attached[ue] = context, pci
        for id_, cells in neighbours.items():
            serving_list = [{"servCellId": 0, "measResultServingCell": serving}]
            results = {"measId": id_, "measResultServingMOList": serving_list}
            if cells:
                results["measResultNeighCells"] = "measResultListNR", cells[:NEIGHBOURS]
            body = {"criticalExtensions": (standard.REPORT, {"measResults": results})}
            yield Sent(time_s, context, "UL-DCCH", standard.REPORT, body)


def _transaction(time_s: float, context: int, channel: str, name: str, fields: Any) -> Sent:
    body = {"rrc-TransactionIdentifier": 0, "criticalExtensions": (name, fields)}
    return Sent(time_s, context, channel, name, body)


def _meas_config(arfcns: Sequence[int]) -> dict[str, Any]:
    rest = {"referenceSignalConfig": {}, "quantityConfigIndex": 1, "offsetMO": {}}
    periodic = "reportConfigNR", {"reportType": ("periodical", _PERIODIC)}
    config: dict[str, Any] = {
        "measObjectToAddModList": [
            {"measObjectId": id_, "measObject": ("measObjectNR", {"ssbFrequency": arfcn, **rest})}
            for id_, arfcn in enumerate(arfcns, 1)
        ],
        "reportConfigToAddModList": [{"reportConfigId": 1, "reportConfig": periodic}],
        "measIdToAddModList": [
            {"measId": id_, "measObjectId": id_, "reportConfigId": 1}
            for id_ in range(1, len(arfcns) + 1)
        ],
    }
    return config | {"measGapConfig": {"gapFR2": ("setup", _GAP)}} if len(arfcns) > 1 else config


def _beam_rows(recording: BeamRecording) -> Iterator[_Row]:
    """A site is a cell, or several if it has more than 64 beams. PCIs count from 1."""
    sites: dict[str, Iterator[int]] = {}
    pcis: dict[tuple[str, int], int] = {}
    place: dict[str, tuple[int, int]] = {}
    for beam in dict.fromkeys([*recording.beams, *recording.serving_beam]):
        site = beam.partition("/")[0]
        part, ssb = divmod(next(sites.setdefault(site, count())), standard.MAX_SSB + 1)
        place[beam] = pcis.setdefault((site, part), len(pcis) + 1), ssb
    _check_cells(len(pcis))
    for row, serving_beam in enumerate(recording.serving_beam):
        levels = {recording.beams[beam]: dbm for beam, dbm in _ranked(recording.rsrp_dbm[row])}
        levels.setdefault(serving_beam, float(recording.features["serving_rsrp_dbm"][row]))
        cells: dict[int, list[tuple[int, float]]] = {}
        for beam, level_dbm in levels.items():
            pci, ssb = place[beam]
            cells.setdefault(pci, []).append((ssb, level_dbm))
        results = {
            pci: _result(pci, ssbs[0][1], ssbs[:BEAMS_PER_CELL]) for pci, ssbs in cells.items()
        }
        yield row, results.pop(place[serving_beam][0]), {1: list(results.values())}


def _decoupling_rows(recording: DecouplingRecording) -> Iterator[_Row]:
    """Each band counts its PCIs from 1. A UE that hears no low band is not connected."""
    sub6, mmwave = recording.sub6, recording.mmwave
    if mmwave is None:
        raise UserError("RRC messages cannot hold classes, and there are no 28 GHz levels")
    clusters = {name: index for index, name in enumerate(dict.fromkeys(recording.cluster))}
    for levels in (sub6, mmwave):
        _check_cells(levels.rsrp_dbm.shape[1] * (1 if levels.aps else len(clusters)))

    def heard(levels: RecordedLevels, row: int) -> dict[int, float]:
        first = 0 if levels.aps else clusters[recording.cluster[row]] * levels.rsrp_dbm.shape[1]
        return {first + ap + 1: level_dbm for ap, level_dbm in _ranked(levels.rsrp_dbm[row])}

    serving, is_measured = dict[str, int](), mmwave.is_measured()
    for row, ue in enumerate(recording.ue):
        low, high = heard(sub6, row), heard(mmwave, row)
        if not low:
            continue
        best = next(iter(low))
        if low.get(serving.get(ue, -1), -np.inf) < low[best] - HYSTERESIS_DB:
            serving[ue] = best
        primary = _result(serving[ue], low.pop(serving[ue]))
        bands = [low, high] if is_measured[row] else [low]
        results = ([_result(*cell) for cell in band.items()] for band in bands)
        yield row, primary, dict(enumerate(results, 1))


def _ranked(rsrp_dbm: FloatArray) -> Iterator[tuple[int, float]]:
    """The columns that have a level, strongest first."""
    order = np.argsort(-rsrp_dbm, kind="stable")[: np.count_nonzero(~np.isnan(rsrp_dbm))]
    return zip(order.tolist(), rsrp_dbm[order].tolist(), strict=True)


def _result(pci: int, rsrp_dbm: float, beams: Sequence[tuple[int, float]] = ()) -> _Result:
    measured: dict[str, Any] = {"cellResults": {"resultsSSB-Cell": _index(rsrp_dbm)}}
    if beams:
        listed = [{"ssb-Index": ssb, "ssb-Results": _index(level)} for ssb, level in beams]
        measured["rsIndexResults"] = {"resultsSSB-Indexes": listed}
    return {"physCellId": pci, "measResult": measured}


def _index(rsrp_dbm: float) -> dict[str, int]:
    return {"rsrp": min(max(round(rsrp_dbm) + standard.INDEX_OF_0_DBM, 0), standard.NO_VALUE - 1)}


def _check_cells(cells: int) -> None:
    if cells > standard.MAX_PCI:
        raise UserError(
            f"{cells:,} cells cannot have a PCI each; the limit is {standard.MAX_PCI:,}"
        )
