"""A fitted RBF SVM as plain arrays, evaluated with matrix products."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.models.decoupling.classes import CLASSES
from semiblind.models.decoupling.levels import Levels, highest

_KERNEL_CELLS = 32_768
"""Reports times support vectors in one block, which then stays in the CPU's cache."""


class Prediction(NamedTuple):
    """Each (reports,)."""

    classes: IntArray
    margin: FloatArray
    """The winner's smallest one-against-one lead; under 1 is inside the SVM's margin."""
    remoteness: FloatArray
    """Gamma times the squared distance to the nearest support vector."""


def raw_features(sub6: Levels) -> FloatArray:
    """(reports, 2 APs + 3): K and RSRP by AP, the highest of each, and whether there is a K."""
    aps = sub6.rsrp_dbm.shape[1]
    features = np.empty((len(sub6.has_k), 2 * aps + 3))
    features[:, :aps] = sub6.k_db
    features[:, aps:-3] = sub6.rsrp_dbm
    features[:, -3] = highest(sub6.k_db)
    features[:, -2] = highest(sub6.rsrp_dbm)
    features[:, -1] = sub6.has_k
    return features


def standardise(features: FloatArray, model: Arrays) -> FloatArray:
    """Scale raw features. What is unheard or below the floor takes the floor's value."""
    scaled: FloatArray = (np.fmax(features, model["floor"]) - model["mean"]) * model["weight"]
    return scaled


class Svm:
    """Predicts as scikit-learn's one-against-one `SVC` does."""

    def __init__(self, model: Arrays) -> None:
        """ValueError if the arrays are no such model."""
        _check(model)
        self.arrays = model
        self.aps = (len(model["mean"]) - 3) // 2
        gamma, support = float(model["gamma"]), model["support"].astype(float)
        # -gamma |x - s|^2 is one product of [x, |x|^2, 1] with these rows.
        self._exponents = gamma * np.vstack(
            [2 * support.T, np.full(len(support), -1.0), -(support**2).sum(axis=1)]
        )
        pairs = list(combinations(range(len(model["classes"])), 2))
        self._sides = np.zeros((len(model["classes"]), len(pairs)))
        """+1 where the class is a pair's first, -1 where it is the second."""
        for pair, (first, second) in enumerate(pairs):
            self._sides[[first, second], pair] = 1, -1
        self._votes_as_second = (self._sides < 0).sum(axis=1)

    def predict(self, sub6: Levels) -> Prediction:
        """Classes, and how unsure the SVM is of each."""
        scaled = standardise(raw_features(sub6), self.arrays)
        points = np.ones((len(scaled), scaled.shape[1] + 2))
        points[:, :-2] = scaled
        points[:, -2] = np.einsum("ij,ij->i", scaled, scaled)

        leads = np.empty((len(points), self._sides.shape[1]))
        nearest = np.empty(len(points))
        step = max(_KERNEL_CELLS // self._exponents.shape[1], 1)
        for start in range(0, len(points), step):
            block = slice(start, start + step)
            kernel = points[block] @ self._exponents
            kernel.max(axis=1, out=nearest[block])
            np.matmul(np.exp(kernel, out=kernel), self.arrays["dual"], out=leads[block])
        leads += self.arrays["intercept"]

        winner = ((leads > 0) @ self._sides.T + self._votes_as_second).argmax(axis=1)
        sides = self._sides[winner]
        margin = (leads * sides).min(axis=1, where=sides != 0, initial=np.inf)
        return Prediction(self.arrays["classes"][winner], margin, -nearest)


def _check(model: Arrays) -> None:
    try:
        vectors, features = model["support"].shape
        classes = model["classes"].tolist()
        pairs = len(classes) * (len(classes) - 1) // 2
        shapes = {
            **dict.fromkeys(["floor", "mean", "weight"], (features,)),
            **dict.fromkeys(["gamma", "fitted_through"], ()),
            "support": (vectors, features),
            "dual": (vectors, pairs),
            "intercept": (pairs,),
        }
        for name, shape in shapes.items():
            if model[name].shape != shape or not np.isfinite(model[name]).all():
                raise ValueError(f"{name} should be finite, with shape {shape}")
        if model["classes"].dtype.kind != "i" or not classes or not set(classes) <= set(CLASSES):
            raise ValueError(f"its classes are {classes}")
        if not vectors or features < 5 or features % 2 == 0 or model["gamma"] <= 0:
            raise ValueError("its support vectors or gamma are impossible")
    except KeyError as error:
        raise ValueError(f"not a decoupling SVM: it has no array {error}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"not a decoupling SVM: {error}") from None
