"""Training rows that measured only a few beams, and ways to fill in the rest."""

from dataclasses import replace
from typing import Literal

import numpy as np

from semiblind.arrays import IntArray
from semiblind.models.beams.kpis import NO_BEAM
from semiblind.models.beams.samples import Measurements
from semiblind.models.beams.settings import BeamSettings, Target
from semiblind.models.beams.targets import fill_unheard
from semiblind.studies.beams.scoring import forest
from semiblind.studies.beams.subject import Split

Imputation = Literal["sweeps_only", "weak", "beam_mean", "similar_sweeps"]


def rank_with(way: Imputation, target: Target, settings: BeamSettings, split: Split) -> IntArray:
    """A forest that learns from what a live site would have measured, filled in this way."""
    filled = impute(split.once(measure_less, settings), way)
    return forest(settings.model_copy(update={"target": target}))(Split(filled, split.test))


def measure_less(split: Split, settings: BeamSettings) -> Measurements:
    """A window of sweeps, then audits, and otherwise the candidates of that window's forest."""
    data = split.training
    window = min(settings.warmup_sweeps, len(data) // 3 + 1)
    is_sweep = np.random.default_rng(settings.seed).random(len(data)) < settings.sweep_share
    is_sweep[:window] = True
    offered = forest(settings)(Split(data.rows(np.arange(window)), data))
    offered = offered[:, : settings.max_candidates]
    is_known = np.zeros(data.rsrp_dbm.shape, dtype=bool)
    is_known[is_sweep] = True
    is_known[np.arange(len(data)), data.serving_columns()] = True
    is_known[np.nonzero(offered != NO_BEAM)[0], offered[offered != NO_BEAM]] = True
    rsrp_dbm = np.where(is_known, data.rsrp_dbm, np.nan)
    heard_any = np.flatnonzero(np.isfinite(rsrp_dbm).any(axis=1))
    return replace(data, rsrp_dbm=rsrp_dbm, is_sweep=is_sweep).rows(heard_any)


def impute(data: Measurements, way: Imputation) -> Measurements:
    if way == "similar_sweeps":
        # The live forest does this itself with whatever is not measured.
        return data
    if way == "sweeps_only":
        return data.rows(np.flatnonzero(data.is_sweep))
    guess = -np.inf if way == "weak" else fill_unheard(data.rsrp_dbm[data.is_sweep]).mean(axis=0)
    return replace(data, rsrp_dbm=np.where(np.isnan(data.rsrp_dbm), guess, data.rsrp_dbm))
