"""Plays a recording to learners in this process: in row order, and repeatable."""

from collections.abc import Callable
from typing import Any, Literal, overload

import pandas as pd

from semiblind.apps import App, find_app
from semiblind.evaluation.beams import BeamEvaluation
from semiblind.evaluation.decoupling import DecouplingEvaluation
from semiblind.evaluation.result import Evaluation
from semiblind.evaluation.settings import LoopSettings, offline_wishes, split_settings
from semiblind.measurements.settings import FileSettings
from semiblind.measurements.tables.loading import Data
from semiblind.producers.loop import Learners, play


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
        settings, described.settings, LoopSettings, offline_wishes(described), FileSettings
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
    loop: LoopSettings = LoopSettings(),  # noqa: B008
    wishes: dict[str, Any] | None = None,
    estimator: Any = None,
    input_index: "pd.Index | None" = None,
    on_rows: Callable[[int], None] = lambda _: None,
) -> Any:
    """The app's `Evaluation`. Each row is scored on the answer given before it was measured."""
    learners = Learners(
        app.contract,
        lambda scope: app.learner(scope, settings_for(scope), estimator),
        loop.refit_every,
    )
    player = app.player([recording], "evaluate", wishes, own_clock=True)
    scorer = app.scorer(player, settings_for, learners)
    scorer.notes += recording.notes
    scorer.row_of_input, scorer.input_index = recording.row_of_input, input_index
    for _, answers in play(player, learners):
        if player.finished:
            break
        scorer.add(answers)
        player.teach(answers, learners)
        on_rows(len(answers))
    return scorer.evaluation()
