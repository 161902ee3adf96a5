"""One cluster's learner: a training window, then blind decisions with audits and probes."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any
from zlib import crc32

import numpy as np

from semiblind.arrays import Arrays, FloatArray
from semiblind.contracts.decoupling import Decision, DecouplingFigures, Purpose, Report
from semiblind.models.decoupling.audits import Audit, DropAlarm
from semiblind.models.decoupling.budget import doubt
from semiblind.models.decoupling.classes import CLASSES, MMWAVE_DOWNLINK, MMWAVE_UPLINK, classify
from semiblind.models.decoupling.counters import COUNTERS, Counters
from semiblind.models.decoupling.decisions import (
    Aps,
    Guesses,
    best_aps,
    blind_decisions,
    decide_from_measurement,
)
from semiblind.models.decoupling.fitting import SAMPLE, fit_samples
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Svm
from semiblind.models.learner import Learner, Outcome
from semiblind.models.samples import SampleRing
from semiblind.models.statistics import share, wilson_interval

_MAX_PROBED_UES = 1000
_NAMED_APS = 32


class DecouplingLearner(Learner[Report, Decision]):
    """Follows no UE: a report's own `measured_for` says why it was measured."""

    def __init__(self, scope: str, settings: DecouplingSettings) -> None:
        super().__init__(scope)
        self._settings = settings
        self._paper = settings.profile == "paper"
        self._samples = self.rings["samples"] = SampleRing(SAMPLE, settings.max_samples)
        self._state = Counters()
        self._svm: Svm | None = None
        self._probed: set[str] = set()
        self._positions: dict[str, int] = {}
        self._rng = self._new_rng()

    def answer(
        self, questions: Sequence[Report], now: float, stale: bool = False
    ) -> Outcome[Decision]:
        """Decide every report, then learn from those that measured 28 GHz."""
        outcome = self._answer_lists([self._as_lists(report) for report in questions], now)
        names = list(self._positions)
        for decision in outcome.answers if names else ():
            for way in ("uplink", "downlink"):
                if isinstance(ap := decision[way]["ap"], int) and ap < len(names):
                    decision[way] = {"band": decision[way]["band"], "ap": names[ap]}
        return outcome

    def _as_lists(self, report: Any) -> Any:
        report = dict(report)
        for band in ("sub6", "mmwave"):
            if report.get(band) and isinstance(report[band]["rsrp_dbm"], dict):
                for name in report[band]["rsrp_dbm"]:
                    self._positions.setdefault(name, len(self._positions))
                names = [*self._positions, *[""] * _NAMED_APS][:_NAMED_APS]
                report[band] = {
                    key: [values.get(name) for name in names]
                    for key, values in report[band].items()
                    if values is not None
                }
        return report

    def _answer_lists(self, questions: Sequence[Report], now: float) -> Outcome[Decision]:
        outcome: Outcome[Decision] = Outcome()
        start = 0
        for aps, run in groupby([len(report["sub6"]["rsrp_dbm"]) for report in questions]):
            end = start + len(list(run))
            expected = self._state.shape.aps
            accepted = start + self._state.shape.vote(aps, end - start)
            if accepted > start and self._model_for(expected):
                reason = f"the report has {aps} APs but cluster {self.scope!r} has {expected}"
                outcome.refused |= dict.fromkeys(range(start, accepted), reason)
            elif accepted > start:
                outcome.answers += self._decide(questions[start:accepted], now, learn=False)
            if end > accepted:
                if expected and aps != expected:
                    self.reopen(f"the cluster went from {expected} to {aps} APs")
                outcome.answers += self._decide(questions[accepted:end], now, learn=True)
            start = end
        return outcome

    def teach(self, report: Report, true_class: int) -> None:
        """Learn the class of a report that was just answered, from a log that has no 28 GHz."""
        report = self._as_lists(report)
        if report["id"] not in self._samples:
            guesses, _ = self._guess(Levels.of_measurements([report["sub6"]]))
            self._count_measured([report])
            self._learn(report, _audit(guesses, 0, true_class))
            self._review(audited=report.get("measured_for") == "audit")

    def figures(self) -> DecouplingFigures:
        """Accuracy rests on audits alone: probes are the hard cases, and would understate it."""
        state, board = self._state, self._state.scoreboard
        correct = board.correct()
        by_svm = self._model_for(state.shape.aps) and not state.thresholds_answer
        return {
            "phase": state.phase,
            "model_version": self.version,
            "source": "svm" if by_svm else "thresholds",
            "samples": len(self._samples),
            "accuracy": share(correct),
            "accuracy_interval": wilson_interval(correct),
            "labels": len(correct),
            "baseline_accuracy": board.baseline_accuracy(),
            "recall": {str(number): board.recall(number) for number in CLASSES},
            "uplink_ap_los": board.ap_share("uplink_ap_los"),
            "uplink_ap_best": board.ap_share("uplink_ap_best"),
            "downlink_ap_best": board.ap_share("downlink_ap_best"),
            "success_rate": share(board.successes),
            "mmwave_share": (
                state.later_measured / state.later_reports if state.later_reports else None
            ),
            "class_counts": {str(n): c for n, c in zip(CLASSES, state.class_counts, strict=True)},
        }

    def counters(self) -> bytes:
        """Phase, counters, offsets and the latest audits."""
        self._state.version = self.version
        return COUNTERS.dump_json(self._state)

    def models(self) -> dict[str, Arrays]:
        """The SVM, once there is one."""
        return {} if self._svm is None else {"model": self._svm.arrays}

    def restore(self, counters: bytes, models: Mapping[str, Arrays]) -> None:
        """Continue from `counters()` and `models()`."""
        self._state = COUNTERS.validate_json(counters)
        self._svm = Svm(models["model"]) if "model" in models else None
        self.version = self._state.version
        self._rng = self._new_rng()

    def _decide(self, reports: Sequence[Report], now: float, learn: bool) -> list[Decision]:
        """Decisions for reports that all have the same number of APs."""
        state = self._state
        sub6 = Levels.of_measurements([report["sub6"] for report in reports])
        guesses, doubts = self._guess(sub6)
        advised = best_aps(sub6)
        decisions = blind_decisions(
            reports, guesses, advised, self._ask(reports, doubts), self.version, now
        )
        if state.later_reports is not None:
            state.later_reports += len(reports)
        state.window_reports += len(reports)

        classes = guesses.answered.copy()
        measured = {row: m for row, report in enumerate(reports) if (m := report.get("mmwave"))}
        if measured:
            rows = np.array(list(measured))
            mmwave = Levels.of_measurements(list(measured.values()))
            classes[rows] = classify(mmwave, self._settings)
            best, new, audited = best_aps(mmwave), [], False
            self._count_measured([reports[row] for row in measured])
            for index, (row, truth) in enumerate(
                zip(measured, classes[rows].tolist(), strict=True)
            ):
                report, aps = reports[row], (best.by_k[index], best.by_rsrp[index])
                decide_from_measurement(decisions[row], truth, advised.by_rsrp[row], *aps)
                if learn and report["id"] not in self._samples:
                    new.append(index)
                    audit = _audit(guesses, row, truth)
                    if report.get("measured_for") == "audit":
                        audited = True
                        audit = self._with_aps(audit, advised, row, mmwave, best, index)
                    self._learn(report, audit)
            if new:
                fresh = np.array(new)
                state.thresholds.learn(
                    sub6.rows(rows[fresh]), mmwave.rows(fresh), self._settings.max_samples
                )
                self._review(audited)
        counts = np.bincount(classes, minlength=5)[1:] + state.class_counts
        state.class_counts = tuple(counts.tolist())
        return decisions

    def _guess(self, sub6: Levels) -> tuple[Guesses, FloatArray]:
        """Classes from 2.6 GHz alone, and the doubt about each."""
        baseline = self._state.thresholds.predict(sub6, self._settings)
        svm = self._model_for(sub6.rsrp_dbm.shape[1])
        if svm is None:
            return Guesses(baseline, None, baseline, "thresholds"), np.ones(len(baseline))
        prediction = svm.predict(sub6)
        if self._state.thresholds_answer:
            guesses = Guesses(baseline, prediction.classes, baseline, "thresholds")
        else:
            guesses = Guesses(prediction.classes, prediction.classes, baseline, "svm")
        return guesses, doubt(prediction, baseline)

    def _ask(self, reports: Sequence[Report], doubts: FloatArray) -> Sequence[Purpose | None]:
        if self._state.phase == "training":
            return ["training"] * len(doubts)
        if self._paper:
            return [None] * len(doubts)
        if len(self._probed) > _MAX_PROBED_UES:
            self._probed.clear()
        return self._state.budget.choose(reports, doubts, self._probed, self._settings, self._rng)

    def _with_aps(
        self, audit: Audit, advised: Aps, row: int, mmwave: Levels, best: Aps, index: int
    ) -> Audit:
        if audit.truth in MMWAVE_UPLINK:
            ap = advised.by_k[row]
            los = ap >= 0 and bool(mmwave.k_db[index, ap] > self._settings.uplink_k_db)
            audit = audit._replace(
                uplink_ap_los=los if mmwave.has_k[index] else None,
                uplink_ap_best=ap == best.by_k[index],
            )
        if audit.truth in MMWAVE_DOWNLINK:
            audit = audit._replace(downlink_ap_best=advised.by_rsrp[row] == best.by_rsrp[index])
        return audit

    def _count_measured(self, reports: Sequence[Report]) -> None:
        state = self._state
        if state.later_reports is not None:
            state.later_measured += len(reports)
        if state.phase == "blind":
            state.budget.spend(sum(report.get("measured_for") == "training" for report in reports))

    def _learn(self, report: Report, audit: Audit) -> None:
        self._samples.add(report["id"], {"sub6": report["sub6"], "decoupling_class": audit.truth})
        self._state.window_classes.add(audit.truth)
        if report.get("measured_for") == "audit":
            self._state.scoreboard.add(audit, self._settings.accuracy_window)

    def _review(self, audited: bool) -> None:
        """Take the steps of the life cycle that new samples call for."""
        state, wanted = self._state, self._settings.training_samples
        if state.phase == "training":
            if self._samples.added - state.window_from >= wanted:
                self._go_blind(refit_at=self._samples.added)
                # A UE's first report cannot have been asked for, so the window ran over by these.
                state.budget.spend(max(state.window_reports - wanted, 0))
                self._emit("window_closed", classes=[*sorted(state.window_classes)])
        elif audited and not self._paper:
            if state.scoreboard.thresholds_clearly_better() != state.thresholds_answer:
                state.thresholds_answer = not state.thresholds_answer
                self._emit("source_changed", source=self.figures()["source"])
            if state.scoreboard.alarm.raised:
                self.reopen("audited accuracy fell beyond chance")

    def _go_blind(self, refit_at: int | None) -> None:
        state = self._state
        state.phase, state.refit_at = "blind", refit_at
        state.later_reports = state.later_reports or 0
        state.scoreboard.alarm = DropAlarm()

    def _due_fit(self) -> Callable[[], Arrays] | None:
        state, added = self._state, self._samples.added
        if state.refit_at is None or added < state.refit_at:
            return None
        # One class says nothing about boundaries. It only serves to replace an outdated model.
        if len(state.window_classes) < 2 and not self._model_for(state.shape.aps):
            return None
        payloads = self._samples.payloads(state.window_from)
        return partial(fit_samples, payloads, added, self._settings) if payloads else None

    def _adopt(self, model: Arrays) -> None:
        self._svm = Svm(model)
        self._probed.clear()
        self.version += 1
        self._state.refit_at = None if self._paper else int(model["fitted_through"]) + 1
        self._emit("model_promoted", support_vectors=len(model["support"]))

    def _reopen(self) -> None:
        state = self._state
        state.phase, state.refit_at = "training", None
        state.window_from, state.window_reports = self._samples.added, 0
        state.window_classes = set()
        state.thresholds.k.weight = state.thresholds.rsrp.weight = 0.0

    def _install(self, model: Arrays) -> None:
        svm, shape = Svm(model), self._state.shape
        if shape.aps not in (0, svm.aps):
            raise ValueError(
                f"the model is for {svm.aps} APs but cluster {self.scope!r} has {shape.aps}"
            )
        self._svm, shape.aps = svm, svm.aps
        self.version += 1
        # Hold it for a window's worth of samples, or the next probe would replace it.
        held_until = self._samples.added + self._settings.training_samples
        self._go_blind(refit_at=None if self._paper else held_until)

    def _model_for(self, aps: int) -> Svm | None:
        return self._svm if self._svm is not None and self._svm.aps == aps else None

    def _new_rng(self) -> np.random.Generator:
        answered = sum(self._state.class_counts)
        return np.random.default_rng([self._settings.seed, crc32(self.scope.encode()), answered])


def _audit(guesses: Guesses, row: int, truth: int) -> Audit:
    svm = 0 if guesses.svm is None else int(guesses.svm[row])
    return Audit(truth, int(guesses.answered[row]), svm, int(guesses.baseline[row]))
