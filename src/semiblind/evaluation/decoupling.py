"""Scores decisions on what they said from 2.6 GHz alone, and on what followed from them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from math import isfinite
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.decoupling import Decision
from semiblind.errors import UserError
from semiblind.evaluation import band_outcomes
from semiblind.evaluation.intervals import Lead
from semiblind.evaluation.result import Evaluation, Scorer
from semiblind.evaluation.showing import Blocks, line_style, shown
from semiblind.measurements.recordings import DecouplingRecording, RecordedLevels, highest
from semiblind.models.audits import ANSWER, PARTS
from semiblind.models.decoupling.audits import Detail, detailed_figures, wrong_moves
from semiblind.models.decoupling.classes import (
    LINKS_OF_CLASS,
    MMWAVE_DOWNLINK,
    MMWAVE_UPLINK,
    classify,
)
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.rivals import ClassRivals
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.statistics import Rate, ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOSTLY = 0.9
_COLUMN_OF = {
    "periodic": "periodic_class",
    "last_class": "last_class",
    "commonest_class": "commonest_class",
    "thresholds": "baseline_class",
}
"""Of `predictions`, for each rival."""
_OUTCOMES = {
    "gaps_per_100": ("Measurement gaps", ".1f"),
    "wrong_band_per_100": ("Held on the wrong band", ".1f"),
    "wrongly_on_mmwave_per_100": ("  on 28 GHz while it was too weak", ".1f"),
    "wrongly_off_mmwave_per_100": ("  on 2.6 GHz while 28 GHz was good", ".1f"),
    "switches_per_100": ("Changes of band", ".1f"),
    "ping_pongs_per_100": ("  ping-pongs, within 5 reports of the last", ".1f"),
    "trouble_per_100": ("Trouble: wrong band + half the ping-pongs", ".1f"),
}


class DecouplingEvaluation(Evaluation):
    """`accuracy` is the share of scored rows whose blind class was right."""

    baseline_accuracy: float
    """That of fixed thresholds."""
    mmwave_share: float
    """Rows after the window that measured 28 GHz. `measured_share` has only those with a gap."""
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

    def _outcome_blocks(self, lead: Lead) -> Blocks:
        return [
            "A gNB acts on the decisions. In 100 reports, as the mean of uplink and downlink:",
            self._outcome_table(_OUTCOMES),
            f"In trouble, {lead.sentence('per 100')}",
            f"periodic is tuned on this file, with no more gaps: {_in_words(self.periodic_rule)}.",
            "The first quarter of the rows is left out, and so are errors of up to 1 dB.",
        ]

    def _score_blocks(self) -> Blocks:
        scores = {"semiblind": self.accuracy, **self.rivals}
        recall = ", ".join(f"{name}: {shown(value, '.3f')}" for name, value in self.recall.items())
        return [
            f"Accuracy from 2.6 GHz alone, on {self.scored_rows:,} of {self.rows:,} rows:",
            pd.DataFrame({"accuracy": {name: f"{score:.3f}" for name, score in scores.items()}}),
            self.lead.sentence("points", 100),
            *self._parts_sentence(),
            f"After the window, {self.mmwave_share:.1%} of reports measured 28 GHz, and "
            f"{1 - self.mmwave_share:.1%} skipped it.",
            f"Recall by class: {recall}.",
            f"Changes of class in 100 reports: {shown(self.switches_per_100, '.1f')}, and "
            f"{shown(self.true_switches_per_100, '.1f')} in truth.",
            f"Links wrongly put on 28 GHz: {shown(self.wrong_switch_rate, '.1%')}.",
        ]

    def _draw(self, ax: "Axes") -> None:
        rows = self._scorer.table().query("scored")
        span = max(len(rows) // 10, 1)
        for name, column in {"semiblind": "predicted_class", **_COLUMN_OF}.items():
            right = rows[column].eq(rows["true_class"]).astype(float)
            ax.plot(right.rolling(span).mean(), **line_style(name))
        ax.set(xlabel="Row", ylabel=f"Accuracy over the last {span:,} scored rows")


class _Row(NamedTuple):
    number: int
    cluster: str
    ue: str
    after_window: bool
    measured: bool
    gap: bool
    true_class: int
    """0 if unknown, like the classes of the two parts."""
    predicted_class: int
    baseline_class: int
    decoupling_class: int
    confidence: float | None
    expected_rsrp_dbm: float | None
    source: str
    measure_next: str | None
    last_class: int
    commonest_class: int
    model_class: int
    memory_class: int


class DecouplingScorer(Scorer[_Row]):
    """A row counts once its cluster has had a window's worth of rows, or has a loaded model."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._seen: Counter[str] = Counter()
        self._recording: DecouplingRecording | None = None
        self._truth: dict[object, list[int]] = {}
        """Each row's class in that recording, by the limits."""
        self._rivals: dict[str, ClassRivals] = defaultdict(ClassRivals)
        self._last_class: dict[tuple[str, str], int] = {}

    def add(self, answers: Sequence[Decision]) -> None:
        """Score decisions that the player has not obeyed yet."""
        for decision in answers:
            number, recording, row, report = self._player.waiting[decision["id"]]
            cluster, purpose = report["cluster"], report.get("measured_for")
            settings, rivals = self._settings_for(cluster), self._rivals[cluster]
            ue, truth = (cluster, report["ue"]), self._truth_of(recording, settings)
            self._seen[cluster] += 1
            guesses = rivals.guesses(self._last_class.get(ue, 0), decision["baseline_class"])
            is_free, parts = report.get("on_mmwave", False), self.said.pop(decision["id"], {})
            if (purpose or is_free) and truth[row]:
                self._last_class[ue] = truth[row]
                rivals.learn(truth[row], purpose, settings.audit_share)
            window = 0 if self._player.play.load_model else settings.training_samples
            self.rows.append(
                _Row(
                    number,
                    *ue,
                    self._seen[cluster] > window,
                    bool(purpose or is_free),
                    bool(purpose and not is_free),
                    truth[row],
                    decision["predicted_class"] or decision["baseline_class"],
                    decision["baseline_class"],
                    decision["decoupling_class"],
                    decision.get("confidence"),
                    decision.get("expected_rsrp_dbm"),
                    decision["source"],
                    decision["measure_next"],
                    guesses["last_class"],
                    guesses["commonest_class"],
                    parts.get(PARTS["model"], 0),
                    parts.get(PARTS["memory"], 0),
                )
            )

    def table(self) -> pd.DataFrame:
        """With each rival's and each part's class. One that is not known is missing."""
        rows = self._table()[0]
        classes = ["true_class", "model_class", "memory_class"]
        rows[classes] = rows[classes].astype("Int64").where(rows[classes] > 0)
        return rows.astype({"confidence": float, "expected_rsrp_dbm": float})

    def _table(self) -> tuple[pd.DataFrame, dict[str, Any]]:
        rows = pd.DataFrame(self.rows, columns=_Row._fields).set_index("number").sort_index()
        rows.insert(2, "scored", rows["after_window"] & (rows["true_class"] > 0))
        share = rows["measured"][rows["after_window"]].mean()
        rule, rows["periodic_class"] = band_outcomes.periodic_classes(rows, share)
        return rows, rule

    def _truth_of(self, recording: DecouplingRecording, settings: DecouplingSettings) -> list[int]:
        if recording is not self._recording:
            self._recording, self._truth = recording, {}
        if (limits := settings.limits) not in self._truth:
            self._truth[limits] = true_classes(recording, settings).tolist()
        return self._truth[limits]

    def _evaluation(self, events: Counter[str]) -> DecouplingEvaluation:
        self._check_rows()
        everything, rule = self._table()
        rows, later = everything.query("scored"), everything.query("after_window")
        columns = {ANSWER: "predicted_class", **_COLUMN_OF}
        columns |= {name: f"{part}_class" for part, name in PARTS.items()}
        truth, said = rows["true_class"], rows[[*columns.values()]].set_axis([*columns], axis=1)
        scores = self._scores(said.eq(truth, axis=0).astype(float).where(said > 0), everything)
        details = detailed_figures(map(Detail, truth.tolist(), rows["predicted_class"].tolist()))
        figures = {name: details[name] for name in ("recall", "confusion", "wrong_switch_rate")}
        figures |= self._outcomes(everything) if self._player.play.act else {"periodic_rule": rule}
        return DecouplingEvaluation(
            **scores,
            measured_share=float(later["gap"].mean()),
            notes=_doubts(truth),
            baseline_accuracy=scores["rivals"]["thresholds"],
            mmwave_share=float(later["measured"].mean()),
            switches_per_100=_switches_per_100(rows, "decoupling_class"),
            true_switches_per_100=_switches_per_100(rows, "true_class"),
            fits=None if self.learners is None else events["model_promoted"],
            windows_reopened=None if self.learners is None else events["window_reopened"],
            **figures,
        )

    def _check_rows(self) -> None:
        window = self._settings_for(next(iter(self._seen), "")).training_samples
        if not any(row.after_window and row.true_class for row in self.rows):
            raise UserError(
                f"nothing to score in {len(self.rows):,} reports: a cluster needs some with a "
                f"class or 28 GHz values after its first {window} (--training-samples)"
            )
        if all(row.measure_next == "training" for row in self.rows):
            measured = sum(row.measured and row.true_class > 0 for row in self.rows)
            raise UserError(
                f"no cluster filled its training window: {measured:,} of {len(self.rows):,} rows "
                f"measured 28 GHz, and it takes {window}. A UE can be asked only for its next "
                f"report, and there are {len({row.ue for row in self.rows}):,} UEs. Let UEs keep "
                "their names for longer, lower --training-samples, or give --load-model"
            )

    def _outcomes(self, rows: pd.DataFrame) -> dict[str, Any]:
        """The figures that only a gNB that acts has."""
        assert self._recording is not None
        assert self._recording.mmwave is not None
        by_ue = rows.groupby(["cluster", "ue"])
        if by_ue.ngroups == len(rows):
            raise UserError("--act judges a band by the UE's next report, and no UE has one")
        past_db = np.empty((len(rows), 2))
        for cluster, own in rows.groupby("cluster").indices.items():
            past_db[own] = _past_limits_db(
                self._recording.mmwave, self._settings_for(str(cluster))
            )[own]
        sub6_dbm = np.fmax(highest(self._recording.sub6.rsrp_dbm), -np.inf)
        drive = band_outcomes.Drive(by_ue.ngroup().to_numpy(copy=True), past_db, sub6_dbm)
        on = np.column_stack(
            [rows["decoupling_class"].isin(c) for c in (MMWAVE_UPLINK, MMWAVE_DOWNLINK)]
        )
        ours = band_outcomes.outcome_of(drive, on, rows["gap"].to_numpy())
        rule, periodic = band_outcomes.best_periodic(drive, ours.figures["gaps_per_100"])
        gains = pd.Series(periodic.trouble - ours.trouble, rows.index[-len(ours.trouble) :])
        was_blind = by_ue["source"].shift() != "measured"
        moves, before = Rate(), by_ue["decoupling_class"].shift().where(was_blind)
        for pair in zip(before[rows["scored"]], rows["true_class"][rows["scored"]], strict=True):
            if pair[0] > 0:
                moves.add(*wrong_moves(*(LINKS_OF_CLASS[each] for each in pair)))
        return {
            "outcomes": {
                "semiblind": ours.figures,
                "periodic": periodic.figures,
                "measure_all": band_outcomes.measuring_all(drive).figures,
            },
            "outcome_lead": self._lead("periodic", gains, rows),
            "periodic_rule": {n: v if isfinite(v) else None for n, v in rule._asdict().items()}
            | ({"every": None} if rule.gate_dbm == np.inf else {}),
            "wrong_switch_rate": moves.share(),
        }


def true_classes(recording: DecouplingRecording, settings: DecouplingSettings) -> IntArray:
    """Each row's class: from its 28 GHz values, else from the class column, else 0."""
    given = np.zeros(len(recording), dtype=int) if recording.classes is None else recording.classes
    if (mmwave := recording.mmwave) is None:
        return given
    return np.where(mmwave.is_measured(), classify(_highest_levels(mmwave), settings), given)


def _highest_levels(band: RecordedLevels) -> Levels:
    k_db = None if band.k_db is None else highest(band.k_db)[:, None]
    return Levels.of_table(highest(band.rsrp_dbm)[:, None], k_db)


def _past_limits_db(mmwave: RecordedLevels, settings: DecouplingSettings) -> FloatArray:
    """As `Drive.past_db`. A band that was measured and not heard is infinitely far below."""
    band, limits = _highest_levels(mmwave), settings.limits
    k_db, rsrp_dbm = np.fmax(band.k_db, -np.inf), np.fmax(band.rsrp_dbm, -np.inf)
    uplink = np.where(band.has_k[:, None], k_db - limits[0], rsrp_dbm - limits[1])
    past_db = np.hstack([uplink, rsrp_dbm - limits[2]])
    return np.where(mmwave.is_measured()[:, None], past_db, np.nan)


def _switches_per_100(rows: pd.DataFrame, column: str) -> float | None:
    steps = rows.groupby(["cluster", "ue"])[column].diff().dropna()
    return ratio(100 * (steps != 0).sum(), len(steps))


def _in_words(rule: dict[str, Any]) -> str:
    if rule["every"] is None:
        return "it never looks at 28 GHz"
    every = rule["every"]
    words = "it looks in every report" if every == 1 else f"it looks every {every:g} reports"
    if rule["gate_dbm"] is not None:
        words += f" while 2.6 GHz is at least {rule['gate_dbm']:.0f} dBm"
    if rule["blind_dbm"] is not None:
        words += f", moves with no gap from {rule['blind_dbm']:.0f} dBm up"
    return f"{words}, and has a margin of {rule['margin_db']:g} dB"


def _doubts(truth: "pd.Series[int]") -> list[str]:
    usual, share = next(iter(truth.value_counts(normalize=True).items()))
    if share < _MOSTLY:
        return []
    worth = "nothing" if share == 1 else "little"
    return [f"Always answering class {usual} scores {share:.3f}, so the score means {worth}."]
