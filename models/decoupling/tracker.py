"""A cluster's memory of its UEs: the arrays behind the compiled loop, and what is saved of them."""

from collections.abc import Mapping, Sequence
from math import log
from typing import Any

import numpy as np

from semiblind.arrays import padded
from semiblind.models.compiled import as_record, records_of
from semiblind.models.decoupling import filters, tracking
from semiblind.models.decoupling.features import HAS_K, Batch
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Estimate
from semiblind.models.decoupling.thresholds import PAPER_RSRP_OFFSET_DB
from semiblind.models.decoupling.tuning import Tuning

Learned = dict[str, float | list[float] | list[list[float]]]
"""Fields of CLUSTER and of FILTER. The UEs themselves come back from their samples."""

Visit = tuple[int, bool, float]
"""A report's slot, whether its UE is new, and its time."""

_OF_FILTERS = ("variance", "likelihood")
_POSITIVE = ("variance", "evidence", "hints_given")


class Tracker:
    """Joins the model's estimates with what each UE has measured."""

    def __init__(self, settings: DecouplingSettings, tuning: Tuning, learned: Learned) -> None:
        """`learned` is from `saved()`, or a part of it. ValueError if it is damaged."""
        self._most_ues = settings.max_ues
        costs = log(settings.wrong_switch_cost), settings.hysteresis_db, settings.mmwave_budget
        bank = filters.new_bank(tuning)
        self._state = tracking.State(
            tuning=as_record(tuning),
            rules=np.array([(settings.limits, *costs, False)], tracking.RULES),
            cluster=np.zeros(1, tracking.CLUSTER),
            banks=np.stack([bank, bank]),
            ues=np.zeros(0, tracking.UE),
            tracks=np.zeros((0, 2, len(bank)), filters.TRACK),
            look_alikes=np.zeros(tracking.LOOK_ALIKES, tracking.LOOK_ALIKE),
            look_alike_points=np.zeros((tracking.LOOK_ALIKES, 0)),
        )
        start = {
            "usual": (settings.uplink_k_db, settings.downlink_rsrp_dbm),
            "offset": (0.0, -PAPER_RSRP_OFFSET_DB),
            "slope": np.full((2, 2), tracking.PRIOR_SLOPE),
            "evidence": np.full((2, 2), tracking.PRIOR_EVIDENCE),
            "by_k": (0.45, 0.55),
            "hints_borne_out": tracking.PRIOR_TRUST * tracking.PRIOR_HINTS,
            "hints_given": tracking.PRIOR_HINTS,
        }
        self.restore({**start, **learned})

    def follow(
        self,
        visits: Sequence[Visit],
        batch: Batch,
        estimate: Estimate | None,
        measurements: list[float],
    ) -> Any:
        """(reports,) of VERDICT. `measurements` has the fields of MEASUREMENT, end to end."""
        reports = np.zeros(len(visits), tracking.REPORT)
        slots, reports["is_new"], reports["time"] = zip(*visits, strict=True)
        reports["slot"], reports["anchor"] = slots, batch.anchors
        reports["has_k"] = batch.features[:, HAS_K]
        points = np.empty((len(visits), 0)) if estimate is None else estimate.points
        if estimate is not None:
            reports["modelled"] = estimate.levels_db
        self._make_room(max(slots) + 1, points.shape[1])
        self._state.rules["has_model"] = estimate is not None
        verdicts = np.empty(len(visits), tracking.VERDICT)
        measured = records_of(measurements, tracking.MEASUREMENT)
        tracking.follow(tuple(self._state), reports, points, measured, verdicts)
        return verdicts

    def unsettle(self) -> None:
        """Learn the cluster's usual levels anew, as the world or the model has changed."""
        self._state.cluster["seen"] = 0

    def saved(self) -> Learned:
        """Rounded, since counters are written often."""
        return {name: (values.round(4) + 0).tolist() for name, values in self._fields().items()}

    def restore(self, learned: Mapping[str, Any]) -> None:
        """From `saved()`, or a part of it. ValueError if it is damaged."""
        fields = self._fields()
        for name, values in learned.items():
            if name not in fields or np.shape(values) != fields[name].shape:
                raise ValueError(f"the counters' {name} is unknown, or of the wrong shape")
            fields[name][...] = values
        if not all((fields[name] > 0).all() for name in _POSITIVE):
            raise ValueError("the counters' variances should be positive")
        # Their ages count in the cluster's reports, which may just have been set back.
        self._state.look_alikes[:] = 0, (np.nan, np.nan)
        for bank in self._state.banks:
            filters.weigh(bank, self._state.tuning["handicap"][0])

    def _fields(self) -> dict[str, Any]:
        cluster, banks = self._state.cluster.reshape(()), self._state.banks
        of_cluster = {name: cluster[name] for name in cluster.dtype.names}
        return of_cluster | {name: banks[name] for name in _OF_FILTERS}

    def _make_room(self, slots: int, features: int) -> None:
        state = self._state
        if slots > len(state.ues):
            size = min(slots + slots // 2 + 8, self._most_ues)
            state = state._replace(ues=padded(state.ues, size), tracks=padded(state.tracks, size))
        if features != state.look_alike_points.shape[1]:
            state.look_alikes["level"] = np.nan
            state = state._replace(look_alike_points=np.zeros((tracking.LOOK_ALIKES, features)))
        self._state = state
