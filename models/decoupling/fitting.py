"""Fits the model with scikit-learn and exports it as arrays. Runs in the fitting process."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.contracts.limits import MAX_APS
from semiblind.models.decoupling.features import HAS_K, RSRP, Batch, Columns, K
from semiblind.models.decoupling.kernel import kernel_matrix
from semiblind.models.decoupling.paper import (
    PAPER_C,
    PAPER_GAMMA,
    pairwise_terms,
    paper_scaling,
    standardise,
)
from semiblind.models.decoupling.samples import SAMPLE, Label, Sample, by_ap, label_of
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import MARGIN_DB, Estimator, Model, Svm, places_of, with_places
from semiblind.models.decoupling.tuning import TUNING, Tuning
from semiblind.models.fitting import Recipe
from semiblind.names import natural_order

_MAX_MODEL_BYTES = 850_000
"""Keeps a model within one Kafka record even if every sample becomes a support vector."""
_MAX_PLACED_SAMPLES = 4000
"""With positions, the fit holds the kernel of every pair of samples."""
_CLASS_WEIGHT = 5.0
"""Of a sample that has only a class. Its target is no noisy level, and can be fitted closely."""
_LOWEST_K_DB = -20.0
"""Below this there is no line of sight to speak of, and differences are noise."""
_FLOOR_QUANTILE = 0.1
_PRIOR_DB_SQUARED = 10.0
"""Samples whose 2.6 GHz levels vary by less than this are taken to follow them one to one."""


class Fitted(NamedTuple):
    """A model, and the scikit-learn objects that it came from."""

    arrays: Arrays
    estimators: list[Any]
    """Either one classifier, or a regressor for K and one for RSRP. None where none was fitted."""


def recipe(settings: DecouplingSettings, tuning: Tuning, estimator: Any) -> Recipe:
    """How a cluster's models are made."""
    fit = partial(_fit, settings=settings, estimator=estimator, tuning=tuning)
    return Recipe(_parse, fit, partial(_grade, settings=settings), tuning.fits_twice_below)


def load_model(arrays: Arrays) -> Model:
    """ValueError if the arrays are no model."""
    is_estimator = "estimators" in arrays and arrays["estimators"].dtype == object
    return Estimator(arrays) if is_estimator else Svm(arrays)


def fit_model(
    samples: Sequence[Sample],
    settings: DecouplingSettings,
    estimator: Any = None,
    tuning: Tuning = TUNING,
) -> Fitted:
    """Support vectors, or clones of a user's `estimator`. The last samples are the most valued."""
    from sklearn.base import is_classifier

    paper, aps = settings.profile == "paper", _aps(samples)
    batch = Batch(samples, Columns(aps))
    model = _paper_scaling(batch.features) if paper else _scaling(batch.features, tuning)
    model |= {} if paper else _position_scaling(batch.positions_m(), tuning)
    values = max(np.isfinite(batch.features[:, :HAS_K]).sum(axis=1).mean(), 1)
    gamma = settings.svm_gamma or (PAPER_GAMMA if paper else tuning.gamma_times_values / values)
    model |= {"aps": np.array(aps, str), "limits": np.array(settings.limits)}
    model |= {"gamma": np.array(gamma), "made_at": np.array(0.0)}

    samples = samples[-_affordable(standardise(batch.features, model), model) :]
    batch, labels = Batch(samples, Columns(aps)), [label_of(s, settings.limits) for s in samples]
    # Support vectors are stored as float32, so the fit must see exactly those values.
    points = standardise(batch.features, model).astype(np.float32).astype(float)
    inputs = points
    if estimator is not None:
        inputs = with_places(points, batch, model)
    elif "origin_m" in model:
        model["places"] = places_of(batch, model).astype(np.float32)
        inputs = np.hstack([points, model["places"]])
    if paper if estimator is None else is_classifier(estimator):
        classes = np.array([label.true_class for label in labels])
        fitted = _fit_classes(inputs, classes, model, settings, estimator)
    else:
        fitted = _fit_levels(inputs, batch.anchors, labels, model, settings, estimator, tuning)
    if estimator is not None:
        model |= {"estimators": np.fromiter(fitted, object), "paper": np.array(paper)}
    else:
        kept = np.count_nonzero(model["dual"], axis=1) > 0
        kept[-1] = True
        model["support"] = points
        vectors = {"support", "dual", "places"} & model.keys()
        model |= {name: model[name][kept].astype(np.float32) for name in sorted(vectors)}
    return Fitted(model, fitted)


def _parse(payload: bytes) -> Sample:
    return SAMPLE.validate_json(payload)


def _fit(samples: Sequence[Sample], **how: Any) -> dict[str, Arrays]:
    return {"model": fit_model(samples, **how).arrays}


def _grade(arrays: Arrays, samples: Sequence[Sample], settings: DecouplingSettings) -> FloatArray:
    model = load_model(arrays)
    truth, by_k = np.array([label_of(sample, settings.limits)[:2] for sample in samples]).T
    right = model.classify(Batch(samples, model.columns), by_k, settings.limits) == truth
    return np.asarray(right, float)


def _fit_levels(
    inputs: FloatArray,
    anchors: FloatArray,
    labels: Sequence[Label],
    model: Arrays,
    settings: DecouplingSettings,
    estimator: Any,
    tuning: Tuning,
) -> list[Any]:
    """Each level is a straight line in the same level at 2.6 GHz, plus what the regressor adds."""
    from sklearn.base import clone
    from sklearn.svm import SVR

    bounds = np.array([label.bounds for label in labels])
    has_levels = np.array([label.has_levels for label in labels])
    dual, fitted = np.zeros((len(inputs), 2)), list[Any]([None, None])
    intercept, anchor_share = np.zeros(2), np.ones(2)
    with_k = np.flatnonzero([label.by_k for label in labels])
    for level, rows in enumerate([with_k, np.arange(len(inputs))]):
        if not len(rows):
            continue
        low, high = bounds[rows, level].T
        margin = np.minimum(np.where(has_levels[rows], MARGIN_DB / 2, MARGIN_DB), (high - low) / 2)
        anchor_share[level], intercept[level], targets = _line(
            anchors[rows, level], low + margin, high - margin
        )
        if estimator is not None:
            fitted[level] = clone(estimator).fit(inputs[rows], targets)
            continue
        # The weights need no more precision than the levels have.
        svr = SVR(
            C=settings.svm_c or tuning.c, epsilon=tuning.tolerance_db, tol=0.1, shrinking=False
        )
        gamma = float(model["gamma"])
        if "places" in model:
            svr.set_params(kernel=partial(kernel_matrix, gamma=gamma, share=tuning.position_share))
        weights = np.where(has_levels[rows], 1, _CLASS_WEIGHT)
        fitted[level] = svr.set_params(gamma=gamma).fit(inputs[rows], targets, weights)
        dual[rows[svr.support_], level] = svr.dual_coef_[0]
        intercept[level] += svr.intercept_[0]
    model |= {"dual": dual, "intercept": intercept, "anchor_share": anchor_share}
    model["has_levels"] = np.array(has_levels.mean() > 0.5)
    return fitted


def _line(anchor: FloatArray, low: FloatArray, high: FloatArray) -> tuple[float, float, FloatArray]:
    """The slope and offset of levels between bounds, and each level's distance from that line.

    A bound is a target only where the line would break it.
    """
    levels = np.where(np.isfinite(low), low, high)
    covariance = np.mean((anchor - anchor.mean()) * levels) + _PRIOR_DB_SQUARED
    slope = float(np.clip(covariance / (anchor.var() + _PRIOR_DB_SQUARED), 0, 1))
    for _ in range(20):
        offset = float(np.mean(levels - slope * anchor))
        levels = np.clip(slope * anchor + offset, low, high)
    return slope, offset, levels - slope * anchor - offset


def _fit_classes(
    inputs: FloatArray,
    classes: IntArray,
    model: Arrays,
    settings: DecouplingSettings,
    estimator: Any,
) -> list[Any]:
    from sklearn.base import clone
    from sklearn.dummy import DummyClassifier
    from sklearn.svm import SVC

    model |= {"classes": np.unique(classes), "has_levels": np.array(False)}
    model |= {"dual": np.zeros((len(inputs), 0)), "intercept": np.zeros(0)}
    if len(model["classes"]) == 1:
        return [DummyClassifier().fit(inputs, classes)]
    if estimator is not None:
        return [clone(estimator).fit(inputs, classes)]
    svc = SVC(C=settings.svm_c or PAPER_C, gamma=float(model["gamma"])).fit(inputs, classes)
    dual, model["intercept"] = pairwise_terms(svc)
    model["dual"] = np.zeros((len(inputs), dual.shape[1]))
    model["dual"][svc.support_] = dual
    return [svc]


def _aps(samples: Sequence[Sample]) -> list[str]:
    """Those heard most often. So an AP comes with its first sample, and goes with its last."""
    heard = Counter(
        str(ap)
        for sample in samples
        for ap, value in by_ap(sample["sub6"]["rsrp_dbm"])
        if value is not None
    )
    return natural_order(name for name, _ in heard.most_common(MAX_APS))


def _affordable(points: FloatArray, model: Arrays) -> int:
    """How many of the last samples a model has room for. Zeros take next to none, compressed."""
    sizes = np.minimum(4 * points.shape[1], 8 * np.count_nonzero(points, axis=1) + 32) + 24
    room = _MAX_MODEL_BYTES - 4 * sum(map(len, model["aps"].tolist()))
    count = int((np.cumsum(sizes[::-1]) <= room).sum())
    return min(count, _MAX_PLACED_SAMPLES) if "origin_m" in model else count


def _paper_scaling(features: FloatArray) -> Arrays:
    scaling = paper_scaling(features)
    scaling["weight"][[K, RSRP]] = 0
    return scaling


def _scaling(features: FloatArray, tuning: Tuning) -> Arrays:
    """Decibels above a floor. The floor is near the weakest that UEs report, so that it makes
    little difference whether a weak AP is among their strongest few."""
    columns = (features.shape[1] - 3) // 2
    weakest = np.fmin.reduce(features[:, columns:K], axis=1)
    weakest = weakest[~np.isnan(weakest)] if np.isfinite(weakest).any() else np.zeros(1)
    floor_dbm = np.quantile(weakest, _FLOOR_QUANTILE)
    floor = [_LOWEST_K_DB] * columns + [floor_dbm] * columns + [_LOWEST_K_DB, weakest.min(), 0]
    k, rsrp, top = 1 / tuning.k_unit_db, 1 / tuning.rsrp_unit_db, tuning.highest_weight
    weight = [k] * columns + [rsrp] * columns + [top * k, top * rsrp, 2]
    return {"floor": np.array(floor), "mean": np.array(floor), "weight": np.array(weight)}


def _position_scaling(positions_m: FloatArray, tuning: Tuning) -> Arrays:
    known = positions_m[~np.isnan(positions_m).any(axis=1)]
    if not len(known) or not tuning.position_share:
        return {}
    return {
        "origin_m": np.median(known, axis=0),
        "position_unit_m": np.array(tuning.position_unit_m),
        "position_share": np.array(tuning.position_share),
    }
