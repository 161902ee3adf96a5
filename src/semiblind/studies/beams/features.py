"""What each feature is worth, and whether the finding of the thesis's abstract holds."""

from collections import defaultdict
from typing import Literal

import numpy as np
from pydantic import BaseModel

from semiblind.arrays import FloatArray
from semiblind.models.beams.features import FEATURES, feature_matrix
from semiblind.models.beams.settings import BeamSettings
from semiblind.studies.beams.scoring import (
    Lead,
    Score,
    fit,
    forest,
    groups,
    lead,
    mean_hits,
    rank_by,
    rank_merits,
    score,
)
from semiblind.studies.beams.subject import Split, split_by_time

FeatureSet = Literal["primary", "distance", "position", "all"]

PRIMARY = ("serving_beam", "serving_rsrp_dbm")
FEATURE_SETS: dict[FeatureSet, tuple[str, ...]] = {
    "primary": PRIMARY,
    "distance": (*PRIMARY, "distance_m"),
    "position": (*PRIMARY, "distance_m", "x_m", "y_m"),
    "all": FEATURES,
}
SMALLER_TREES = (16, 96)
"""Leaves. Large trees overfit a few features, which would be unfair to the small sets."""
VALIDATION_SHARE = 0.25
VALIDATION_TREES = 10
SHUFFLES = 3

_TOGETHER = {"x_m": "position", "y_m": "position", "bearing": "position"} | dict.fromkeys(
    ["x_change_m", "y_change_m"], "position_change"
)


class SetScore(Score):
    max_leaves: int
    """Chosen on the latest of the training rows."""
    lead: Lead
    """Over the better baseline."""


class Finding(BaseModel):
    """The abstract's two statements. `distance_beats_baselines` is null without distances."""

    primary_no_better: bool
    distance_beats_baselines: bool | None
    holds: bool | None


def available_sets(fields: set[str]) -> list[FeatureSet]:
    """The sets that add something that the rows have."""
    needs: dict[FeatureSet, set[str]] = {"distance": {"distance_m"}, "position": {"x_m", "y_m"}}
    return [name for name in FEATURE_SETS if needs.get(name, set()) <= fields]


def score_set(
    split: Split, name: FeatureSet, settings: BeamSettings, baseline_hits: FloatArray
) -> SetScore:
    split = split.without(set(FEATURES) - set(FEATURE_SETS[name]))
    validation = split_by_time(split.training, VALIDATION_SHARE)
    sizes = [settings.model_copy(update={"max_leaves": leaves}) for leaves in SMALLER_TREES]

    def hits(size: BeamSettings) -> float:
        few = size.model_copy(update={"trees": min(size.trees, VALIDATION_TREES)})
        return float(mean_hits(rank_by(validation, forest(few)), validation.test).mean())

    best = max([*sizes, settings], key=hits)
    ranking = rank_by(split, forest(best))
    ahead = lead(mean_hits(ranking, split.test), baseline_hits)
    return {**score(ranking, split.test), "max_leaves": best.max_leaves, "lead": ahead}


def judge(sets: dict[FeatureSet, SetScore]) -> Finding:
    """A forest beats the baselines when the whole interval of its lead lies above zero."""
    primary_no_better = sets["primary"]["lead"].low <= 0
    distance_wins = sets["distance"]["lead"].low > 0 if "distance" in sets else None
    return Finding(
        primary_no_better=primary_no_better,
        distance_beats_baselines=distance_wins,
        holds=primary_no_better and distance_wins,
    )


def importance(split: Split, settings: BeamSettings) -> dict[str, float]:
    """The mean hit rate that is lost when a feature is shuffled among a site's test rows."""
    rng = np.random.default_rng(settings.seed)
    numbers = {beam: number for number, beam in enumerate(split.test.beams)}
    names = np.array([_TOGETHER.get(name, name) for name in FEATURES])
    lost: dict[str, float] = defaultdict(float)
    for _, site in split.once(groups, "site"):
        model, rows = site.once(fit, settings), site.test
        features = feature_matrix(rows.requests, numbers, model.arrays["origin_m"])
        whole = mean_hits(rank_merits(model.votes(features), rows), rows).sum()
        for name in np.unique(names[~np.isnan(features).all(axis=0)]).tolist():
            for _ in range(SHUFFLES):
                shuffled = np.where(names == name, rng.permutation(features), features)
                left = mean_hits(rank_merits(model.votes(shuffled), rows), rows).sum()
                lost[name] += float(whole - left) / SHUFFLES / len(split.test)
    return dict(sorted(lost.items(), key=lambda each: -each[1]))
