"""Fits the SVM with scikit-learn and exports it as arrays. Runs in the fitting process."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from pydantic import TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.messages.decoupling import DecouplingClass, Measurement
from semiblind.messages.fields import MESSAGE
from semiblind.models.arrays import Arrays, FloatArray, IntArray
from semiblind.models.decoupling.bands import Band
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import raw_features, standardise

_MAX_MODEL_BYTES = 850_000
"""Keeps a model within one Kafka record even if every sample becomes a support vector."""
_MIN_K_SCALE_DB = 20.0
_MIN_RSRP_SCALE_DB = 6.0
T = dict(top=0.0, gamma=2.0, kfloor=-1000.0, c=10.0, topk=20.0, topp=6.0)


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
    features = raw_features(Band.of_measurements([sample["sub6"] for sample in samples]))
    classes = np.array([sample["decoupling_class"] for sample in samples])
    newest = slice(-(_MAX_MODEL_BYTES // (4 * features.shape[1] + 8 * 6)), None)
    model, _ = fit_svm(features[newest], classes[newest], settings)
    return model | {"fitted_through": np.array(fitted_through)}


def fit_svm(
    features: FloatArray, classes: IntArray, settings: DecouplingSettings
) -> tuple[Arrays, Any]:
    """The arrays, and the `SVC` that they came from. One class gives a constant and no `SVC`."""
    from sklearn.svm import SVC

    paper = settings.profile == "paper"
    model = _scaling(features, paper)
    # Support vectors are stored as float32, so the fit must see exactly those values.
    points = standardise(features, model).astype(np.float32)
    varying = max(int(np.count_nonzero(points.any(axis=0))), 1)
    gamma = settings.svm_gamma or (0.4 if paper else T["gamma"] / varying)
    model |= {"gamma": np.array(gamma), "classes": np.unique(classes)}
    if len(model["classes"]) == 1:
        constant = {"support": points, "dual": np.zeros((len(points), 0)), "intercept": np.zeros(0)}
        return model | constant, None
    svc = SVC(C=settings.svm_c or (1.0 if paper else T["c"]), gamma=gamma).fit(points, classes)
    return model | {"support": points[svc.support_]} | _pairwise_terms(svc), svc


def _scaling(features: FloatArray, paper: bool) -> Arrays:
    aps = (features.shape[1] - 3) // 2
    lowest = np.fmin.reduce(features, axis=0)
    heard = ~np.isnan(lowest)
    floor = np.where(heard, lowest, 0.0)
    complete = ~np.isnan(features).any(axis=0)
    filled = np.fmax(features, floor)
    floor = np.where(complete, -1000, floor)
    if not paper:
        floor[:aps] = np.maximum(floor[:aps], T["kfloor"])
        floor[-3] = np.maximum(floor[-3], T["kfloor"])
        filled = np.fmax(features, floor)
    scale = filled.std(axis=0)
    if paper:
        scale[scale == 0] = 1.0
        heard[-3:-1] = False
    else:
        least = [_MIN_K_SCALE_DB] * aps + [_MIN_RSRP_SCALE_DB] * aps + [T["topk"], T["topp"], 0.25]
        scale = np.maximum(scale, least)
        scale[-3:-1] = [T["topk"], T["topp"]]
    weight = heard / scale
    if not paper:
        weight[-3:-1] *= T["top"]
    return {"floor": floor, "mean": filled.mean(axis=0), "weight": weight}


def _pairwise_terms(svc: Any) -> Arrays:
    """libsvm's packed coefficients as one column for each pair of classes."""
    count = len(svc.classes_)
    owner = np.repeat(np.arange(count), svc.n_support_)
    dual = np.column_stack(
        [
            (owner == first) * svc.dual_coef_[second - 1]
            + (owner == second) * svc.dual_coef_[first]
            for first, second in combinations(range(count), 2)
        ]
    )
    # With two classes scikit-learn flips libsvm's sign.
    sign = -1.0 if count == 2 else 1.0
    return {"dual": sign * dual, "intercept": sign * svc.intercept_}
