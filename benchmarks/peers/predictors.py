"""The peers' models: scikit-learn's, with the features and answers that a user would write."""

import time
from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.svm import SVC

_NO_RSRP_DBM, _NO_K_DB = -140.0, -20.0
_OFFSETS_DB = -5.03, 23.24
"""The paper's, of K and of RSRP: 2.6 GHz minus 28 GHz."""
_NUMBERS = (
    *("x_m", "y_m", "distance_m", "serving_rsrp_dbm", "speed_mps", "cqi", "time_in_beam_s"),
    *("rsrp_change_db", "distance_change_m", "x_change_m", "y_change_m"),
)
_CANDIDATES = 8


class BandPredictor:
    """The paper's support vector classifier, fitted on reports that have both bands."""

    def __init__(self, reports: Sequence[Any]) -> None:
        named = [r["sub6"]["rsrp_dbm"] for r in reports if isinstance(r["sub6"]["rsrp_dbm"], dict)]
        self._names = sorted({name for levels in named for name in levels})
        features = _features(*self._levels(reports, "sub6"))
        self.svc = SVC(C=10, gamma=4 / features.shape[1])
        self.svc.fit(features, _classes(*self._levels(reports, "mmwave")))

    def answer(self, reports: Sequence[Any]) -> list[Any]:
        """Decisions with every field that needs no memory of the UE."""
        k_db, rsrp_dbm = self._levels(reports, "sub6")
        classes = self.svc.predict(_features(k_db, rsrp_dbm)).tolist()
        baseline = _classes(k_db - _OFFSETS_DB[0], rsrp_dbm - _OFFSETS_DB[1]).tolist()
        aps, now = self._names or range(k_db.shape[1]), time.time()
        sub6, mmwave = ([{"band": band, "ap": ap} for ap in aps] for band in ("sub6", "mmwave"))
        best = k_db.argmax(axis=1).tolist(), rsrp_dbm.argmax(axis=1).tolist()
        return [
            {
                "id": report["id"],
                "time": report["time"],
                "decided_at": now,
                "cluster": report["cluster"],
                "ue": report["ue"],
                "decoupling_class": said,
                "uplink": mmwave[by_k] if said in (2, 3) else sub6[by_rsrp],
                "downlink": mmwave[by_rsrp] if said in (3, 4) else sub6[by_rsrp],
                "predicted_class": said,
                "baseline_class": fixed,
                "source": "svm",
                "model_version": 1,
                "measure_next": None,
            }
            for report, said, fixed, by_k, by_rsrp in zip(
                reports, classes, baseline, *best, strict=True
            )
        ]

    def _levels(self, reports: Sequence[Any], band: str) -> list[Any]:
        tables = []
        for field, floor in (("k_db", _NO_K_DB), ("rsrp_dbm", _NO_RSRP_DBM)):
            rows = [report[band].get(field) or {} for report in reports]
            if self._names:
                rows = [list(map(row.get, self._names)) for row in rows]
            tables.append(np.fmax(np.array(rows, dtype=float), floor))
        return tables


class BeamPredictor:
    """A forest that learns each beam's share of a sweep's power."""

    def __init__(
        self, requests: Sequence[Any], sweeps: Sequence[Any], trees: int, leaves: int
    ) -> None:
        self._names = np.array(list(sweeps[0]), dtype=object)
        self._numbers = {beam: number for number, beam in enumerate(self._names)}
        power = np.nan_to_num(
            10 ** (np.array([list(s.values()) for s in sweeps], dtype=float) / 10)
        )
        self.forest = ExtraTreesRegressor(trees, max_leaf_nodes=leaves, random_state=0)
        self.forest.fit(self._features(requests), power / power.sum(axis=1, keepdims=True))

    def answer(self, requests: Sequence[Any]) -> list[Any]:
        """Eight candidates for each request."""
        features = self._features(requests)
        votes = self.forest.predict(features)
        votes[np.arange(len(votes)), features[:, -1].astype(int)] = -1
        best = np.argsort(-votes)[:, :_CANDIDATES]
        scores, now = np.take_along_axis(votes, best, axis=1).round(5), time.time()
        return [
            {
                "id": request["id"],
                "time": request["time"],
                "decided_at": now,
                "site": request["site"],
                "ue": request["ue"],
                "beams": beams,
                "scores": own_scores,
                "model_version": 1,
                "sweep": None,
                "source": "forest",
            }
            for request, beams, own_scores in zip(
                requests, self._names[best].tolist(), scores.tolist(), strict=True
            )
        ]

    def _features(self, requests: Sequence[Any]) -> Any:
        number, values = self._numbers.get, list[Any]()
        for request in requests:
            values += map(request.get, _NUMBERS)
            values += number(request.get("previous_beam"), nan), number(request["serving_beam"])
        return np.array(values, dtype=np.float32).reshape(len(requests), -1)


def _features(k_db: Any, rsrp_dbm: Any) -> Any:
    return np.column_stack(
        [k_db / 20, rsrp_dbm / 6, k_db.max(axis=1) / 13, rsrp_dbm.max(axis=1) / 4]
    )


def _classes(k_db: Any, rsrp_dbm: Any) -> Any:
    return np.array([1, 4, 2, 3])[2 * (k_db.max(axis=1) > 3) + (rsrp_dbm.max(axis=1) > -115)]
