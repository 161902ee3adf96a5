"""The baseline: fixed thresholds, shifted by the bands' mean offsets (the paper's Algorithm 2)."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.decoupling import Measurement, PerAp
from semiblind.models.decoupling.classes import CLASS_OF_LINKS, classify, links_of
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.samples import Limits, strongest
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
        self._add(float(heard.sum()), heard.size, memory_reports * differences_db.shape[1])

    def learn_report(self, sub6: PerAp[float], mmwave: PerAp[float], memory_reports: int) -> None:
        """Take in one report. Where its bands name no AP in common, their best APs are paired."""
        if isinstance(sub6, list) and isinstance(mmwave, list):
            others: Iterable[float | None] = mmwave
        else:
            by_name: dict[Any, float | None] = mmwave if isinstance(mmwave, dict) else {}
            others = map(by_name.get, sub6)
        total_db, count = 0.0, 0
        for low, high in zip(
            sub6.values() if isinstance(sub6, dict) else sub6, others, strict=True
        ):
            if low is not None and high is not None:
                total_db, count = total_db + (low - high), count + 1
        if not count and (isinstance(sub6, dict) or isinstance(mmwave, dict)):
            total_db = strongest(sub6)[0] - strongest(mmwave)[0]
            count = int(isfinite(total_db))
        self._add(total_db, count, memory_reports * len(sub6))

    def _add(self, total_db: float, count: int, memory: int) -> None:
        if count:
            self.weight = min(self.weight, memory) + count
            self.db += (total_db - count * self.db) / self.weight


@dataclass
class Thresholds:
    """Starts from the paper's offsets, which the first dual-band report replaces."""

    k: Offset = field(default_factory=lambda: Offset(PAPER_K_OFFSET_DB))
    rsrp: Offset = field(default_factory=lambda: Offset(PAPER_RSRP_OFFSET_DB))

    def learn(self, sub6: Levels, mmwave: Levels, memory_reports: int) -> None:
        """Update both offsets from dual-band reports."""
        self.k.learn(sub6.k_db - mmwave.k_db, memory_reports)
        self.rsrp.learn(sub6.rsrp_dbm - mmwave.rsrp_dbm, memory_reports)

    def learn_report(self, sub6: Measurement, mmwave: Measurement, memory_reports: int) -> None:
        """The same for one report."""
        self.rsrp.learn_report(sub6["rsrp_dbm"], mmwave["rsrp_dbm"], memory_reports)
        if (sub6_k_db := sub6.get("k_db")) and (mmwave_k_db := mmwave.get("k_db")):
            self.k.learn_report(sub6_k_db, mmwave_k_db, memory_reports)

    def class_of(self, k_db: float, rsrp_dbm: float, has_k: bool, limits: Limits) -> int:
        """One report's, from its highest 2.6 GHz values."""
        links: int = links_of(k_db - self.k.db, rsrp_dbm - self.rsrp.db, has_k, limits)
        return CLASS_OF_LINKS[links]

    def predict(self, sub6: Levels, settings: DecouplingSettings) -> IntArray:
        """Each report's class from 2.6 GHz alone."""
        return classify(sub6, settings, self.k.db, self.rsrp.db)
