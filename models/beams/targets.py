"""What a forest learns from a table of measurements, most of which is not measured."""

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.models.beams.evidence import MEASUREMENT_ERROR_DB
from semiblind.models.beams.kpis import UNHEARD_MARGIN_DB
from semiblind.models.beams.ranking import strongest
from semiblind.models.beams.samples import Measurements
from semiblind.models.beams.settings import Target
from semiblind.models.beams.trees import THOROUGH, Effort, full_trees, grow

IMPUTING_TREES = 8
IMPUTING_LEAVES = 256


def make_targets(
    data: Measurements, features: FloatArray, target: Target, seed: int, effort: Effort = THOROUGH
) -> FloatArray:
    """(samples, beams): shares that sum to 1, or for `rsrp` levels in dBm."""
    if target == "rsrp":
        return impute_rsrp(data, features, seed, effort)
    levels = np.fmax(data.rsrp_dbm, -np.inf)
    if target == "class":
        return impute_shares(data, features, best_beam(levels), seed, effort)
    # A serving beam far above the rest would leave no share for the destinations.
    best = levels.max(axis=1, keepdims=True)
    levels = np.minimum(np.fmax(data.with_serving_rsrp(), -np.inf), best)
    return impute_shares(data, features, softmax(levels, temperature_db(data)), seed, effort)


def best_beam(rsrp_dbm: FloatArray) -> FloatArray:
    """One for each row's strongest beam, shared among ties."""
    best = (rsrp_dbm == rsrp_dbm.max(axis=1, keepdims=True)).astype(np.float32)
    return _normalised(best)


def softmax(rsrp_dbm: FloatArray, temperature: float) -> FloatArray:
    """Shares that fall by a factor of e for each `temperature` dB below the row's best."""
    return _normalised(np.exp((rsrp_dbm - rsrp_dbm.max(axis=1, keepdims=True)) / temperature))


def temperature_db(data: Measurements) -> float:
    """The usual lead of the best beam over the second, which is the scale of a near miss."""
    top = strongest(np.fmax(data.rsrp_dbm[data.is_sweep], -np.inf), 2)[1]
    leads = top[:, 0] - top[:, -1]
    leads = leads[np.isfinite(leads) & (leads > 0)]
    return float(np.median(leads)) + MEASUREMENT_ERROR_DB if len(leads) else 1.0


def impute_shares(
    data: Measurements, features: FloatArray, shares: FloatArray, seed: int, effort: Effort
) -> FloatArray:
    """An unmeasured beam gets its share in similar sweeps, and the measured ones split the rest."""
    partial = ~data.is_sweep
    if partial.all() or not partial.any():
        return shares
    expected = _like_sweeps(data, features, shares, seed, effort)
    elsewhere = np.where(np.isnan(data.rsrp_dbm[partial]), expected, 0)
    shares = shares.copy()
    shares[partial] = shares[partial] * (1 - elsewhere.sum(axis=1, keepdims=True)) + elsewhere
    return shares


def impute_rsrp(
    data: Measurements, features: FloatArray, seed: int, effort: Effort = THOROUGH
) -> FloatArray:
    """Every beam's RSRP. An unmeasured beam gets that of similar sweeps, at this sample's level."""
    levels = fill_unheard(data.with_serving_rsrp())
    partial = ~data.is_sweep
    if partial.all() or not partial.any():
        return np.where(np.isnan(levels), np.nanmean(levels), levels)
    expected = _like_sweeps(data, features, levels, seed, effort)
    measured = data.rsrp_dbm[partial]
    offset = np.mean(measured - expected, axis=1, keepdims=True, where=np.isfinite(measured))
    levels[partial] = np.where(np.isnan(measured), expected + offset, levels[partial])
    return levels


def fill_unheard(rsrp_dbm: FloatArray) -> FloatArray:
    """Beams that were not heard, put just below the weakest that ever was."""
    weakest = np.min(rsrp_dbm, where=np.isfinite(rsrp_dbm), initial=np.inf)
    filled: FloatArray = np.maximum(rsrp_dbm, weakest - UNHEARD_MARGIN_DB)
    return filled


def _like_sweeps(
    data: Measurements, features: FloatArray, values: FloatArray, seed: int, effort: Effort
) -> FloatArray:
    """(partial samples, beams): the values that a small forest of the sweeps alone expects."""
    known = features[data.is_sweep], values[data.is_sweep]
    grown = grow(
        *known,
        kind="extra_trees",
        trees=IMPUTING_TREES,
        max_leaves=IMPUTING_LEAVES,
        seed=seed,
        effort=effort,
    )
    asked = features[~data.is_sweep]
    total = np.zeros((len(asked), values.shape[1]), np.float32)
    for tree in full_trees(grown, *known):
        leaves = np.flatnonzero(tree.structure.children_left < 0)
        total += tree.values[np.searchsorted(leaves, tree.structure.apply(asked))]
    return total / len(grown)


def _normalised(weights: FloatArray) -> FloatArray:
    shares: FloatArray = weights / weights.sum(axis=1, keepdims=True)
    return shares
