"""Fits the SVM with scikit-learn and exports it as arrays. Runs in the fitting process."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from pydantic import TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.arrays import Arrays, BoolArray, FloatArray, IntArray
from semiblind.contracts.decoupling import DecouplingClass, Measurement
from semiblind.contracts.fields import MESSAGE
from semiblind.contracts.limits import MAX_DECIBELS
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import raw_features, standardise

_MAX_MODEL_BYTES = 850_000
"""Keeps a model within one Kafka record even if every sample becomes a support vector."""
_C = 10.0
_GAMMA_TIMES_FEATURES = 4.0
_PAPER_C, _PAPER_GAMMA = 1.0, 0.4
_K_SCALE_DB, _RSRP_SCALE_DB = 20.0, 6.0
"""Least scales. A window comes from one place, so its own spread understates the route's."""
_LOWEST_K_DB = -20.0
"""Below this there is no line of sight to speak of, and differences are noise."""
_HIGHEST_WEIGHT = 1.5
"""Of the highest K and the highest RSRP, on which the class rule works."""
_LANDMARKS = 64


@with_config(MESSAGE)
class Sample(TypedDict):
    """A report's 2.6 GHz values and its true class."""

    sub6: Measurement
    decoupling_class: DecouplingClass


SAMPLE = TypeAdapter(Sample)


def fit_samples(
    payloads: Sequence[bytes], fitted_through: int, settings: DecouplingSettings
) -> Arrays:
    """The model for encoded samples, the last of which is number `fitted_through` - 1."""
    samples = [SAMPLE.validate_json(payload) for payload in payloads]
    features = raw_features(Levels.of_measurements([sample["sub6"] for sample in samples]))
    classes = np.array([sample["decoupling_class"] for sample in samples])
    newest = slice(-(_MAX_MODEL_BYTES // (4 * features.shape[1] + 8 * 6)), None)
    return fit_svm(features[newest], classes[newest], settings, fitted_through)[0]


def fit_svm(
    features: FloatArray, classes: IntArray, settings: DecouplingSettings, fitted_through: int = 0
) -> tuple[Arrays, Any]:
    """The arrays, and the `SVC` that they came from. One class gives a constant and no `SVC`."""
    from sklearn.svm import SVC

    paper = settings.profile == "paper"
    model = _paper_scaling(features) if paper else _scaling(features)
    # Support vectors are stored as float32, so the fit must see exactly those values.
    points = standardise(features, model).astype(np.float32)
    varying = max(int(np.count_nonzero(points.any(axis=0))), 1)
    gamma = settings.svm_gamma or (_PAPER_GAMMA if paper else _GAMMA_TIMES_FEATURES / varying)
    model |= {"gamma": np.array(gamma), "classes": np.unique(classes)}
    model["fitted_through"] = np.array(fitted_through)
    svc = None
    dual: FloatArray = np.zeros((len(points), 0))
    intercept: FloatArray = np.zeros(0)
    if len(model["classes"]) > 1:
        svc = SVC(C=settings.svm_c or (_PAPER_C if paper else _C), gamma=gamma).fit(points, classes)
        dual, intercept = _pairwise_terms(svc, len(points))
    # The newest samples stay even with no weight, so that where UEs are now counts as known.
    kept = np.count_nonzero(dual, axis=1) > 0
    kept[-_LANDMARKS:] = True
    return model | {"support": points[kept], "dual": dual[kept], "intercept": intercept}, svc


def _paper_scaling(features: FloatArray) -> Arrays:
    """Each AP's K and RSRP to zero mean and unit variance."""
    floor = _floor(features)
    filled = np.fmax(features, floor)
    spread = filled.std(axis=0)
    weight = _ever_heard(features) / np.where(spread > 0, spread, 1.0)
    weight[-3:-1] = 0
    return {"floor": floor, "mean": filled.mean(axis=0), "weight": weight}


def _scaling(features: FloatArray) -> Arrays:
    aps = (features.shape[1] - 3) // 2
    is_k = np.array([True] * aps + [False] * aps + [True, False, False])
    floor = np.maximum(_floor(features), np.where(is_k, _LOWEST_K_DB, -np.inf))
    filled = np.fmax(features, floor)
    least = np.where(is_k, _K_SCALE_DB, _RSRP_SCALE_DB)
    scale = np.maximum(filled.std(axis=0), least)
    scale[-3:] = *(least[-3:-1] / _HIGHEST_WEIGHT), 0.5
    return {"floor": floor, "mean": filled.mean(axis=0), "weight": _ever_heard(features) / scale}


def _floor(features: FloatArray) -> FloatArray:
    """What stands for "not heard": the weakest value that was. No floor if all were heard."""
    weakest = np.nan_to_num(np.fmin.reduce(features, axis=0))
    return np.where(np.isnan(features).any(axis=0), weakest, -MAX_DECIBELS)


def _ever_heard(features: FloatArray) -> BoolArray:
    return np.asarray(~np.isnan(features).all(axis=0))


def _pairwise_terms(svc: Any, samples: int) -> tuple[FloatArray, FloatArray]:
    """libsvm's packed coefficients as (samples, pairs of classes), and each pair's intercept."""
    count = len(svc.classes_)
    owner = np.repeat(np.arange(count), svc.n_support_)
    dual = np.zeros((samples, len(svc.intercept_)))
    for pair, (first, second) in enumerate(combinations(range(count), 2)):
        dual[svc.support_, pair] = np.select(
            [owner == first, owner == second], [svc.dual_coef_[second - 1], svc.dual_coef_[first]]
        )
    # With two classes scikit-learn flips libsvm's sign.
    sign = -1.0 if count == 2 else 1.0
    return sign * dual, sign * svc.intercept_
