"""Runs every experiment on one split."""

from functools import partial
from typing import get_args

from pydantic import BaseModel

from semiblind.models.beams.baselines import BASELINES, Baseline
from semiblind.models.beams.settings import ForestKind, Target
from semiblind.studies.beams import imputation, strategies
from semiblind.studies.beams.features import (
    FeatureSet,
    Finding,
    SetScore,
    available_sets,
    importance,
    judge,
    score_set,
)
from semiblind.studies.beams.imputation import Imputation
from semiblind.studies.beams.scoring import (
    Grouping,
    Model,
    Score,
    baseline,
    forest,
    mean_hits,
    rank_by,
    score,
)
from semiblind.studies.beams.settings import StudySettings
from semiblind.studies.beams.strategies import Strategy
from semiblind.studies.beams.subject import Subject
from semiblind.studies.progress import progress

_IMPUTED: tuple[Target, ...] = ("soft", "rsrp")


class Results(BaseModel):
    """What `--json` prints. The figures at the top level are those of the default forest."""

    rows: int
    training_rows: int
    test_rows: int
    beams: int
    sites: int
    hit_rate: dict[str, float]
    rsrp_loss_db: dict[str, float]
    baselines: dict[Baseline, Score]
    forests: dict[ForestKind, dict[Target, Score]]
    strategies: dict[Strategy, Score]
    groupings: dict[Grouping, Score]
    imputation: dict[Target, dict[Imputation, Score]]
    feature_sets: dict[str, dict[FeatureSet, SetScore]]
    """For "thesis", a random forest of classes, and for "default"."""
    importance: dict[str, float]
    finding: dict[str, Finding]
    """For the same two forests."""


def run_experiments(subject: Subject, settings: StudySettings) -> Results:
    split, default = subject.split, settings.learner()
    sites = len({request["site"] for request in split.training.requests})

    def scored(model: Model, grouping: Grouping = "site") -> Score:
        return score(rank_by(split, model, grouping), split.test)

    maps = {name: rank_by(split, partial(baseline, name=name)) for name in BASELINES}
    forests = {
        kind: {t: scored(forest(settings.learner(forest=kind, target=t))) for t in get_args(Target)}
        for kind in progress(get_args(ForestKind), "Forests and targets")
    }
    ours, trees = forests[default.forest][default.target], min(default.trees, strategies.TREES)
    by_strategy = {
        way: scored(partial(strategies.rank_with, way, trees, default.seed))
        for way in progress(get_args(Strategy), "Ways to regress many beams")
    }
    # The network's one forest may have as many leaves as the sites' forests together.
    large = settings.learner(max_leaves=default.max_leaves * sites)
    grouped = {
        grouping: scored(forest(large if grouping == "network" else default), grouping)
        for grouping in progress(get_args(Grouping), "How many models")
    }
    imputed = {
        target: {
            way: scored(partial(imputation.rank_with, way, target, default))
            for way in get_args(Imputation)
        }
        for target in progress(_IMPUTED, "Imputation")
    }
    to_beat = max((mean_hits(ranking, split.test) for ranking in maps.values()), key=sum)
    thesis = settings.learner(forest="random_forest", target="class")
    sets = {
        label: {
            name: score_set(split, name, learner, to_beat)
            for name in progress(available_sets(subject.fields), f"Feature sets, {label} forest")
        }
        for label, learner in {"thesis": thesis, "default": default}.items()
    }
    return Results(
        rows=len(subject.recording),
        training_rows=len(split.training),
        test_rows=len(split.test),
        beams=len(split.test.beams),
        sites=sites,
        hit_rate=ours["hit_rate"],
        rsrp_loss_db=ours["rsrp_loss_db"],
        baselines={name: score(ranking, split.test) for name, ranking in maps.items()},
        forests=forests,
        strategies=by_strategy,
        groupings=grouped,
        imputation=imputed,
        feature_sets=sets,
        importance=importance(split, default),
        finding={learner: judge(theirs) for learner, theirs in sets.items()},
    )
