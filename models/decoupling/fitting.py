"""Fits the model with scikit-learn and exports it as arrays. Runs in the fitting process."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np

from semiblind.arrays import Arrays, BoolArray, FloatArray, IntArray
from semiblind.contracts.limits import MAX_APS
from semiblind.models.decoupling.features import HAS_K, RSRP, Batch, Columns, K
from semiblind.models.decoupling.paper import PAPER_C, PAPER_GAMMA, paper_scaling, standardise
from semiblind.models.decoupling.samples import SAMPLE, Sample, by_ap, label_of
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import MARGIN_DB
from semiblind.models.decoupling.thresholds import PAPER_RSRP_OFFSET_DB
from semiblind.names import natural_order

_MAX_MODEL_BYTES = 850_000
"""Keeps a model within one Kafka record even if every sample becomes a support vector."""
_C = 10.0
_CLASS_WEIGHT = 5.0
"""Of a sample that has only a class. Its target is no noisy level, and can be fitted closely."""
_TOLERANCE_DB = 2.0
_GAMMA_TIMES_VALUES = 2.7
_K_SCALE_DB, _RSRP_SCALE_DB = 20.0, 8.0
"""Fixed, because a window often comes from one place, whose spread understates the route's."""
_LOWEST_K_DB = -20.0
"""Below this there is no line of sight to speak of, and differences are noise."""
_HIGHEST_WEIGHT = 1.5
"""Of the highest K and the highest RSRP, on which the class rule works."""
_FLOOR_QUANTILE = 0.1
_LANDMARKS = 32


class Fitted(NamedTuple):
    """A model, and the scikit-learn objects that it came from."""

    arrays: Arrays
    estimators: list[Any]
    """They take `standardise(batch.features, arrays)`. Either one classifier, or regressors for K
    and RSRP, to which `batch.anchors` and `offsets` are added. None where nothing was fitted."""
    offsets: FloatArray


def fit_samples(
    rings: Sequence[Iterable[bytes]],
    left_out: range,
    settings: DecouplingSettings,
    fitted_through: int,
    now: float,
    estimator: Any = None,
) -> Arrays:
    """The model for encoded samples, the most valuable last, but for the places `left_out`."""
    payloads = enumerate(chain(*rings))
    samples = [SAMPLE.validate_json(payload) for at, payload in payloads if at not in left_out]
    stamps = {"fitted_through": np.array(fitted_through), "made_at": np.array(float(now))}
    return fit_model(samples, settings, estimator).arrays | stamps


def fit_model(
    samples: Sequence[Sample], settings: DecouplingSettings, estimator: Any = None
) -> Fitted:
    """Support vectors, or clones of a user's `estimator`."""
    from sklearn.base import is_classifier

    paper, aps = settings.profile == "paper", _aps(samples)
    batch = Batch([sample["sub6"] for sample in samples], Columns(aps))
    model = _paper_scaling(batch.features) if paper else _scaling(batch.features)
    # Support vectors are stored as float32, so the fit must see exactly those values.
    points = standardise(batch.features, model).astype(np.float32)
    newest = slice(-_affordable(points, aps), None)
    points, samples = points[newest], samples[newest]
    labels = np.array([label_of(sample, settings.limits)[:6] for sample in samples], float)
    has_levels = np.array(["mmwave" in sample for sample in samples])
    values = np.isfinite(batch.features[:, :HAS_K]).sum(axis=1).mean()
    gamma = settings.svm_gamma or (PAPER_GAMMA if paper else _GAMMA_TIMES_VALUES / max(values, 1))
    model |= {"aps": np.array(aps, str), "limits": np.array(settings.limits)}
    model |= {"gamma": np.array(gamma), "fitted_through": np.array(0), "made_at": np.array(0.0)}

    if paper if estimator is None else is_classifier(estimator):
        fitted = _fit_classes(points, labels[:, 0].astype(int), model, settings, estimator)
    else:
        anchors = batch.anchors[newest]
        fitted = _fit_levels(points, anchors, labels, has_levels, model, settings, estimator)
    if estimator is not None:
        model["estimators"] = np.fromiter(fitted.estimators, object)
        model["paper"] = np.array(paper)
    else:
        # The newest samples stay even with no weight, so that where UEs are now counts as known.
        kept = np.count_nonzero(model["dual"], axis=1) > 0
        kept[-_LANDMARKS:] = True
        model |= {"support": points[kept], "dual": model["dual"][kept].astype(np.float32)}
    return fitted


def _fit_levels(
    points: FloatArray,
    anchors: FloatArray,
    labels: FloatArray,
    has_levels: BoolArray,
    model: Arrays,
    settings: DecouplingSettings,
    estimator: Any,
) -> Fitted:
    from sklearn.base import clone
    from sklearn.svm import SVR

    dual, offsets = np.zeros((len(points), 2)), np.array([0.0, -PAPER_RSRP_OFFSET_DB])
    intercept, fitted = np.zeros(2), list[Any]([None, None])
    for level, rows in enumerate([np.flatnonzero(labels[:, 1]), np.arange(len(points))]):
        if not len(rows):
            continue
        low, high = labels[rows, 2 + 2 * level : 4 + 2 * level].T - anchors[rows, level]
        margin = np.minimum(np.where(has_levels[rows], MARGIN_DB / 2, MARGIN_DB), (high - low) / 2)
        # A bound is a target only where 2.6 GHz, shifted by the bands' offset, would break it.
        for _ in range(20):
            targets = np.clip(offsets[level], low + margin, high - margin)
            offsets[level] = targets.mean()
        targets = targets - offsets[level]
        if estimator is not None:
            fitted[level] = clone(estimator).fit(points[rows].astype(float), targets)
            continue
        svr = SVR(C=settings.svm_c or _C, gamma=float(model["gamma"]), epsilon=_TOLERANCE_DB)
        # The weights need no more precision than the levels have.
        svr.set_params(tol=0.1, shrinking=False)
        fitted[level] = svr.fit(points[rows], targets, np.where(has_levels[rows], 1, _CLASS_WEIGHT))
        dual[rows[svr.support_], level], intercept[level] = svr.dual_coef_[0], svr.intercept_[0]
    model |= {"dual": dual, "intercept": intercept + offsets}
    model["has_levels"] = np.array(has_levels.mean() > 0.5)
    return Fitted(model, fitted, offsets)


def _fit_classes(
    points: FloatArray,
    classes: IntArray,
    model: Arrays,
    settings: DecouplingSettings,
    estimator: Any,
) -> Fitted:
    from sklearn.base import clone
    from sklearn.dummy import DummyClassifier
    from sklearn.svm import SVC

    model |= {"classes": np.unique(classes), "has_levels": np.array(False)}
    model |= {"dual": np.zeros((len(points), 0)), "intercept": np.zeros(0)}
    if len(model["classes"]) == 1:
        fitted = DummyClassifier().fit(points, classes)
    elif estimator is not None:
        fitted = clone(estimator).fit(points.astype(float), classes)
    else:
        fitted = SVC(C=settings.svm_c or PAPER_C, gamma=float(model["gamma"])).fit(points, classes)
        model["dual"], model["intercept"] = _pairwise_terms(fitted, len(points))
    return Fitted(model, [fitted], np.zeros(2))


def _aps(samples: Sequence[Sample]) -> list[str]:
    """Those heard most often. So an AP comes with its first sample, and goes with its last."""
    heard = Counter(
        ap
        for sample in samples
        for ap, value in by_ap(sample["sub6"]["rsrp_dbm"])
        if value is not None
    )
    by_name: Counter[str] = Counter()
    for ap, count in heard.items():
        by_name[str(ap)] += count
    return natural_order(name for name, _ in by_name.most_common(MAX_APS))


def _affordable(points: FloatArray, aps: Sequence[str]) -> int:
    """How many of the last samples a model has room for. Zeros take next to none, compressed."""
    sizes = np.minimum(4 * points.shape[1], 8 * np.count_nonzero(points, axis=1) + 32) + 24
    room = _MAX_MODEL_BYTES - 4 * sum(map(len, aps))
    return int((np.cumsum(sizes[::-1]) <= room).sum())


def _paper_scaling(features: FloatArray) -> Arrays:
    scaling = paper_scaling(features)
    scaling["weight"][[K, RSRP]] = 0
    return scaling


def _scaling(features: FloatArray) -> Arrays:
    """Decibels above a floor. The floor is near the weakest that UEs report, so that it makes
    little difference whether a weak AP is among their strongest few."""
    columns = (features.shape[1] - 3) // 2
    weakest = np.fmin.reduce(features[:, columns:K], axis=1)
    weakest = weakest[~np.isnan(weakest)] if np.isfinite(weakest).any() else np.zeros(1)
    floor_dbm = np.quantile(weakest, _FLOOR_QUANTILE)
    floor = [_LOWEST_K_DB] * columns + [floor_dbm] * columns + [_LOWEST_K_DB, weakest.min(), 0]
    scale = [_K_SCALE_DB] * columns + [_RSRP_SCALE_DB] * columns
    scale += [_K_SCALE_DB / _HIGHEST_WEIGHT, _RSRP_SCALE_DB / _HIGHEST_WEIGHT, 0.5]
    return {"floor": np.array(floor), "mean": np.array(floor), "weight": 1 / np.array(scale)}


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
