"""Runs every experiment on one split."""

from collections.abc import Mapping
from functools import partial
from itertools import product
from typing import Any, TypeVar, get_args

from pydantic import BaseModel

from semiblind.models.beams.baselines import BASELINES, Baseline
from semiblind.models.beams.settings import BeamSettings, ForestKind, Target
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
from semiblind.studies.beams.subject import Split, Subject
from semiblind.studies.progress import Progress

Key = TypeVar("Key")
Value = TypeVar("Value")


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


def run_experiments(subject: Subject, settings: StudySettings, progress: Progress) -> Results:
    split, default = subject.split, settings.learner()
    sites = len({request["site"] for request in split.training.requests})

    def varied(**changes: object) -> BeamSettings:
        return default.model_copy(update=changes)

    def scores(stage: str, models: Mapping[Key, Model]) -> dict[Key, Score]:
        return {key: _score(split, models[key]) for key in progress(list(models), stage)}

    maps = {name: rank_by(split, baseline(name)) for name in BASELINES}
    forests = scores(
        "Forests and targets",
        {
            (kind, target): forest(varied(forest=kind, target=target))
            for kind, target in product(get_args(ForestKind), get_args(Target))
        },
    )
    ours = forests[default.forest, default.target]
    trees = min(default.trees, strategies.TREES)
    by_strategy = scores(
        "Ways to regress many beams",
        {
            way: partial(strategies.rank_with, way, trees, default.seed)
            for way in get_args(Strategy)
        },
    )
    # The network's one forest may have as many leaves as the sites' forests together.
    others: dict[Grouping, BeamSettings] = {
        "network": varied(max_leaves=default.max_leaves * sites),
        "serving_beam": default,
    }
    grouped = {
        grouping: _score(split, forest(others[grouping]), grouping)
        for grouping in progress(list(others), "Models for network and beams")
    }
    imputed = scores(
        "Imputation",
        {
            (target, way): partial(imputation.rank_with, way, varied(target=target))
            for target, way in product(("soft", "rsrp"), get_args(Imputation))
        },
    )
    to_beat = max((mean_hits(ranking, split.test) for ranking in maps.values()), key=sum)
    learners = {"thesis": varied(forest="random_forest", target="class"), "default": default}
    steps = list(product(learners, available_sets(subject.fields)))
    sets = _nested(
        {
            (learner, name): score_set(split, name, learners[learner], to_beat)
            for learner, name in progress(steps, "Feature sets")
        }
    )
    return Results(
        rows=len(subject.recording),
        training_rows=len(split.training),
        test_rows=len(split.test),
        beams=len(split.test.beams),
        sites=sites,
        hit_rate=ours["hit_rate"],
        rsrp_loss_db=ours["rsrp_loss_db"],
        baselines={name: score(ranking, split.test) for name, ranking in maps.items()},
        forests=_nested(forests),
        strategies=by_strategy,
        groupings={"network": grouped["network"], "site": ours} | grouped,
        imputation=_nested(imputed),
        feature_sets=sets,
        importance=importance(split, default),
        finding={learner: judge(theirs) for learner, theirs in sets.items()},
    )


def _score(split: Split, model: Model, grouping: Grouping = "site") -> Score:
    return score(rank_by(split, model, grouping), split.test)


def _nested(flat: Mapping[tuple[Any, Any], Value]) -> dict[Any, dict[Any, Value]]:
    nested: dict[Any, dict[Any, Value]] = {}
    for (outer, inner), value in flat.items():
        nested.setdefault(outer, {})[inner] = value
    return nested
