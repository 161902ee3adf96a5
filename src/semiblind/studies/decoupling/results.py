"""Runs the three experiments on one cluster."""

import numpy as np
from pydantic import BaseModel

from semiblind.models.decoupling.classes import CLASSES
from semiblind.studies.decoupling.algorithm_1 import Claim, Curve, Experiment, score, split_rows
from semiblind.studies.decoupling.algorithm_2 import ThresholdScore, fixed_thresholds
from semiblind.studies.decoupling.settings import StudySettings
from semiblind.studies.decoupling.stream import StreamScores, stream_scores
from semiblind.studies.decoupling.subject import Subject

_CLAIM_SHUFFLES_EACH = 25
"""For each shuffle of the curves."""


class Protocol(BaseModel):
    """Algorithm 1's split, and what simple rules score on the same test rows."""

    training_rows: int
    test_rows: int
    window_rows: int
    windows: int
    shuffles: int
    baseline_accuracy: float
    baseline_success_rate: float
    commonest_class_accuracy: float
    """Of always answering the class that most training rows have."""


class Results(BaseModel):
    """What `--json` prints."""

    cluster: str
    rows: int
    labelled_rows: int
    rows_in_other_clusters: int
    class_counts: dict[int, int]
    protocol: Protocol
    rbf: Curve
    linear: Curve
    claim: Claim
    thresholds: ThresholdScore
    stream: StreamScores

    @property
    def curves(self) -> dict[str, Curve]:
        return {"rbf": self.rbf, "linear": self.linear}


def run_experiments(subject: Subject, settings: StudySettings) -> Results:
    classes = subject.classes
    split = split_rows(len(classes))
    experiment = Experiment(subject.features, classes, split, settings.seed)
    thresholds, predicted = fixed_thresholds(subject, settings.learner())
    baseline = score((predicted == classes)[None, split.test_rows], split)
    commonest = np.bincount(classes[: split.sizes[-1]]).argmax()
    return Results(
        cluster=subject.cluster,
        rows=len(subject.recording),
        labelled_rows=len(classes),
        rows_in_other_clusters=subject.rows_elsewhere,
        class_counts={number: int((classes == number).sum()) for number in CLASSES},
        protocol=Protocol(
            training_rows=split.sizes[-1],
            test_rows=len(split.test_rows),
            window_rows=split.window_rows,
            windows=split.windows,
            shuffles=settings.shuffles,
            baseline_accuracy=baseline.accuracy,
            baseline_success_rate=baseline.success_rate,
            commonest_class_accuracy=(classes[split.test_rows] == commonest).mean(),
        ),
        rbf=experiment.curve("rbf", settings.shuffles),
        linear=experiment.curve("linear", settings.shuffles),
        claim=experiment.claim(_CLAIM_SHUFFLES_EACH * settings.shuffles),
        thresholds=thresholds,
        stream=stream_scores(subject.recording, settings),
    )
