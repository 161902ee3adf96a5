"""The SVM's parameters and the scaling of its features in Chergui et al. (2018), Algorithm 1."""

import numpy as np

from semiblind.arrays import Arrays, FloatArray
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
