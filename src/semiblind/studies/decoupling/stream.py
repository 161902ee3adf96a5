"""Our experiment: accuracy in stream order against the share of reports that measure 28 GHz."""

from math import ceil
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from semiblind.apps import DECOUPLING
from semiblind.evaluation.comparison import means
from semiblind.evaluation.decoupling import true_classes
from semiblind.evaluation.run import score
from semiblind.measurements.recordings import DecouplingRecording
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.studies.decoupling.settings import StudySettings
from semiblind.studies.decoupling.subject import take_rows
from semiblind.studies.progress import progress

Policy = Literal["paper", "audits", "probes"]
POLICIES: dict[Policy, str] = {
    "paper": "Paper's profile",
    "audits": "Random audits",
    "probes": "Audits and probes",
}
AUDIT_SHARES = (0.02, 0.05, 0.10, 0.20)
PROBE_BUDGETS = (0.04, 0.07, 0.10, 0.20)
RIVALS = {
    "last_class": "Last measured class",
    "commonest_class": "Commonest class",
    "thresholds": "Fixed thresholds",
}
MIN_SCORED_ROWS = 500
"""Then the smallest budget buys ten measurements."""
MAX_WINDOW_SHARE = 0.05
"""A UE obeys in its next report, so with many UEs the window runs on into the scored rows. Where
it takes more of them than this, it outweighs the budgets."""


class StreamPoint(BaseModel):
    """One way to measure: means over its runs, on the rows after the training window."""

    policy: Policy
    budget: float
    mmwave_share: float
    accuracy: float
    accuracy_lowest: float
    accuracy_highest: float
    baseline_accuracy: float
    rivals: dict[str, float]
    """Each simple rule on the same rows, measuring as large a share."""


class StreamScores(BaseModel):
    rows: int
    training_samples: int
    scored_rows: int
    """Those after the window that have a class."""
    scored_rows_needed: int
    points: list[StreamPoint]
    """Empty if the scored rows are too few."""


def stream_scores(recording: DecouplingRecording, study: StudySettings) -> StreamScores:
    """Plays one cluster's first rows through the learner that the Kafka app runs."""
    recording = take_rows(recording, np.arange(min(len(recording), study.rows)))
    window = min(study.learner().training_samples, len(recording) // 3)
    scored = np.count_nonzero(true_classes(recording, study.learner())[window:])

    def play(settings: DecouplingSettings) -> Any:
        return score(DECOUPLING, recording, lambda _: settings).model_dump()

    def point(policy: Policy, budget: float, runs: int, **changes: Any) -> StreamPoint:
        seeds = range(study.seed, study.seed + runs)
        results = [play(study.learner(training_samples=window, seed=n, **changes)) for n in seeds]
        mean = means(results) | {"mmwave_share": np.mean([r["mmwave_share"] for r in results])}
        return StreamPoint(
            policy=policy, budget=budget, baseline_accuracy=mean["rivals"]["thresholds"], **mean
        )

    needed, points = MIN_SCORED_ROWS, []
    if scored >= needed:
        # It draws nothing at random, so one run says it all, and it measures only the window.
        paper = point("paper", 0.0, 1, profile="paper")
        needed = max(needed, ceil(scored * paper.mmwave_share / MAX_WINDOW_SHARE))
    if scored >= needed:
        points.append(paper)
        for share in progress(AUDIT_SHARES, "Stream order, audits"):
            audits = {"probes": False, "audit_share": share, "mmwave_budget": share}
            points.append(point("audits", share, study.runs, **audits))
        for budget in progress(PROBE_BUDGETS, "Stream order, probes"):
            points.append(point("probes", budget, study.runs, mmwave_budget=budget))
    return StreamScores(
        rows=len(recording),
        training_samples=window,
        scored_rows=scored,
        scored_rows_needed=needed,
        points=points,
    )
