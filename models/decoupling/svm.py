"""A fitted model as plain arrays, and what it says of a batch.

The usual model is two support vector regressions, one for each 28 GHz level. Each gives the
difference from the same level at 2.6 GHz. A model with `classes` is a classifier instead.
"""

from itertools import combinations

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.contracts.limits import MAX_APS
from semiblind.models.compiled import compiled
from semiblind.models.decoupling.classes import CLASSES, MMWAVE_DOWNLINK, MMWAVE_UPLINK, class_of
from semiblind.models.decoupling.features import HAS_K, Batch, Columns
from semiblind.models.decoupling.paper import standardise
from semiblind.models.decoupling.samples import Limits

MARGIN_DB = 8.0
"""How far beyond its limit a level is taken to lie, where only the side is known."""

_UPLINK = np.isin(CLASSES, MMWAVE_UPLINK)
_DOWNLINK = np.isin(CLASSES, MMWAVE_DOWNLINK)


class Model:
    """What support vectors and a user's estimator have in common."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.columns = Columns(arrays["aps"].tolist())
        self.limits: Limits = tuple(arrays["limits"].tolist())
        self.gives_classes = "classes" in arrays
        self.has_levels = bool(arrays["has_levels"])
        """False if it was fitted on classes alone, so that only its side of a limit is sound."""

    def predict(self, batch: Batch) -> FloatArray:
        """(reports, 4): the highest 28 GHz K and RSRP; remoteness from all that the model knows,
        from 0 to 1; and the class, where that is to be answered as it stands, or else 0."""
        raise NotImplementedError

    def classify(self, batch: Batch, by_k: FloatArray, limits: Limits) -> IntArray:
        """The classes by this model alone, with no memory of the UEs."""
        k_db, rsrp_dbm, _, classes = self.predict(batch).T
        return np.asarray(np.where(classes > 0, classes, class_of(k_db, rsrp_dbm, by_k, limits)))

    def _levels_of(self, chances: FloatArray, batch: Batch) -> FloatArray:
        """Levels that stand for (reports, 4) chances of the classes."""
        uplink, downlink = chances @ _UPLINK, chances @ _DOWNLINK
        k_limit, uplink_limit, downlink_limit = self.limits
        said = np.zeros((len(chances), 4))
        said[:, 0] = k_limit + MARGIN_DB * (2 * uplink - 1)
        said[:, 1] = downlink_limit + MARGIN_DB * (2 * downlink - 1)
        # Without K there is one level: below both limits, between them, or above both.
        half = (uplink_limit - downlink_limit) / 2
        below, above = downlink_limit - MARGIN_DB, uplink_limit + MARGIN_DB
        alone = chances @ np.array([below, downlink_limit + half, above, downlink_limit + half])
        said[:, 1] = np.where(batch.features[:, HAS_K], said[:, 1], alone)
        return said


class Svm(Model):
    """Predicts as scikit-learn's `SVR` does, or its one-against-one `SVC`."""

    def __init__(self, arrays: Arrays) -> None:
        """ValueError if the arrays are no such model."""
        _check(arrays)
        super().__init__(arrays)
        gamma, support = float(arrays["gamma"]), arrays["support"].astype(float)
        self._gamma = gamma
        self._scaling = np.array([arrays[name] for name in ("floor", "mean", "weight")], float)
        # -gamma |x - s|^2 is 2 gamma x.s - gamma |s|^2 - gamma |x|^2.
        terms = [2 * gamma * support.T, -gamma * (support**2).sum(axis=1), arrays["dual"].T]
        self._terms = np.ascontiguousarray(np.vstack(terms), np.float32)
        self._intercept = arrays["intercept"].astype(float)
        pairs = list(combinations(range(len(arrays.get("classes", ()))), 2))
        self._sides = np.zeros((len(arrays.get("classes", ())), len(pairs)))
        """+1 where the class is a pair's first, -1 where it is the second."""
        for pair, (first, second) in enumerate(pairs):
            self._sides[[first, second], pair] = 1, -1

    def predict(self, batch: Batch) -> FloatArray:
        """As `Model.predict`."""
        outputs = len(self._intercept)
        sums = np.zeros((len(batch.features), outputs + 2))
        if not self.gives_classes:
            sums[:, :2] = batch.anchors
        _add_kernels(batch.features, self._scaling, self._gamma, self._terms, self._intercept, sums)
        if not self.gives_classes:
            return sums
        votes = (sums[:, :outputs] > 0) @ self._sides.T + (self._sides < 0).sum(axis=1)
        classes = self.arrays["classes"][votes.argmax(axis=1)]
        said = self._levels_of(np.equal.outer(classes, CLASSES).astype(float), batch)
        said[:, 2], said[:, 3] = sums[:, outputs], classes
        return said


class Estimator(Model):
    """A user's scikit-learn estimators: one classifier, or a regressor for each level."""

    def predict(self, batch: Batch) -> FloatArray:
        """As `Model.predict`."""
        points, fitted = standardise(batch.features, self.arrays), self.arrays["estimators"]
        if not self.gives_classes:
            said: FloatArray = np.zeros((len(points), 4))
            said[:, :2] = batch.anchors + self.arrays["intercept"]
            for level, regressor in enumerate(fitted):
                if regressor is not None:
                    said[:, level] += np.ravel(regressor.predict(points))
            return said
        [classifier] = fitted
        chances = np.zeros((len(points), len(CLASSES)))
        if hasattr(classifier, "predict_proba"):
            chances[:, self.arrays["classes"] - 1] = classifier.predict_proba(points)
        else:
            chances[np.arange(len(points)), classifier.predict(points) - 1] = 1
        said = self._levels_of(chances, batch)
        if self.arrays["paper"]:
            said[:, 3] = classifier.predict(points)
        return said


def warm_up_kernel() -> None:
    """Compile it, or load it from the cache."""
    nothing = np.zeros((0, 0))
    _add_kernels(nothing, nothing, 1.0, nothing.astype(np.float32), np.zeros(0), nothing)


@compiled
def _add_kernels(
    features: FloatArray,
    scaling: FloatArray,
    gamma: float,
    terms: FloatArray,
    intercept: FloatArray,
    sums: FloatArray,
) -> None:
    """Adds each output to its column of `sums`, and puts the remoteness in the next.

    An AP that was not reported scales to 0, so the cost follows the report and not the cluster.
    """
    width, vectors = features.shape[1], terms.shape[1]
    kernel = np.empty(vectors, np.float32)
    for row in range(len(features)):
        for vector in range(vectors):
            kernel[vector] = terms[width, vector]
        squares = 0.0
        for column in range(width):
            value, floor = features[row, column], scaling[0, column]
            x = ((value if value > floor else floor) - scaling[1, column]) * scaling[2, column]
            if x != 0:
                squares += x * x
                for vector in range(vectors):
                    kernel[vector] += np.float32(x) * terms[column, vector]
        known = _exponentiate(kernel, np.float32(-gamma * squares))
        for output in range(len(intercept)):
            total = np.float32(0)
            for vector in range(vectors):
                total += kernel[vector] * terms[width + 1 + output, vector]
            sums[row, output] += total + intercept[output]
        sums[row, len(intercept)] = 1 - min(known ** (1 / 16), 1.0)


@compiled
def _exponentiate(values: FloatArray, shift: np.float32) -> float:
    """exp(value + shift) in place, to 5 digits. Returns the sum of the results' 16th powers.

    Unlike `exp`, a series and five squarings compile to vector instructions.
    """
    one, total = np.float32(1), np.float32(0)
    for at in range(len(values)):
        x = min(max(values[at] + shift, np.float32(-24)), np.float32(0)) * np.float32(1 / 32)
        y = np.float32(1 / 24) + x * (np.float32(1 / 120) + x * np.float32(1 / 720))
        y = one + x * (one + x * (np.float32(1 / 2) + x * (np.float32(1 / 6) + x * y)))
        for _ in range(5):
            y *= y
        values[at] = y
        # Too small a number would be a subnormal one, which is slow.
        y = max(y, np.float32(0.01))
        for _ in range(4):
            y *= y
        total += y
    return float(total)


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
            **dict.fromkeys(["gamma", "fitted_through", "made_at", "has_levels"], ()),
            "limits": (3,),
            "support": (vectors, features),
            "dual": (vectors, outputs),
            "intercept": (outputs,),
        }
        for name, shape in shapes.items():
            if model[name].shape != shape or not (np.abs(model[name]) < 1e12).all():
                raise ValueError(f"{name} should be finite, with shape {shape}")
        aps = model["aps"]
        if aps.dtype.kind != "U" or aps.ndim != 1 or len(aps) > MAX_APS:
            raise ValueError(f"aps should be at most {MAX_APS} names")
        if not vectors or features != 2 * len(aps) + 5 or model["gamma"] <= 0:
            raise ValueError("its support vectors or gamma are impossible")
    except KeyError as error:
        raise ValueError(f"not a decoupling SVM: it has no array {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"not a decoupling SVM: {error}") from None
