"""Rankings of the test rows, as columns of the RSRP table, and how good they were."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from pydantic import BaseModel, TypeAdapter
from scipy.stats import t as student

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.beams import BeamKpis, RankingKpis
from semiblind.models.beams.baselines import Baseline, BeamMap, fit_baselines
from semiblind.models.beams.forest import Forest, fit_forest
from semiblind.models.beams.kpis import (
    COUNT_COLUMNS,
    NO_BEAM,
    RANKING_DEPTH,
    summarise,
    table_losses_db,
)
from semiblind.models.beams.ranking import Ranker, strongest
from semiblind.models.beams.samples import Measurements
from semiblind.models.beams.settings import BeamSettings
from semiblind.studies.beams.subject import Split

MEAN_UP_TO = 8
"""Where one number has to stand for a ranking, it is the mean hit rate for K from 1 to this."""
BLOCKS = 10

Model = Callable[[Split], IntArray]
"""Learns from the training rows, and gives (test rows, RANKING_DEPTH) columns or NO_BEAM."""
Grouping = Literal["network", "site", "serving_beam"]


class Score(RankingKpis):
    """Each object is keyed by the number of candidates, K."""

    between_sites: BeamKpis
    """Only the rows whose best beam belongs to another site."""


_SCORE = TypeAdapter(Score)


class Lead(BaseModel):
    """By how much one mean hit rate exceeds another on the same rows, with a 95% interval."""

    mean: float
    low: float
    high: float


def groups(split: Split, grouping: Grouping) -> list[tuple[IntArray, Split]]:
    """Each group that has rows of both kinds: the numbers of its test rows, and its own split."""
    # No request has a field "network", so they all are one group by it.
    training, test = (
        np.array([request.get(grouping, "") for request in data.requests])
        for data in (split.training, split.test)
    )
    rows = [
        (np.flatnonzero(training == g), np.flatnonzero(test == g))
        for g in np.intersect1d(training, test)
    ]
    return [(asked, Split(split.training.rows(own), split.test.rows(asked))) for own, asked in rows]


def rank_by(split: Split, model: Model, grouping: Grouping = "site") -> IntArray:
    """One model for each group. A group with no training row gets the network's beam overlap."""
    ranking = split.once(baseline, "overlap").copy()
    for asked, own in split.once(groups, grouping):
        ranking[asked] = model(own)
    return ranking


def fit(split: Split, settings: BeamSettings) -> Forest:
    """The live app's kind of forest, pruned as it is there, with no memory of the UE."""
    return Forest(fit_forest(split.training, settings))


def forest(settings: BeamSettings) -> Model:
    return lambda split: ask(split.once(fit, settings), split.test)


def baseline(split: Split, name: Baseline) -> IntArray:
    return ask(BeamMap(fit_baselines(split.training)[name]), split.test)


def ask(ranker: Ranker, data: Measurements) -> IntArray:
    column = {beam: number for number, beam in enumerate(data.beams)}
    ranking = np.full((len(data), RANKING_DEPTH), NO_BEAM)
    for row, (beams, _) in enumerate(ranker.rank(data.requests, [RANKING_DEPTH] * len(data))):
        ranking[row, : len(beams)] = [column[beam] for beam in beams]
    return ranking


def rank_merits(merit: FloatArray, data: Measurements) -> IntArray:
    """From (rows, beams) values, without the serving beam and those at -inf."""
    merit = merit.copy()
    merit[np.arange(len(data)), data.serving_columns()] = -np.inf
    columns, top = strongest(merit, RANKING_DEPTH)
    ranking = np.full((len(data), RANKING_DEPTH), NO_BEAM)
    ranking[:, : columns.shape[1]] = np.where(np.isfinite(top), columns, NO_BEAM)
    return ranking


def mean_hits(ranking: IntArray, data: Measurements) -> FloatArray:
    """(rows,): the share of K from 1 to MEAN_UP_TO that hold the best beam."""
    hits: FloatArray = (table_losses_db(ranking, data.rsrp_dbm)[:, :MEAN_UP_TO] == 0).mean(axis=1)
    return hits


def score(ranking: IntArray, data: Measurements) -> Score:
    losses = table_losses_db(ranking, data.rsrp_dbm)[:, COUNT_COLUMNS]
    sites = np.array([beam.partition("/")[0] for beam in data.beams])
    is_between = sites[data.rsrp_dbm.argmax(axis=1)] != sites[data.serving_columns()]
    return _SCORE.validate_python(
        {**summarise(losses), "between_sites": summarise(losses[is_between])}
    )


def lead(ours: FloatArray, theirs: FloatArray) -> Lead:
    """Rows that follow each other are alike, so the interval counts blocks of them, not rows."""
    blocks = [block.mean() for block in np.array_split(ours - theirs, BLOCKS)]
    half = student.ppf(0.975, BLOCKS - 1) * np.std(blocks, ddof=1) / np.sqrt(BLOCKS)
    mean = float(np.mean(ours - theirs))
    return Lead(mean=mean, low=mean - half, high=mean + half)
