"""A fitted model as plain arrays, and what it says of a batch.

The usual model is two support vector regressions, one for each 28 GHz level, to which a share of
the same level at 2.6 GHz is added. A model with `classes` is a classifier instead.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection
from itertools import combinations
from typing import NamedTuple

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.contracts.limits import MAX_APS
from semiblind.models.compiled import compiled, inner
from semiblind.models.decoupling.classes import (
    CLASS_OF_LINKS,
    CLASSES,
    MMWAVE_DOWNLINK,
    MMWAVE_UPLINK,
    links_of,
)
from semiblind.models.decoupling.features import HAS_K, Batch, Columns
from semiblind.models.decoupling.paper import standardise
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
        self._gamma, support = float(arrays["gamma"]), arrays["support"].astype(float)
        # -gamma |x - s|^2 is 2 gamma x.s - gamma |s|^2 - gamma |x|^2.
        norms, places = (support**2).sum(axis=1), arrays.get("places", np.zeros((0, 2)))
        parts = 2 * self._gamma * support.T, -self._gamma * norms, places.T, arrays["dual"].T
        self._vectors = tuple(np.ascontiguousarray(part, np.float32) for part in parts)
        self._position_share = float(arrays.get("position_share", 0))

    def predict(self, batch: Batch) -> Estimate:
        """As `Model.predict`."""
        arrays, points = self.arrays, standardise(batch.features, self.arrays)
        places = places_of(batch, arrays) if self._position_share else points[:, :0].copy()
        sums = _kernel_sums(points, places, self._gamma, self._position_share, *self._vectors)
        sums += arrays["intercept"]
        if "classes" not in arrays:
            return Estimate(points, sums + self._anchor_share * batch.anchors)
        votes = np.zeros((len(points), len(arrays["classes"])))
        for pair, (first, second) in enumerate(combinations(range(votes.shape[1]), 2)):
            votes[np.arange(len(points)), np.where(sums[:, pair] > 0, first, second)] += 1
        classes = arrays["classes"][votes.argmax(axis=1)]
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


def warm_up_kernel() -> None:
    """Compile it, or load it from the cache."""
    points, vectors = np.zeros((0, 0)), np.zeros((0, 0), np.float32)
    _kernel_sums(points, points, 1.0, 0.0, vectors, np.zeros(0, np.float32), vectors, vectors)


@compiled
def _kernel_sums(
    points: FloatArray,
    places: FloatArray,
    gamma: float,
    position_share: float,
    support: FloatArray,
    norms: FloatArray,
    support_places: FloatArray,
    dual: FloatArray,
) -> FloatArray:
    """(reports, outputs). The kernel is RBF, times 1 - share + share / (1 + distance squared).

    An AP that was not reported scales to 0, so the cost follows the report and not the cluster.
    """
    sums, kernel = np.empty((len(points), len(dual))), np.empty(len(norms), np.float32)
    one, share = np.float32(1), np.float32(position_share)
    for row in range(len(points)):
        squares = 0.0
        for vector in range(len(kernel)):
            kernel[vector] = norms[vector]
        for column in range(points.shape[1]):
            x = np.float32(points[row, column])
            if x != 0:
                squares += float(x * x)
                for vector in range(len(kernel)):
                    kernel[vector] += x * support[column, vector]
        for vector in range(len(kernel)):
            kernel[vector] = _exp(kernel[vector] - np.float32(gamma * squares))
        if share != 0:
            east, north = np.float32(places[row, 0]), np.float32(places[row, 1])
            for vector in range(len(kernel)):
                apart = east - support_places[0, vector], north - support_places[1, vector]
                kernel[vector] *= one - share + share / (one + apart[0] ** 2 + apart[1] ** 2)
        for output in range(len(dual)):
            total = np.float32(0)
            for vector in range(len(kernel)):
                total += kernel[vector] * dual[output, vector]
            sums[row, output] = total
    return sums


@inner
def _exp(power: np.float32) -> np.float32:
    """To 5 digits, for powers up to 0. Unlike `exp`, this compiles to vector instructions."""
    one, x = np.float32(1), min(max(power, np.float32(-24)), np.float32(0)) * np.float32(1 / 32)
    y = np.float32(1 / 24) + x * (np.float32(1 / 120) + x * np.float32(1 / 720))
    y = one + x * (one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * y)))
    for _ in range(5):
        y *= y
    return y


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
