"""A fitted model as plain arrays, and what it says of a batch.

The usual model is two support vector regressions, one for each 28 GHz level, to which a share of
the same level at 2.6 GHz is added. A model with `classes` is a classifier instead.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.contracts.limits import MAX_APS
from semiblind.models.decoupling.classes import (
    CLASS_OF_LINKS,
    CLASSES,
    MMWAVE_DOWNLINK,
    MMWAVE_UPLINK,
    links_of,
)
from semiblind.models.decoupling.features import HAS_K, Batch, Columns
from semiblind.models.decoupling.kernel import Support, kernel_sums
from semiblind.models.decoupling.paper import standardise, winners
from semiblind.models.decoupling.samples import Limits

MARGIN_DB = 8.0
"""How far beyond its limit a level is taken to lie, where only the side is known."""

_UPLINK = np.isin(CLASSES, MMWAVE_UPLINK)
_DOWNLINK = np.isin(CLASSES, MMWAVE_DOWNLINK)
_NOWHERE = 1e9
"""In units of position. A sample with no position is like no other by that."""


class Estimate(NamedTuple):
    """What a model says of a batch."""

    points: FloatArray
    """(reports, features), scaled."""
    levels_db: FloatArray
    """(reports, 2): the highest K and RSRP at 28 GHz."""
    classes: IntArray | None = None
    """Where the model is the paper's classifier, whose classes are answered as they stand."""


class Model(ABC):
    """What support vectors and a user's estimator have in common."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.columns = Columns(arrays["aps"].tolist())
        self.limits: Limits = tuple(arrays["limits"].tolist())
        self.has_levels = bool(arrays["has_levels"])
        """False if it was fitted on classes alone, so that only its side of a limit is sound."""
        self._anchor_share = arrays.get("anchor_share", np.ones(2))

    @property
    def names(self) -> Collection[str]:
        """Of its APs."""
        return self.columns.by_name

    @abstractmethod
    def predict(self, batch: Batch) -> Estimate:
        """For a batch that was read with this model's `columns`."""

    def classify(self, batch: Batch, by_k: FloatArray, limits: Limits) -> IntArray:
        """The classes by this model alone, with no memory of the UEs."""
        _, levels_db, classes = self.predict(batch)
        if classes is None:
            k_db, rsrp_dbm = levels_db.T
            classes = np.array(CLASS_OF_LINKS)[links_of(k_db, rsrp_dbm, by_k, limits)]
        return np.asarray(classes)

    def _levels_of(self, chances: FloatArray, batch: Batch) -> FloatArray:
        """Levels that stand for (reports, 4) chances of the classes."""
        k_limit, uplink_limit, downlink_limit = self.limits
        k_db = k_limit + MARGIN_DB * (2 * chances @ _UPLINK - 1)
        rsrp_dbm = downlink_limit + MARGIN_DB * (2 * chances @ _DOWNLINK - 1)
        # Without K there is one level: below both limits, between them, or above both.
        between = (uplink_limit + downlink_limit) / 2
        alone = chances @ [downlink_limit - MARGIN_DB, between, uplink_limit + MARGIN_DB, between]
        return np.column_stack([k_db, np.where(batch.features[:, HAS_K], rsrp_dbm, alone)])


class Svm(Model):
    """Predicts as scikit-learn's `SVR` does, or its one-against-one `SVC`."""

    def __init__(self, arrays: Arrays) -> None:
        """ValueError if the arrays are no such model."""
        _check(arrays)
        super().__init__(arrays)
        places, share = arrays.get("places", np.zeros((0, 2))), arrays.get("position_share", 0)
        self._support = Support.of(arrays["support"], places, float(arrays["gamma"]), float(share))
        self._dual = np.ascontiguousarray(arrays["dual"].T, np.float32)

    def predict(self, batch: Batch) -> Estimate:
        """As `Model.predict`."""
        arrays, points = self.arrays, standardise(batch.features, self.arrays)
        places = places_of(batch, arrays) if self._support.position_share else points[:, :0].copy()
        sums = kernel_sums(points, places, tuple(self._support), self._dual)
        sums += arrays["intercept"]
        if "classes" not in arrays:
            return Estimate(points, sums + self._anchor_share * batch.anchors)
        classes = winners(sums, arrays["classes"])
        chances = np.equal.outer(classes, CLASSES).astype(float)
        return Estimate(points, self._levels_of(chances, batch), classes)


class Estimator(Model):
    """A user's scikit-learn estimators: one classifier, or a regressor for each level."""

    def predict(self, batch: Batch) -> Estimate:
        """As `Model.predict`."""
        points, fitted = standardise(batch.features, self.arrays), self.arrays["estimators"]
        inputs = with_places(points, batch, self.arrays)
        if "classes" not in self.arrays:
            levels_db = self._anchor_share * batch.anchors + self.arrays["intercept"]
            for level, regressor in enumerate(fitted):
                if regressor is not None:
                    levels_db[:, level] += np.ravel(regressor.predict(inputs))
            return Estimate(points, levels_db)
        [classifier] = fitted
        classes = classifier.predict(inputs)
        chances = np.equal.outer(classes, CLASSES).astype(float)
        if hasattr(classifier, "predict_proba"):
            chances[:, self.arrays["classes"] - 1] = classifier.predict_proba(inputs)
        by_paper = classes if self.arrays["paper"] else None
        return Estimate(points, self._levels_of(chances, batch), by_paper)


def places_of(batch: Batch, model: Arrays) -> FloatArray:
    """(reports, 2): positions in the model's units, and far from all others where there is none."""
    places = (batch.positions_m() - model["origin_m"]) / model["position_unit_m"]
    return np.where(np.isnan(places).any(axis=1, keepdims=True), _NOWHERE, places)


def with_places(points: FloatArray, batch: Batch, model: Arrays) -> FloatArray:
    """What a user's estimator is given. A missing position counts as the middle of the samples."""
    if "origin_m" not in model:
        return points
    places = places_of(batch, model)
    return np.hstack([points, np.where(places == _NOWHERE, 0, places)])


def _check(model: Arrays) -> None:
    try:
        vectors, features = model["support"].shape
        outputs = 2
        if "classes" in model:
            classes = model["classes"].tolist()
            if model["classes"].dtype.kind != "i" or not classes or set(classes) - set(CLASSES):
                raise ValueError(f"its classes are {classes}")
            outputs = len(classes) * (len(classes) - 1) // 2
        shapes = {
            **dict.fromkeys(["floor", "mean", "weight"], (features,)),
            **dict.fromkeys(["gamma", "made_at", "has_levels"], ()),
            "limits": (3,),
            "support": (vectors, features),
            "dual": (vectors, outputs),
            "intercept": (outputs,),
        }
        if "anchor_share" in model:
            shapes["anchor_share"] = (2,)
        if "position_share" in model:
            shapes |= {"position_share": (), "position_unit_m": ()}
            shapes |= {"origin_m": (2,), "places": (vectors, 2)}
        for name, shape in shapes.items():
            if model[name].shape != shape or not (np.abs(model[name]) < 1e12).all():
                raise ValueError(f"{name} should be finite, with shape {shape}")
        aps = model["aps"]
        if aps.dtype.kind != "U" or aps.ndim != 1 or len(aps) > MAX_APS:
            raise ValueError(f"aps should be at most {MAX_APS} names")
        scale = min(model["gamma"], model.get("position_unit_m", 1))
        if not vectors or features != 2 * len(aps) + 5 or scale <= 0:
            raise ValueError("its support vectors or gamma are impossible")
    except KeyError as error:
        raise ValueError(f"not a decoupling SVM: it has no array {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"not a decoupling SVM: {error}") from None
