"""The classifier of Chergui et al. (2018), Algorithm 1: parameters, scaling and votes."""

from itertools import combinations
from typing import Any

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.contracts.limits import MAX_DECIBELS

PAPER_C, PAPER_GAMMA = 1.0, 0.4

_LEAST_SPREAD_DB = 1e-6
"""Below this a column is constant but for rounding."""


def paper_scaling(known: FloatArray) -> Arrays:
    """Takes each column to zero mean and unit variance. NaN, an unheard AP, is the lowest value."""
    unheard = np.isnan(known)
    weakest = np.nan_to_num(np.fmin.reduce(known, axis=0))
    floor = np.where(unheard.any(axis=0), weakest, -MAX_DECIBELS)
    filled = np.fmax(known, floor)
    spread = filled.std(axis=0)
    spread[spread < _LEAST_SPREAD_DB] = 1.0
    return {"floor": floor, "mean": filled.mean(axis=0), "weight": ~unheard.all(axis=0) / spread}


def standardise(features: FloatArray, scaling: Arrays) -> FloatArray:
    """Scale raw features. What is unheard or below the floor takes the floor's value."""
    scaled: FloatArray = (np.fmax(features, scaling["floor"]) - scaling["mean"]) * scaling["weight"]
    return scaled


def pairwise_terms(svc: Any) -> tuple[FloatArray, FloatArray]:
    """libsvm's packed coefficients as (support vectors, pairs of classes), and the intercepts."""
    count, packed = len(svc.classes_), svc.dual_coef_
    owner = np.repeat(np.arange(count), svc.n_support_)
    # Each pair of classes has a duel, which only their own support vectors take part in.
    dual = [
        packed[second - 1] * (owner == first) + packed[first] * (owner == second)
        for first, second in combinations(range(count), 2)
    ]
    # With two classes scikit-learn flips libsvm's sign.
    sign = -1.0 if count == 2 else 1.0
    return sign * np.transpose(dual), sign * svc.intercept_


def winners(sums: FloatArray, classes: IntArray) -> IntArray:
    """The class that wins the most duels, from (reports, pairs of classes) decision values."""
    votes = np.zeros((len(classes), len(sums)))
    for duel, (first, second) in zip(sums.T, combinations(range(len(classes)), 2), strict=True):
        votes[first] += duel > 0
        votes[second] += duel <= 0
    return np.asarray(classes[votes.argmax(axis=0)])
