"""The baseline: fixed thresholds, shifted by the bands' mean offsets (the paper's Algorithm 2)."""

from dataclasses import dataclass, field

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.models.decoupling.classes import classify
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.settings import DecouplingSettings

PAPER_K_OFFSET_DB = -5.03
PAPER_RSRP_OFFSET_DB = 23.24


@dataclass
class Offset:
    """The running mean of 2.6 GHz minus 28 GHz, over APs that were heard on both."""

    db: float
    weight: float = 0.0

    def learn(self, differences_db: FloatArray, memory_reports: int) -> None:
        """Take in (reports, APs) differences; older ones fade beyond `memory_reports`."""
        heard = differences_db[~np.isnan(differences_db)]
        if heard.size:
            self.weight = min(self.weight, memory_reports * differences_db.shape[1]) + heard.size
            self.db += (float(heard.sum()) - heard.size * self.db) / self.weight


@dataclass
class Thresholds:
    """Starts from the paper's offsets, which the first dual-band report replaces."""

    k: Offset = field(default_factory=lambda: Offset(PAPER_K_OFFSET_DB))
    rsrp: Offset = field(default_factory=lambda: Offset(PAPER_RSRP_OFFSET_DB))

    def learn(self, sub6: Levels, mmwave: Levels, memory_reports: int) -> None:
        """Update both offsets from dual-band reports."""
        self.k.learn(sub6.k_db - mmwave.k_db, memory_reports)
        self.rsrp.learn(sub6.rsrp_dbm - mmwave.rsrp_dbm, memory_reports)

    def predict(self, sub6: Levels, settings: DecouplingSettings) -> IntArray:
        """Each report's class from 2.6 GHz alone."""
        return classify(sub6, settings, self.k.db, self.rsrp.db)
