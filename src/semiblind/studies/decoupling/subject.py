"""What a study looks at: one cluster of a recording, and its labelled rows as arrays."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.errors import UserError
from semiblind.evaluation.decoupling import true_classes
from semiblind.measurements.recordings import DecouplingRecording, RecordedLevels
from semiblind.measurements.tables.sparse import SparseLevels
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.studies.decoupling.settings import MIN_ROWS

Table = TypeVar("Table", DecouplingRecording, RecordedLevels)


@dataclass(frozen=True)
class Subject:
    recording: DecouplingRecording
    """All of the cluster's rows."""
    rows_elsewhere: int
    """In the other clusters."""
    relabelled_rows: int
    """Whose class in the file is not the one that their 28 GHz values give."""
    classes: IntArray
    """(labelled rows,), like the bands."""
    sub6: Levels
    mmwave: Levels | None

    @property
    def cluster(self) -> str:
        return self.recording.cluster[0]

    @property
    def bands_share_aps(self) -> bool:
        """Whether a column is the same AP in both bands, as in the paper."""
        sub6, mmwave = self.recording.sub6, self.recording.mmwave or self.recording.sub6
        return sub6.aps == mmwave.aps and sub6.rsrp_dbm.shape == mmwave.rsrp_dbm.shape

    @property
    def features(self) -> FloatArray:
        """(labelled rows, features): each K and RSRP at 2.6 GHz that has a value in some row."""
        values = np.hstack([self.sub6.k_db, self.sub6.rsrp_dbm])
        return values[:, ~np.isnan(values).all(axis=0)]


def choose_subject(
    recording: DecouplingRecording, cluster: str | None, settings: DecouplingSettings
) -> Subject:
    """The largest cluster by default. Clusters are not pooled: each has its own APs."""
    source, sizes = recording.source or "the scenario", Counter(recording.cluster)
    if cluster is None:
        [(cluster, _)] = sizes.most_common(1)
    elif cluster not in sizes:
        names = ", ".join(name for name, _ in sizes.most_common(20))
        raise UserError(f'{source} has no cluster "{cluster}"; it has {names}')
    own = take_rows(recording, np.flatnonzero([name == cluster for name in recording.cluster]))
    classes = true_classes(own, settings)
    labelled = take_rows(own, np.flatnonzero(classes))
    where = f'{source}, cluster "{cluster}"' if len(sizes) > 1 else source
    if len(labelled) < MIN_ROWS:
        raise UserError(
            f"{where} has {len(labelled)} rows with a class or 28 GHz values; "
            f"a study needs at least {MIN_ROWS}. `semiblind evaluate` takes fewer"
        )
    if np.isnan(labelled.sub6.rsrp_dbm).all():
        raise UserError(f"{where} has no row with both 2.6 GHz RSRP and a class or 28 GHz values")
    mmwave = labelled.mmwave
    given = classes if own.classes is None else own.classes
    return Subject(
        recording=own,
        rows_elsewhere=len(recording) - len(own),
        relabelled_rows=int(((given > 0) & (given != classes)).sum()),
        classes=classes[classes > 0],
        sub6=_levels(labelled.sub6),
        mmwave=None if mmwave is None else _levels(mmwave),
    )


def _levels(band: RecordedLevels) -> Levels:
    return Levels.of_table(band.rsrp_dbm[:], None if band.k_db is None else band.k_db[:])


def take_rows(table: Table, rows: IntArray) -> Table:
    """Some rows of a recording, or of one of its bands."""
    changes: dict[str, Any] = {}
    for name, value in vars(table).items():
        if isinstance(value, RecordedLevels):
            changes[name] = take_rows(value, rows)
        elif isinstance(value, np.ndarray | SparseLevels):
            changes[name] = value[rows]
        elif name in ("ue", "cluster"):
            changes[name] = [value[row] for row in rows]
    return replace(table, **changes)
