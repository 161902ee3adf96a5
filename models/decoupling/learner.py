"""One cluster's learner: a training window, then blind decisions with audits and probes."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.decoupling import Decision, DecouplingFigures, Report
from semiblind.models.audits import ANSWER
from semiblind.models.decoupling import budget
from semiblind.models.decoupling.audits import Detail, detail_of, detailed_figures, ratio
from semiblind.models.decoupling.classes import CLASSES
from semiblind.models.decoupling.decisions import (
    Partners,
    Verdicts,
    decide,
    decide_from_measurement,
)
from semiblind.models.decoupling.features import NO_COLUMNS, Batch
from semiblind.models.decoupling.life_cycle import LifeCycle
from semiblind.models.decoupling.samples import SAMPLE, Label, Sample, label_of
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import warm_up_kernel
from semiblind.models.decoupling.tracking import DOUBT
from semiblind.models.learner import Outcome

_BATCH_REPORTS = 1000
_RECALLED_SAMPLES = 200
_LENGTH_CHANGES = 10
_NO_MODEL = np.zeros((0, 4))


class DecouplingLearner(LifeCycle):
    """Joins the cluster's model with a memory of each UE."""

    def __init__(self, scope: str, settings: DecouplingSettings, estimator: Any = None) -> None:
        """Any scikit-learn `estimator` stands in for the support vector model, in this process."""
        super().__init__(scope, settings, estimator)
        self._partners = Partners()

    def answer(
        self, questions: Sequence[Report], now: float, stale: bool = False
    ) -> Outcome[Decision]:
        """Decide and learn, with the same result as if the reports came one at a time."""
        self._memory.table.forget_silent(now)
        self._board.now = now = float(now)
        decisions: list[Decision] = []
        for start in range(0, len(questions), _BATCH_REPORTS):
            decisions += self._decide(questions[start : start + _BATCH_REPORTS], now, stale)
        return Outcome(decisions, {})

    def teach(self, report: Report, true_class: int) -> None:
        """Learn the class of a UE's latest report, from a recording that has no 28 GHz values."""
        ticket = self._memory.table.get(report["ue"])
        if ticket is None or self._has(report["id"]):
            return
        sample = _sample(report) | {"decoupling_class": true_class}
        label, audited = label_of(sample, self._limits), report.get("measured_for") == "audit"
        guesses = self._memory.guesses(ticket, self._own_source()) if audited else {}
        self._memory.observe(ticket, label, report["sub6"].get("k_db") is not None, audited)
        brought = budget.AUDITED if audited else budget.MEASURED
        missed, in_time = self._memory.settle(ticket, brought, self._board.now)
        self._count_missed(missed)
        self._count_measured(report)
        if audited and in_time:
            self._audit(report, guesses, label, None)
        self._keep(report["id"], sample, label, asked=True)

    def figures(self) -> DecouplingFigures:
        """Accuracy rests on audits alone: probes are the hard cases, and would understate it."""
        state, board, cluster = self._state, self._board, self._memory.cluster
        reason = "the paper's profile asks for no audits" if self._paper else None
        samples = len(self._samples) + len(self._free)
        common = board.figures(
            state.phase, self.version, samples, ["thresholds"], None if board.audits else reason
        )
        successes = [] if common["withheld"] else state.successes.latest
        figures = {
            **common,
            **detailed_figures(() if common["withheld"] else board.audits),
            "success_rate": ratio(sum(successes), len(successes)),
            "mmwave_share": ratio(state.later_measured, state.later_reports or 0),
            "class_counts": dict(
                zip(map(str, CLASSES), cluster["class_counts"].tolist(), strict=True)
            ),
            "switches_per_100": ratio(100 * float(cluster["switches"]), float(cluster["pairs"])),
        }
        return cast("DecouplingFigures", figures)

    def recall(self) -> None:
        """The audits, and the UEs of the latest samples that have not reported since."""
        self._board.recall()
        samples = [
            sample
            for ring in (self._samples, self._free)
            for sample in map(SAMPLE.validate_json, ring.packed(ring.added - _RECALLED_SAMPLES))
            if "ue" in sample
        ]
        samples.sort(key=lambda sample: sample["time"])
        table = self._memory.table
        away = [each for each in samples[-_RECALLED_SAMPLES:] if table.get(each["ue"]) is None]
        labels = [label_of(sample, self._limits) for sample in away]
        self._memory.replay(away, labels, *self._read(away))
        for sample, label in zip(away, labels, strict=True):
            if "mmwave" in sample:
                self._partners.learn(sample["sub6"], sample["mmwave"], label.downlink_ap)

    def _read(self, reports: Sequence[Report] | Sequence[Sample]) -> tuple[Batch, FloatArray]:
        """The 2.6 GHz values, and what the model says of them."""
        model, sub6 = self._model, [report["sub6"] for report in reports]
        if model is None or not sub6:
            return Batch(sub6, NO_COLUMNS), _NO_MODEL
        batch = Batch(sub6, model.columns)
        return batch, model.predict(batch)

    def _decide(self, reports: Sequence[Report], now: float, stale: bool) -> list[Decision]:
        """The compiled loops run up to each report that was measured, which may change anything."""
        memory, model = self._memory, self._model
        batch, modelled = self._read(reports)
        self._note_lengths(batch.lengths)
        visits, verdicts = memory.visits(reports), Verdicts.empty(len(reports))
        measured: list[tuple[int, Label]] = []
        start = 0
        for row, report in enumerate(reports):
            if not (report.get("mmwave") or report.get("measured_for")):
                continue
            brought, label, purpose = budget.PROMISED, None, report.get("measured_for")
            if mmwave := report.get("mmwave"):
                sample = _sample(report)
                sample["mmwave"] = mmwave
                measured.append((row, label := label_of(sample, self._limits)))
            true_class, ticket = 0 if label is None else label.true_class, int(visits[row])
            memory.follow(visits, batch, modelled, start, row + 1, true_class, verdicts)
            if label is not None and not self._has(report["id"]):
                audited, has_k = purpose == "audit", report["sub6"].get("k_db") is not None
                brought = budget.AUDITED if audited else budget.MEASURED
                guesses = memory.guesses(ticket, self._own_source()) if audited else {}
                verdicts.beliefs[row, DOUBT] = memory.observe(ticket, label, has_k, audited)
            in_time = self._ask(visits, start, row + 1, brought, stale, verdicts)
            start = row + 1
            if label is None or brought == budget.PROMISED:
                continue
            self._count_measured(report)
            if brought == budget.AUDITED and in_time:
                self._audit(report, guesses, label, (batch, row))
            self._learn_offsets(sample, label)
            self._keep(report["id"], sample, label, asked=purpose is not None)
            if self._model is not model:
                model, (batch, modelled) = self._model, self._read(reports)
        if start < len(reports):
            memory.follow(visits, batch, modelled, start, len(reports), 0, verdicts)
            self._ask(visits, start, len(reports), budget.NOTHING, stale, verdicts)
        decisions = decide(reports, batch, verdicts, self._partners, now, stale)
        for row, label in measured:
            decide_from_measurement(decisions[row], reports[row]["sub6"], label)
        return decisions

    def _ask(
        self,
        visits: FloatArray,
        start: int,
        stop: int,
        brought: int,
        stale: bool,
        verdicts: Verdicts,
    ) -> bool:
        """Choose and count the asks. False if the last row brought an audit too late."""
        state, board = self._state, self._board
        if stale or (self._paper and state.phase == "blind"):
            asking = budget.NOTHING
        else:
            asking = budget.TRAINING if state.phase == "training" else budget.AUDIT
        asked, audits, missed, in_time = self._memory.ask(
            visits, start, stop, brought, asking, board.now, verdicts
        )
        state.window_reports += stop - start
        if state.later_reports is not None:
            state.later_reports += stop - start
            board.answered(board.now, stop - start, asked)
        for _ in range(audits):
            board.ask()
        if missed:
            self._count_missed(missed)
        return in_time

    def _count_missed(self, audits: int) -> None:
        """Fewer than none: one that was given up has come after all."""
        tally = self._board.tally
        tally.missed = max(tally.missed + min(audits, 0), 0)
        for _ in range(audits):
            self._board.miss("was skipped by its UE, or came too late")

    def _count_measured(self, report: Report) -> None:
        state = self._state
        if state.later_reports is not None:
            state.later_measured = min(state.later_measured + 1, state.later_reports)
        if state.phase == "blind" and report.get("measured_for") == "training":
            self._owe(1)

    def _audit(
        self, report: Report, guesses: dict[str, int], label: Label, place: tuple[Batch, int] | None
    ) -> None:
        """Score the blind answer, and every contender's."""
        state, truth, answered = self._state, label.true_class, guesses[ANSWER]
        detail = Detail(truth, answered)
        if place is not None and (mmwave := report.get("mmwave")):
            batch, row = place
            uplink, downlink = (self._partners.advice(batch, ap) for ap in batch.best[row].tolist())
            detail = detail_of(label, answered, mmwave, (uplink, downlink), self._limits[0])
        hits = {name: guess == truth for name, guess in guesses.items()}
        self._board.add(report["id"], hits, detail)
        state.successes.add(answered == truth)
        state.alarm.add(answered == truth)
        if state.phase == "blind" and not self._paper:
            self._choose_source(changed=False)
            if state.alarm.raised:
                self.reopen("audited accuracy fell beyond chance")

    def _learn_offsets(self, sample: Sample, label: Label) -> None:
        thresholds, sub6, mmwave = self._state.thresholds, sample["sub6"], sample["mmwave"]
        thresholds.learn_report(sub6, mmwave, self.settings.max_samples)
        self._memory.cluster["thresholds"] = thresholds.k.db, thresholds.rsrp.db
        self._partners.learn(sub6, mmwave, label.downlink_ap)

    def _note_lengths(self, lengths: Sequence[int]) -> None:
        state = self._state
        for length in lengths:
            if length != state.list_length and state.length_changes <= _LENGTH_CHANGES:
                state.list_length, state.length_changes = length, state.length_changes + 1
                if state.length_changes > _LENGTH_CHANGES:
                    self._emit(
                        "lists_vary",
                        reason="the lists keep changing their length, so a position may not mean "
                        'the same AP. Send APs by name: "rsrp_dbm": {"pci-12": -84, "pci-40": -97}',
                    )

    def _has(self, report_id: str) -> bool:
        return report_id in self._samples or report_id in self._free


def _sample(report: Report) -> Sample:
    return {"ue": report["ue"], "time": report["time"], "sub6": report["sub6"]}


def warm_up() -> None:
    """Compile the loops, or load them from the cache, so that no report has to wait for that."""
    learner, band = DecouplingLearner("", DecouplingSettings()), {"rsrp_dbm": [-100.0]}
    report: Any = {"id": "", "time": 0.0, "cluster": "", "ue": "", "sub6": band, "mmwave": band}
    learner.answer([report], 0.0)
    warm_up_kernel()
