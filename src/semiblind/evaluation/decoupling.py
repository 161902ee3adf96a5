"""Scores decisions on what they said from 2.6 GHz alone."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from semiblind.arrays import IntArray
from semiblind.contracts.decoupling import Decision
from semiblind.errors import UserError
from semiblind.evaluation.class_rivals import rival_classes
from semiblind.evaluation.result import Evaluation, Scorer, line_style, mean
from semiblind.measurements.recordings import DecouplingRecording, highest
from semiblind.models.decoupling.classes import CLASSES, MMWAVE_DOWNLINK, MMWAVE_UPLINK, classify
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.settings import DecouplingSettings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOSTLY = 0.9


class DecouplingEvaluation(Evaluation):
    """`accuracy` is the share of scored rows whose blind class was right."""

    baseline_accuracy: float
    """That of fixed thresholds."""
    mmwave_share: float
    """Rows after the window that measured 28 GHz."""
    recall: dict[str, float | None]
    """By true class."""
    confusion: dict[str, dict[str, int]]
    """Scored rows by true class, and then by predicted class."""
    switches_per_100: float | None
    """Changes of `decoupling_class` between a UE's scored rows."""
    true_switches_per_100: float | None
    wrong_switch_rate: float | None
    """Links put on 28 GHz blindly that should not have been."""
    fits: int | None
    """Models that took effect. None through Kafka, like `windows_reopened`."""
    windows_reopened: int | None

    def _summary(self) -> tuple[str, pd.DataFrame, list[str]]:
        def shown(value: float | None, form: str) -> str:
            return "-" if value is None else format(value, form)

        scores = {"semiblind": self.accuracy, **self.rivals}
        recall = ", ".join(f"{name}: {shown(value, '.3f')}" for name, value in self.recall.items())
        return (
            f"Accuracy from 2.6 GHz alone, on {self.scored_rows:,} of {self.rows:,} rows:",
            pd.DataFrame({"accuracy": {name: f"{score:.3f}" for name, score in scores.items()}}),
            [
                f"After the window, {self.mmwave_share:.1%} of reports measured 28 GHz, and "
                f"{1 - self.mmwave_share:.1%} skipped it.",
                f"Recall by class: {recall}.",
                f"Changes of class in 100 reports: {shown(self.switches_per_100, '.1f')}, and "
                f"{shown(self.true_switches_per_100, '.1f')} in truth.",
                f"Links wrongly put on 28 GHz: {shown(self.wrong_switch_rate, '.1%')}.",
            ],
        )

    def _draw(self, ax: "Axes") -> None:
        rows = self._scorer.table().query("scored")
        span = max(len(rows) // 10, 1)
        columns = {"semiblind": "predicted_class", "thresholds": "baseline_class"}
        for name in ("semiblind", *self.rivals):
            right = rows[columns.get(name, name)].eq(rows["true_class"]).astype(float)
            ax.plot(right.rolling(span).mean(), **line_style(name))
        ax.set(xlabel="Row", ylabel=f"Accuracy over the last {span:,} scored rows")


class _Row(NamedTuple):
    number: int
    cluster: str
    ue: str
    after_window: bool
    measured: bool
    true_class: int
    """0 if unknown."""
    predicted_class: int
    baseline_class: int
    decoupling_class: int
    confidence: float | None
    expected_rsrp_dbm: float | None
    source: str
    measure_next: str | None


class DecouplingScorer(Scorer[_Row]):
    """A row counts once its cluster has had a window's worth of rows."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._seen: Counter[str] = Counter()
        self._recording: DecouplingRecording | None = None
        self._truth: dict[DecouplingSettings, list[int]] = {}
        self._truth_by_cluster: dict[str, tuple[list[int], int]] = {}

    def add(self, answers: Sequence[Decision]) -> None:
        """Score decisions that the player has not obeyed yet."""
        for decision in answers:
            number, recording, row, report = self._player.waiting[decision["id"]]
            truth, window = self._truth_of(recording, cluster := report["cluster"])
            self._seen[cluster] += 1
            self.rows.append(
                _Row(
                    number,
                    cluster,
                    report["ue"],
                    self._seen[cluster] > window,
                    "measured_for" in report,
                    truth[row],
                    decision["predicted_class"] or decision["baseline_class"],
                    decision["baseline_class"],
                    decision["decoupling_class"],
                    decision.get("confidence"),
                    decision.get("expected_rsrp_dbm"),
                    decision["source"],
                    decision["measure_next"],
                )
            )

    def table(self) -> pd.DataFrame:
        """With each rival's class. `true_class` is missing where the recording has none."""
        rows = pd.DataFrame(self.rows, columns=_Row._fields).set_index("number").sort_index()
        share = mean(rows["measured"][rows["after_window"]]) or 0.0
        rows = rows.assign(**rival_classes(rows, share))
        known = rows["true_class"] > 0
        rows.insert(2, "scored", rows["after_window"] & known)
        rows["true_class"] = rows["true_class"].astype("Int64").where(known)
        return rows.astype({"confidence": float, "expected_rsrp_dbm": float})

    def _truth_of(self, recording: DecouplingRecording, cluster: str) -> tuple[list[int], int]:
        """Every row's class under this cluster's limits, and the length of its window."""
        if recording is not self._recording:
            self._recording, self._truth, self._truth_by_cluster = recording, {}, {}
        if cluster not in self._truth_by_cluster:
            settings = self._settings_for(cluster)
            if settings not in self._truth:
                self._truth[settings] = true_classes(recording, settings).tolist()
            self._truth_by_cluster[cluster] = self._truth[settings], settings.training_samples
        return self._truth_by_cluster[cluster]

    def _evaluation(self, events: Counter[str]) -> DecouplingEvaluation:
        if not any(row.after_window and row.true_class for row in self.rows):
            window = self._settings_for(next(iter(self._seen), "")).training_samples
            raise UserError(
                f"nothing to score in {len(self.rows):,} rows: a cluster needs rows with a class "
                f"or 28 GHz values after its first {window} (--training-samples)"
            )
        everything = self.table()
        rows = everything.query("scored").astype({"true_class": int})
        truth, predicted = rows["true_class"], rows["predicted_class"]
        right = predicted == truth
        columns = {name: name for name in ("last_class", "commonest_class")}
        columns["thresholds"] = "baseline_class"
        rivals = {name: float((rows[column] == truth).mean()) for name, column in columns.items()}
        share = float(everything["measured"][everything["after_window"]].mean())
        pairs = Counter(zip(truth.tolist(), predicted.tolist(), strict=True))
        wrong = [~truth[predicted.isin(on)].isin(on) for on in (MMWAVE_UPLINK, MMWAVE_DOWNLINK)]
        return DecouplingEvaluation(
            rows=len(everything),
            scored_rows=len(rows),
            accuracy=float(right.mean()),
            measured_share=share,
            rivals=rivals,
            notes=_doubts(truth),
            baseline_accuracy=rivals["thresholds"],
            mmwave_share=share,
            recall={str(n): mean(right[truth == n]) for n in CLASSES},
            confusion={str(n): {str(said): pairs[n, said] for said in CLASSES} for n in CLASSES},
            switches_per_100=_switches_per_100(rows, "decoupling_class"),
            true_switches_per_100=_switches_per_100(rows, "true_class"),
            wrong_switch_rate=mean(np.concatenate(wrong)),
            fits=None if self.learners is None else events["model_promoted"],
            windows_reopened=None if self.learners is None else events["window_reopened"],
        )


def true_classes(recording: DecouplingRecording, settings: DecouplingSettings) -> IntArray:
    """Each row's class: from its 28 GHz values, else from the class column, else 0."""
    given = np.zeros(len(recording), dtype=int) if recording.classes is None else recording.classes
    if (mmwave := recording.mmwave) is None:
        return given
    k_db = None if mmwave.k_db is None else highest(mmwave.k_db)[:, None]
    derived = classify(Levels.of_table(highest(mmwave.rsrp_dbm)[:, None], k_db), settings)
    return np.where(mmwave.is_measured(), derived, given)


def _switches_per_100(rows: pd.DataFrame, column: str) -> float | None:
    steps = rows.groupby(["cluster", "ue"])[column].diff().dropna()
    return mean(100 * (steps != 0))


def _doubts(truth: "pd.Series[int]") -> list[str]:
    usual, share = next(iter(truth.value_counts(normalize=True).items()))
    if share < _MOSTLY:
        return []
    worth = "nothing" if share == 1 else "little"
    return [f"Always answering class {usual} scores {share:.3f}, so the score means {worth}."]
