"""The decoupling loop on a log, without Kafka: in row order, and repeatable."""

from collections import Counter
from collections.abc import Callable

import numpy as np
from pydantic import BaseModel

from semiblind.arrays import BoolArray, IntArray
from semiblind.errors import UserError
from semiblind.evaluation.loop import SWAP_EVERY_ROWS, refit
from semiblind.measurements.records import DecouplingRecording
from semiblind.models.decoupling.classes import CLASSES, classify
from semiblind.models.decoupling.learner import DecouplingLearner
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.statistics import share
from semiblind.producers.decoupling.player import DecouplingPlayer


class DecouplingEvaluation(BaseModel):
    """Shares of the rows that come after their cluster's first window."""

    rows: int
    scored_rows: int
    accuracy: float
    baseline_accuracy: float
    mmwave_share: float
    recall: dict[str, float | None]
    fits: int
    windows_reopened: int


def true_classes(log: DecouplingRecording, settings: DecouplingSettings) -> IntArray:
    """Each row's class: from its 28 GHz values, else from the class column, else 0."""
    given = np.zeros(len(log), dtype=int) if log.classes is None else log.classes
    if log.mmwave is None:
        return given
    derived = classify(Levels.of_table(log.mmwave.rsrp_dbm, log.mmwave.k_db), settings)
    return np.where(np.isnan(log.mmwave.rsrp_dbm).all(axis=1), given, derived)


def evaluate_decoupling(
    log: DecouplingRecording,
    settings: DecouplingSettings,
    on_row: Callable[[], None] = lambda: None,
) -> DecouplingEvaluation:
    """Score every row on the answer from 2.6 GHz alone, given before the row was learned from."""
    truth = true_classes(log, settings)
    later = _after_first_window(log.cluster, settings.training_samples)
    scored = later & (truth > 0)
    if not scored.any():
        raise UserError(
            f"nothing to score in {len(log):,} rows: a cluster needs rows with a class or 28 GHz "
            f"values after its first {settings.training_samples} (--training-samples)"
        )

    player = DecouplingPlayer(log, run_id="evaluate")
    learners = {name: DecouplingLearner(name, settings) for name in dict.fromkeys(log.cluster)}
    answered, baseline = np.zeros_like(truth), np.zeros_like(truth)
    measured = np.zeros(len(log), dtype=bool)
    for row in range(len(log)):
        if row % SWAP_EVERY_ROWS == 0:
            for name in dict.fromkeys(log.cluster[max(row - SWAP_EVERY_ROWS, 0) : row]):
                refit(learners[name])
        learner, report = learners[log.cluster[row]], player.question(row, now=float(row))
        [decision] = learner.answer([report], now=float(row)).answers
        baseline[row] = decision["baseline_class"]
        answered[row] = decision["predicted_class"] or decision["baseline_class"]
        measured[row] = "measured_for" in report
        if measured[row] and "mmwave" not in report and truth[row]:
            learner.teach(report, int(truth[row]))
        player.obey(row, decision)
        on_row()

    events = Counter(h.event for learner in learners.values() for h in learner.take_happenings())
    correct = answered == truth
    return DecouplingEvaluation(
        rows=len(log),
        scored_rows=int(scored.sum()),
        accuracy=float(correct[scored].mean()),
        baseline_accuracy=float((baseline == truth)[scored].mean()),
        mmwave_share=float(measured[later].mean()),
        recall={str(n): share(correct[scored & (truth == n)].tolist()) for n in CLASSES},
        fits=events["model_promoted"],
        windows_reopened=events["window_reopened"],
    )


def _after_first_window(clusters: list[str], window: int) -> BoolArray:
    seen: Counter[str] = Counter()
    later = np.zeros(len(clusters), dtype=bool)
    for row, cluster in enumerate(clusters):
        seen[cluster] += 1
        later[row] = seen[cluster] > window
    return later
