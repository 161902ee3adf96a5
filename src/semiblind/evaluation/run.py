"""Plays a recording to learners in this process: in row order, and repeatable."""

from collections.abc import Callable
from typing import Any, Literal, overload

import pandas as pd

from semiblind.apps import App, find_app
from semiblind.evaluation.beam_result import BeamEvaluation
from semiblind.evaluation.beams import BeamScorer
from semiblind.evaluation.decoupling import DecouplingEvaluation, DecouplingScorer
from semiblind.evaluation.model_files import load_model
from semiblind.evaluation.result import Evaluation, Scorer
from semiblind.evaluation.settings import offline_wishes, split_settings
from semiblind.measurements.settings import FileSettings
from semiblind.measurements.tables.loading import Data
from semiblind.producers.loop import Learners, play
from semiblind.producers.player import in_visits
from semiblind.producers.wishes import PlaySettings

SCORERS: dict[str, type[Scorer[Any]]] = {"decoupling": DecouplingScorer, "beams": BeamScorer}


@overload
def evaluate(
    app: Literal["decoupling"], data: Data, estimator: Any = ..., **settings: Any
) -> DecouplingEvaluation: ...


@overload
def evaluate(
    app: Literal["beams"], data: Data, estimator: Any = ..., **settings: Any
) -> BeamEvaluation: ...


def evaluate(app: str, data: Data, estimator: Any = None, **settings: Any) -> Evaluation:
    """Score an app's learner on measurements, as `semiblind evaluate` does.

    `settings` are that command's, with underscores: `mmwave_budget=0.05`, `columns={"ue": "IMSI"}`.
    Any scikit-learn `estimator` stands in for the support vector model or the forest.
    """
    described = find_app(app)
    learner, loop, wishes, file_settings = split_settings(
        settings, described.settings, described.play, offline_wishes(described), FileSettings
    )
    recording = described.read(data, file_settings)
    index = data.index if isinstance(data, pd.DataFrame) else None
    result: Evaluation = score(
        described, recording, lambda _: learner, loop, dict(wishes), estimator, index
    )
    return result


def score(
    app: App,
    recording: Any,
    settings_for: Callable[[str], Any],
    loop: PlaySettings | None = None,
    wishes: dict[str, Any] | None = None,
    estimator: Any = None,
    input_index: "pd.Index | None" = None,
    on_rows: Callable[[int], None] = lambda _: None,
) -> Any:
    """The app's `Evaluation`. Each row is scored on the answer given before it was measured."""
    loop, loaded = loop or app.play(), dict[str, Any]()

    def new_learner(scope: str) -> Any:
        learner = app.learner(scope, settings_for(scope), estimator)
        if loop.load_model:
            load_model(learner, loop.load_model)
            loaded[scope] = learner.model
        learner.pinned, learner.said = loop.pin, scorer.said
        return learner

    whole_ues = recording.ue
    if loop.visit_range:
        seed = settings_for(getattr(recording, app.contract.scope)[0]).seed
        recording = in_visits(recording, *loop.visit_range, seed)
    player = app.player([recording], "evaluate", wishes, own_clock=True, play=loop)
    if loop.act:
        player.check_fit_for_acting()
    learners = Learners(app.contract, new_learner, loop.refit_every)
    scorer = SCORERS[app.name](player, settings_for, learners)
    scorer.notes += recording.notes
    scorer.row_of_input, scorer.input_index = recording.row_of_input, input_index
    scorer.whole_ues = whole_ues
    for _, answers in play(player, learners):
        if player.finished:
            break
        scorer.add(answers)
        on_rows(len(answers))
    warnings = (
        learners[scope].strangeness(model).get("warning") for scope, model in loaded.items()
    )
    scorer.notes += map(str, filter(None, warnings))
    return scorer.evaluation()
