"""One cluster's learner: its life cycle, its figures and its state."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, cast

from pydantic import JsonValue

from semiblind.arrays import Arrays
from semiblind.contracts.decoupling import Decision, DecouplingFigures, Report
from semiblind.models.audits import Ledger, Tally
from semiblind.models.budget import Budget
from semiblind.models.decoupling import fitting, upgrade
from semiblind.models.decoupling.audits import AUDIT, DropAlarm, Successes, detailed_figures
from semiblind.models.decoupling.classes import CLASSES
from semiblind.models.decoupling.counters import COUNTERS, Counters
from semiblind.models.decoupling.deciding import Cluster, Decider
from semiblind.models.decoupling.features import NO_COLUMNS, Batch
from semiblind.models.decoupling.kernel import warm_up_kernel
from semiblind.models.decoupling.rivals import RIVALS
from semiblind.models.decoupling.samples import SAMPLE, Limits, by_ap
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Estimate, Model
from semiblind.models.decoupling.tuning import TUNING, Tuning
from semiblind.models.fitting import Recipe
from semiblind.models.learner import Outcome, Saved
from semiblind.models.life_cycle import LifeCycle
from semiblind.models.samples import SampleRing
from semiblind.models.statistics import ratio

_LIMITS = ("uplink_k_db", "uplink_rsrp_dbm", "downlink_rsrp_dbm")
_BATCH_REPORTS = 1000
_RECALLED_SAMPLES = 200
_LENGTH_CHANGES = 10


class DecouplingLearner(LifeCycle[Report, Decision, Counters, Model]):
    """A training window, then blind decisions with audits and probes."""

    schema = COUNTERS

    def __init__(
        self,
        scope: str,
        settings: DecouplingSettings,
        estimator: Any = None,
        tuning: Tuning = TUNING,
    ) -> None:
        """Any scikit-learn `estimator` stands in for the support vector model, in this process."""
        rings: dict[str, SampleRing[Any]] = {
            "samples": SampleRing(SAMPLE, settings.max_samples),
            "free": SampleRing(SAMPLE, settings.max_samples),
            "audits": SampleRing(AUDIT, settings.accuracy_window),
        }
        super().__init__(scope, rings, settings.training_samples, tuning.refit_share, estimator)
        self.settings, self.tuning = settings, tuning
        tally = Tally(source="thresholds")
        self._start(Counters(limits=settings.limits, window_left=self._window, tally=tally))

    @property
    def _usable_model(self) -> Model | None:
        """The model in force, unless it knows only the classes of other limits."""
        model = self.model
        return model if model and (model.has_levels or not self._is_outdated()) else None

    @property
    def _own_source(self) -> str:
        """Who answers unless a rival is clearly better."""
        if self._usable_model:
            return "svm"
        return "thresholds" if self.is_training else "memory"

    def answer(
        self, questions: Sequence[Report], now: float, stale: bool = False
    ) -> Outcome[Decision]:
        """Decide and learn, with the same result as if the reports came one at a time."""
        self.ledger.now = now = float(now)
        self._decider.said = self.said
        decisions: list[Decision] = []
        for start in range(0, len(questions), _BATCH_REPORTS):
            reports = questions[start : start + _BATCH_REPORTS]
            batch, estimate = self._read(reports)
            self._note_lengths(batch.lengths)
            weights = self._shares.weigh([report["ue"] for report in reports])
            decisions += self._decider.decide(reports, weights, batch, estimate, now, stale)
        return Outcome(decisions, {})

    def figures(self) -> DecouplingFigures:
        """Accuracy rests on audits alone: probes are the hard cases, and would understate it."""
        state, audits = self.state, self.ledger.audits
        reason = None if self.budget.audits or audits else "its settings ask for no audits"
        figures = self._common_figures(["thresholds"], reason)
        successes = [] if figures["withheld"] else state.successes.latest
        figures |= detailed_figures(() if figures["withheld"] else (a["detail"] for a in audits))
        if state.wrong_moves.whole:
            figures["wrong_switch_rate"] = state.wrong_moves.share()
        reports = state.tally.answers
        figures |= {
            "success_rate": ratio(sum(successes), len(successes)),
            "mmwave_share": ratio(min(state.measured, reports), reports),
            "gaps_per_100": ratio(100 * state.gaps, reports),
            "class_counts": dict(zip(map(str, CLASSES), state.class_counts, strict=True)),
            "switches_per_100": state.switches.share(of=100),
        }
        return cast("DecouplingFigures", figures)

    def counters(self) -> bytes:
        """With what the cluster has learned about its filters."""
        self.state.learned = self._decider.tracker.saved()
        return super().counters()

    def restore(self, counters: bytes, models: Mapping[str, Arrays]) -> None:
        """Continue from `counters()` and `models()`, under limits that may have changed since."""
        super().restore(counters, models)
        if self.state.limits != self.settings.limits:
            self._relabel()

    def recall(self) -> None:
        """The audits, and the UEs of the latest samples that have not reported since."""
        self.ledger.recall()
        samples = [sample for sample in self._latest_samples() if "ue" in sample]
        samples.sort(key=lambda sample: sample["time"])
        if away := self._decider.absent(samples[-_RECALLED_SAMPLES:]):
            self._decider.recall(away, *self._read(away))

    def upgraded(self, saved: Saved, version: int) -> Saved:
        """The classifier of format 1 goes on answering, and its samples count as bounds."""
        return upgrade.upgraded(saved, version, self.settings, list(self._mark()))

    def upgraded_model(self, model: Arrays) -> Arrays:
        """Such a file does not say its limits, so it is taken to have the present ones."""
        return upgrade.upgraded_model(model, self.settings)

    def _choose_source(self) -> None:
        """Rivals know nothing of costs, so they take over only where both errors cost the same."""
        own, tally = self._own_source, self.state.tally
        if tally.source not in RIVALS or own == "thresholds" or not self.ledger.audits:
            tally.source = own
        is_open = own != "thresholds" and self.settings.wrong_switch_cost == 1
        self.ledger.choose(own, RIVALS if is_open else (), self._emit)

    def _read(self, reports: Sequence[Any]) -> tuple[Batch, Estimate | None]:
        """The 2.6 GHz values of reports or samples, and what the model says of them."""
        model = self._usable_model
        batch = Batch(reports, model.columns if model else NO_COLUMNS)
        return batch, model.predict(batch) if model else None

    def _start(self, state: Counters) -> None:
        settings, self.state = self.settings, state
        skipped = "was skipped by its UE, or came too late"
        self.ledger = Ledger(self.rings["audits"], RIVALS, state.tally, skipped)
        shares = settings.mmwave_budget, min(settings.audit_share, settings.mmwave_budget)
        prices = self.tuning.prices if settings.probes else None
        self.budget = Budget(f"{settings.seed}/{self.scope}", *shares, prices, state.spending)
        calls = self._has, self._routine_share, self._keep, self._audited
        cluster = Cluster(state, self.ledger, self.budget, *calls)
        self._decider = Decider(settings, self.tuning, cluster)

    def _keep(self, sample_id: str, sample: Any, is_full: bool) -> None:
        (self._full if is_full else self._free).add(sample_id, sample)
        if self.is_training:
            self._fill_window()
        if "mmwave" not in sample:
            self.state.levels_from = self._full.added

    def _audited(self) -> None:
        if not self.is_training:
            self._choose_source()
            if self.state.alarm.raised:
                self.reopen("audited accuracy fell beyond chance")

    def _note_lengths(self, lengths: Sequence[int]) -> None:
        state = self.state
        for length in lengths:
            if length != state.list_length and state.length_changes <= _LENGTH_CHANGES:
                state.list_length, state.length_changes = length, state.length_changes + 1
                if state.length_changes > _LENGTH_CHANGES:
                    self._emit(
                        "lists_vary",
                        reason="the lists keep changing their length, so a position may not mean "
                        'the same AP. Send APs by name: "rsrp_dbm": {"pci-12": -84, "pci-40": -97}',
                    )

    def _recipe(self) -> Recipe:
        return fitting.recipe(self.settings, self.tuning, self._estimator)

    def _load(self, arrays: Arrays) -> Model:
        return fitting.load_model(arrays)

    def _use(self, model: Model | None) -> None:
        self.model = model
        self.state.has_levels |= bool(model and model.has_levels)

    def _names_heard(self) -> Collection[str]:
        levels = (by_ap(sample["sub6"]["rsrp_dbm"]) for sample in self._latest_samples())
        return {str(ap) for each in levels for ap, level in each if level is not None}

    def _latest_samples(self) -> list[Any]:
        payloads = (
            ring.packed(ring.added - _RECALLED_SAMPLES) for ring in (self._full, self._free)
        )
        return [SAMPLE.validate_json(payload) for each in payloads for payload in each]

    def _window_closed(self) -> None:
        state = self.state
        # A UE's first report cannot have been asked for, so the window ran over by these.
        self.budget.owe(state.window_reports - self._window, most=self._window)
        state.alarm = DropAlarm()
        self._choose_source()
        self._emit("window_closed", classes=[*sorted(state.window_classes)])

    def _due_fit(self) -> Callable[[], Arrays] | None:
        return None if self.is_training else super()._due_fit()

    def _oldest_wanted(self, ring: SampleRing[Any]) -> int:
        """Free samples take the room that the others leave, and at least a quarter as much."""
        most = self.settings.max_samples
        return ring.added - max(most - len(self._full), most // 4) if ring is self._free else 0

    def _trial_samples(self) -> int:
        is_tried = (self.budget.audits or self.budget.probes) and not self._is_outdated()
        return super()._trial_samples() if is_tried else 0

    def _is_outdated(self) -> bool:
        return self.model is not None and self.model.limits != self.settings.limits

    def _adopt(self, model: Arrays) -> None:
        old, misleading = self.model, self.state.misleading
        super()._adopt(model)
        if self.state.misleading != misleading:
            self._decider.tracker.unsettle()
        if old and self.model and (added := [n for n in self.model.names if n not in old.names]):
            self._emit("aps_added", aps=[*added])
        self._choose_source()

    def _describe(self, model: Model) -> dict[str, JsonValue]:
        return {"support_vectors": len(model.arrays.get("support", ()))}

    def _judge_anew(self) -> None:
        super()._judge_anew()
        self.state.alarm, self.state.successes = DropAlarm(), Successes()

    def _reopen(self) -> None:
        super()._reopen()
        state = self.state
        state.window_reports, state.window_classes = 0, set()
        state.thresholds.k.weight = state.thresholds.rsrp.weight = 0.0
        self._decider.tracker.unsettle()
        self._choose_source()

    def _install(self, model: Arrays) -> dict[str, JsonValue]:
        theirs, ours = self._load(model).limits, self.settings.limits
        if theirs != ours:
            raise ValueError(
                f"the model was made with {_flags(theirs, ours)}, but cluster {self.scope!r} runs "
                f"with {_flags(ours, theirs)}"
            )
        detail = super()._install(model)
        self._choose_source()
        return detail

    def _relabel(self) -> None:
        """Samples with levels take their new classes as they are read. Others are of no use."""
        state, limits = self.state, self.settings.limits
        before, after = (dict(zip(_LIMITS, each, strict=True)) for each in (state.limits, limits))
        self._emit("limits_changed", before={**before}, after={**after})
        start = state.reopened[0] if state.reopened else state.valid_from
        state.valid_from = state.fitted = max(start[0], state.levels_from), start[1]
        state.limits, state.imported, state.reopened = limits, False, None
        state.rivals.shares = [0.0] * len(CLASSES)
        self._judge_anew()
        self._choose_source()
        if not self.is_training and self._full.added - state.valid_from[0] < self._window:
            self.reopen("the limits have changed, and too few samples have levels")


class PaperLearner(DecouplingLearner):
    """Chergui et al. to the letter: one window, one classifier, and then no measuring."""

    def __init__(self, scope: str, settings: DecouplingSettings, estimator: Any = None) -> None:
        super().__init__(scope, settings.model_copy(update={"mmwave_budget": 0.0}), estimator)

    @property
    def _own_source(self) -> str:
        return "svm" if self._usable_model else "thresholds"

    def _due_fit(self) -> Callable[[], Arrays] | None:
        if self.model is None:
            # One class gives a classifier no boundary.
            is_due = len(self.state.window_classes) > 1
        else:
            is_due = self.state.reopened is not None or self._is_outdated()
        return super()._due_fit() if is_due else None


def new_learner(
    scope: str, settings: DecouplingSettings, estimator: Any = None
) -> DecouplingLearner:
    """The learner of the settings' profile."""
    kind = PaperLearner if settings.profile == "paper" else DecouplingLearner
    return kind(scope, settings, estimator)


def warm_up() -> None:
    """Compile the loops, or load them from the cache, so that no report has to wait for that."""
    learner, band = DecouplingLearner("", DecouplingSettings()), {"rsrp_dbm": [-100.0]}
    report: Any = {"id": "", "time": 0.0, "cluster": "", "ue": "", "sub6": band, "mmwave": band}
    learner.answer([report], 0.0)
    warm_up_kernel()


def _flags(limits: Limits, others: Limits) -> str:
    """Those that differ."""
    return " ".join(
        f"--{name.replace('_', '-')} {value:g}"
        for name, value, other in zip(_LIMITS, limits, others, strict=True)
        if value != other
    )
