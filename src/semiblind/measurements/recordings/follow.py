"""Recordings in small batches, from the log of a running gNB."""

import logging
import math
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from cachetools import LRUCache

from semiblind.arrays import FloatArray
from semiblind.errors import UserError
from semiblind.measurements.recordings import (
    Attachment,
    BeamRecording,
    DecouplingRecording,
    RecordedLevels,
)
from semiblind.measurements.rrc import gnb_log
from semiblind.measurements.rrc.connections import MAX_CONNECTIONS, Connections
from semiblind.measurements.rrc.messages import Notes
from semiblind.measurements.rrc.rows import ROWS
from semiblind.measurements.rrc.tail import tail

log = logging.getLogger(__name__)

IDLE_S = 3.0
"""Once the log has stood still for so long, a row no longer waits for its other band."""
PATIENCE_S = 30.0
"""A log that has had no report for so long gets one hint."""
CLUSTER = "cluster-0"

_LINES_TO_TELL = 200


def follow_decoupling(path: Path, from_start: bool) -> Iterator[DecouplingRecording | None]:
    """The rows completed since the last batch, or None. It never waits, and never ends."""
    for table in _tables(path, from_start, "decoupling"):
        if table is None:
            yield None
            continue
        rows = table.drop_duplicates("report")
        bands = (table[table["band"] == band] for band in ("sub6", "mmwave"))
        (sub6_aps, sub6), (mmwave_aps, mmwave) = (_spread(b, "cell", rows) for b in bands)
        yield DecouplingRecording(
            ue=rows["ue"].tolist(),
            cluster=[CLUSTER] * len(rows),
            sub6=RecordedLevels(sub6, None, sub6_aps),
            mmwave=RecordedLevels(mmwave, None, mmwave_aps, rows["mmw_measured"].to_numpy()),
            classes=None,
            position_m=None,
            source=str(path),
            time_s=rows["time_s"].to_numpy(),
        )


def follow_beams(path: Path, from_start: bool) -> Iterator[BeamRecording | None]:
    """The rows completed since the last batch, or None. It never waits, and never ends."""
    latest: LRUCache[str, Attachment] = LRUCache(MAX_CONNECTIONS)
    for table in _tables(path, from_start, "beams"):
        if table is None:
            yield None
            continue
        table["name"] = table["cell"] + "/" + table["beam"]
        rows = table[table["serving"]]
        previous_beam, history = [], []
        for ue, beam, rsrp_dbm, time_s in rows[["ue", "name", "rsrp", "time_s"]].to_numpy():
            at = latest.setdefault(ue, Attachment(beam, math.nan))
            if beam != at.beam:
                at = latest[ue] = Attachment(beam, at.rsrp_dbm, previous=at.beam)
            previous_beam.append(at.previous)
            history.append(at.history(time_s, rsrp_dbm))
        yield BeamRecording(
            rows["ue"].tolist(),
            rows["cell"].tolist(),
            rows["name"].tolist(),
            previous_beam,
            {name: np.array([each[name] for each in history]) for name in history[0]},
            *_spread(table, "name", rows),
            source=str(path),
            reported="strongest",
            time_s=rows["time_s"].to_numpy(),
        )


def _spread(lines: pd.DataFrame, name: str, rows: pd.DataFrame) -> tuple[list[str], FloatArray]:
    """The distinct names, and the levels (rows, names). A recording has at least one column."""
    names = sorted(set(lines[name])) or ["none"]
    levels = lines.pivot(index="report", columns=name, values="rsrp")
    return names, levels.reindex(index=rows["report"], columns=names).to_numpy(float)


def _tables(path: Path, from_start: bool, app: str) -> Iterator[pd.DataFrame | None]:
    """What is skipped is read too, as it holds the UEs' configurations."""
    notes = Notes()
    scanner, connections, rows = gnb_log.Scanner(notes), Connections(notes), ROWS[app](notes)
    told: dict[str, int] = {}
    grew_at = time.monotonic()
    hint_at = grew_at + PATIENCE_S
    if not path.exists():
        log.warning("waiting for %s to appear", path)
    for data, is_first, is_old in tail(path):
        if is_first and not connections.reports_seen:
            # Later, a log that was rotated may well start in the middle of a message.
            _check_kind(path, data)
        if is_first:
            list(scanner.feed(b"", last=True))
            scanner = gnb_log.Scanner(notes)
            connections.restart()
            rows.close()
        for report in connections.reports(scanner.feed(data)):
            if from_start or not is_old:
                rows.add(report)
        if data:
            grew_at = time.monotonic()
        elif time.monotonic() - grew_at >= IDLE_S:
            rows.close()
        if data and grew_at >= hint_at and not connections.reports_seen:
            log.warning("%s has no measurement report yet. %s", path, gnb_log.HINT)
            hint_at = math.inf
        table = rows.take(connections.frequencies) if rows.lines else pd.DataFrame()
        for sentence, count in notes.items():
            if count >= 10 * told.get(sentence, 0):
                log.warning("%s: %s", path, sentence.format(count))
                told[sentence] = count
        yield table.sort_values("time_s", kind="stable") if len(table) else None


def _check_kind(path: Path, start: bytes) -> None:
    is_binary = start.startswith(b"\x1f\x8b") or b"\0" in start[:64].lstrip(b"\0")
    if not gnb_log.recognises(start) and (is_binary or start.count(b"\n") >= _LINES_TO_TELL):
        raise UserError(
            f"cannot follow {path}: expected the plain log of an OCUDU or srsRAN gNB. Any other "
            "file can be replayed without --follow"
        )
