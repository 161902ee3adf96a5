"""A cluster's memory of its UEs, and its budget: the arrays behind the compiled loops."""

from collections.abc import Callable, Mapping, Sequence
from itertools import count
from typing import Any
from zlib import crc32

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.models.audits import ANSWER
from semiblind.models.decoupling import budget, tracking
from semiblind.models.decoupling.decisions import Verdicts
from semiblind.models.decoupling.features import Batch
from semiblind.models.decoupling.records import (
    BUDGET,
    CLUSTER,
    LEARNED,
    SLOTS,
    SPENDING,
    UE,
    WAIT,
)
from semiblind.models.decoupling.rivals import RULES
from semiblind.models.decoupling.samples import Label
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.thresholds import PAPER_RSRP_OFFSET_DB
from semiblind.models.ues import UeTable

Numbers = dict[str, int | float | list[int] | list[float] | list[list[float]]]
"""What is saved of the cluster's and the budget's records."""

_NEW_UE = np.zeros(1, UE)[0]


class Memory:
    """`cluster` and `budget` are those records, to be read and written by field."""

    def __init__(self, scope: str, settings: DecouplingSettings) -> None:
        self.table = UeTable(settings.max_ues, self._new_ticket)
        self._most_ues, self._arrivals = settings.max_ues, count(1)
        self._clusters, self._budgets = np.zeros(1, CLUSTER), np.zeros(1, BUDGET)
        self._ues, self._waits = np.zeros(0, UE), np.zeros(0, WAIT)
        self.cluster: Any = self._clusters[0]
        self.budget: Any = self._budgets[0]
        self.rule: Callable[[Any, Any], int] | None = None
        """That of a rival, while it answers."""
        start = {
            "variance": tracking.PRIOR_VARIANCE,
            "offset": (0.0, -PAPER_RSRP_OFFSET_DB),
            "usual": (settings.uplink_k_db, settings.downlink_rsrp_dbm),
            "slope": tracking.PRIOR_SLOPE,
            "evidence": tracking.PRIOR_EVIDENCE,
            "by_k": (0.45, 0.55),
            "limits": settings.limits,
            "wrong_switch_cost": settings.wrong_switch_cost,
            "budget": settings.mmwave_budget,
            "paper": settings.profile == "paper",
        }
        for name, value in start.items():
            self.cluster[name] = value
        self.budget["lag"], self.budget["probes"] = budget.PRIOR_LAG, settings.probes
        self.budget["rate"], self.budget["audit_share"] = (
            settings.mmwave_budget,
            settings.audit_share,
        )
        seeds = np.random.SeedSequence([settings.seed, crc32(scope.encode())])
        self.budget["seed"] = seeds.generate_state(1, np.uint64)[0]
        tracking.weigh(self._clusters)

    def visits(self, reports: Sequence[Any]) -> FloatArray:
        """Each report's ticket, and then each one's time."""
        visit = self.table.visit
        values = [visit(report["ue"]) for report in reports]
        values += [report["time"] for report in reports]
        return np.fromiter(values, np.float64, len(values))

    def follow(
        self,
        visits: FloatArray,
        batch: Batch,
        modelled: FloatArray,
        start: int,
        stop: int,
        true_class: int,
        verdicts: Verdicts,
    ) -> None:
        """As `tracking.follow`."""
        if self.rule is not None:
            for row in range(start, stop):
                ue = self._ues[int(visits[row]) % SLOTS]
                ue = ue if ue["ticket"] == visits[row] else _NEW_UE
                verdicts.answers[row, tracking.CLASS] = self.rule(self.cluster, ue)
        tracking.follow(
            self._clusters,
            self._ues,
            visits,
            batch.anchors,
            batch.features,
            modelled,
            start,
            stop,
            true_class,
            verdicts.answers,
            verdicts.beliefs,
        )

    def ask(
        self,
        visits: FloatArray,
        start: int,
        stop: int,
        brought: int,
        asking: int,
        now: float,
        verdicts: Verdicts,
    ) -> tuple[int, int, int, bool]:
        """As `budget.ask`."""
        beliefs, asks = verdicts.beliefs, verdicts.asks
        return budget.ask(
            self._budgets, self._waits, visits, beliefs, start, stop, brought, asking, now, asks
        )

    def observe(self, ticket: int, label: Label, has_k: bool, drawn: bool) -> float:
        """As `tracking.observe`."""
        return tracking.observe(self._clusters, self._ues, ticket % SLOTS, label[:6], has_k, drawn)

    def settle(self, ticket: int, brought: int, now: float) -> tuple[int, bool]:
        """As `budget.settle`."""
        return budget.settle(self._budgets, self._waits, ticket % SLOTS, brought, now)

    def guesses(self, ticket: int, own_name: str) -> dict[str, int]:
        """The blind answer to the UE's latest report, and every contender's. Before `observe`."""
        ue = self._ues[ticket % SLOTS]
        guesses = {ANSWER: int(ue["answered"]), own_name: int(ue["own"])}
        guesses |= {name: rule(self.cluster, ue) for name, rule in RULES.items()}
        return guesses | {"thresholds": int(ue["baseline"])}

    def replay(
        self, samples: Sequence[Any], labels: Sequence[Label], batch: Batch, modelled: FloatArray
    ) -> None:
        """Remember UEs from their samples. The cluster has learned from those already."""
        visits, verdicts = self.visits(samples), Verdicts.empty(len(samples))
        learned = self._clusters.tobytes()
        for row, label in enumerate(labels):
            self.follow(visits, batch, modelled, row, row + 1, label.true_class, verdicts)
            self.observe(int(visits[row]), label, False, False)
            self._clusters.view(np.uint8).data[:] = learned

    def saved(self) -> Numbers:
        """The UEs themselves are left out: their samples bring them back."""
        return {
            name: (record[name].round(4) + 0 if shape else record[name]).tolist()
            for record, fields in ((self.cluster, LEARNED), (self.budget, SPENDING))
            for name, _, *shape in fields
        }

    def restore(self, saved: Mapping[str, Any]) -> None:
        """From `saved()`, or a part of it. ValueError if it is damaged."""
        records = {name: self.cluster for name, *_ in LEARNED}
        records |= {name: self.budget for name, *_ in SPENDING}
        for name, value in saved.items():
            if name not in records or np.shape(value) != records[name][name].shape:
                raise ValueError(f"the counters' {name} is unknown, or of the wrong shape")
            records[name][name] = value
        if not ((self.cluster["variance"] > 0).all() and (self.cluster["evidence"] > 0).all()):
            raise ValueError("the counters' variances should be positive")
        tracking.weigh(self._clusters)

    def _new_ticket(self, slot: int) -> int:
        if slot >= len(self._ues):
            more = min(len(self._ues) // 2 + 8, self._most_ues - len(self._ues))
            self._ues = np.concatenate([self._ues, np.zeros(more, UE)], dtype=UE)
            self._waits = np.concatenate([self._waits, np.zeros(more, WAIT)], dtype=WAIT)
        return slot + SLOTS * next(self._arrivals)
