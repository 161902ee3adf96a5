"""A cluster's windows, fits, trials and imports, and what is saved of them."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from semiblind.arrays import Arrays
from semiblind.contracts.decoupling import Decision, Report
from semiblind.models.audits import Scoreboard
from semiblind.models.decoupling import format_1
from semiblind.models.decoupling.audits import AUDIT, DropAlarm, Successes
from semiblind.models.decoupling.counters import COUNTERS, Counters, Mark
from semiblind.models.decoupling.fitting import fit_samples
from semiblind.models.decoupling.memory import Memory
from semiblind.models.decoupling.records import SOURCES
from semiblind.models.decoupling.rivals import RIVALS, RULES
from semiblind.models.decoupling.samples import SAMPLE, Label, Limits, Sample
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Estimator, Model, Svm
from semiblind.models.decoupling.trial import Trial
from semiblind.models.learner import Learner, Saved
from semiblind.models.samples import SampleRing

_LIMITS = ("uplink_k_db", "uplink_rsrp_dbm", "downlink_rsrp_dbm")
_REFIT_GROWTH = 0.1
"""A refit is due when this share of the samples is new."""


class LifeCycle(Learner[Report, Decision]):
    """All of `DecouplingLearner` but the answering."""

    def __init__(self, scope: str, settings: DecouplingSettings, estimator: Any = None) -> None:
        """Any scikit-learn `estimator` stands in for the support vector model, in this process."""
        super().__init__(scope)
        self.settings, self._estimator, self._limits = settings, estimator, settings.limits
        self._paper = settings.profile == "paper"
        self._state = Counters(limits=self._limits)
        self._memory = Memory(scope, settings)
        self._board = Scoreboard(AUDIT, settings.accuracy_window, RIVALS, self._emit, "thresholds")
        self._samples = SampleRing(SAMPLE, settings.max_samples)
        self._free = SampleRing(SAMPLE, settings.max_samples)
        """Apart, as they come from the UEs on 28 GHz and would crowd out all others."""
        self.rings |= {"samples": self._samples, "free": self._free, "audits": self._board.ring}
        self._held: Model | None = None
        self._model: Model | None = None
        """The one that is held, unless it knows only the classes of other limits."""
        self._trial: Trial | None = None
        self._publish()

    def counters(self) -> bytes:
        """Phase, counters, offsets and what the cluster has learned about its filters."""
        state = self._state
        state.version, state.tally = self.version, self._board.saved()
        state.memory = self._memory.saved()
        return COUNTERS.dump_json(state)

    def models(self) -> dict[str, Arrays]:
        """The SVM, once there is one. One on trial is fitted again after a restart."""
        if self._estimator is not None:
            raise ValueError(
                "a learner with an estimator of your own has no model to save: workers take plain "
                "arrays and load no pickle. Leave out the estimator to train one that they can use"
            )
        return {} if self._held is None else {"model": self._held.arrays}

    def restore(self, counters: bytes, models: Mapping[str, Arrays]) -> None:
        """Continue from `counters()` and `models()`, under limits that may have changed since."""
        state = self._state = COUNTERS.validate_json(counters)
        self._memory.restore(state.memory)
        self.version, self._board.tally = state.version, state.tally
        self._hold(Svm(models["model"]) if "model" in models else None)
        if state.phase == "blind" and state.refit_at is None and not self._paper:
            state.refit_at = 0  # It was saved under the paper's profile, which never refits.
        if state.limits != self._limits:
            self._relabel()
        self._publish()

    def upgraded(self, saved: Saved) -> Saved:
        """Its SVM goes on answering, and its samples count as bounds on the levels."""
        return format_1.upgraded(saved, self._limits)

    def upgraded_model(self, model: Arrays) -> Arrays:
        """Such a file does not say its limits, so it is taken to have the present ones."""
        return format_1.upgraded_model(model, self._limits)

    def _keep(self, sample_id: str, sample: Sample, label: Label, asked: bool) -> None:
        """Store a new sample, and take the steps that it calls for."""
        state, training = self._state, self._state.phase == "training"
        (self._samples if asked or training else self._free).add(sample_id, sample)
        if "mmwave" not in sample:
            state.levels_from = self._samples.added
        state.window_classes.add(label.true_class)
        if training:
            if self._samples.added - state.window_from[0] >= self.settings.training_samples:
                self._close_window()
        elif self._trial is not None:
            self._try(self._trial, sample, label)

    def _close_window(self) -> None:
        state = self._state
        self._go_blind(refit_at=sum(self._mark()))
        # A UE's first report cannot have been asked for, so the window ran over by these.
        wanted = self.settings.training_samples
        self._owe(max(state.window_reports - wanted, 0))
        self._emit("window_closed", classes=[*sorted(state.window_classes)])

    def _owe(self, measurements: int) -> None:
        budget = self._memory.budget
        budget["debt"] = min(budget["debt"] + measurements, self.settings.training_samples)

    def _go_blind(self, refit_at: int | None) -> None:
        state = self._state
        state.phase, state.refit_at, state.alarm = "blind", refit_at, DropAlarm()
        state.later_reports = state.later_reports or 0
        self._choose_source()

    def _due_fit(self) -> Callable[[], Arrays] | None:
        state, added = self._state, sum(self._mark())
        if state.refit_at is None or added < state.refit_at or self._trial is not None:
            return None
        # One class gives a classifier no boundary. It only serves to replace an outdated one.
        if self._paper and len(state.window_classes) < 2 and self._model is None:
            return None
        asked = self._samples.packed(state.window_from[0])
        most = self.settings.max_samples
        room = max(most - len(asked), most // 4)
        free = self._free.packed(max(state.window_from[1], self._free.added - room))
        if not len(asked) + len(free):
            return None
        first = self._samples.added - len(asked)
        left_out = range(*(len(free) + max(number - first, 0) for number in state.misleading))
        rest = self.settings, added, self._board.now, self._estimator
        return partial(fit_samples, (free, asked), left_out, *rest)

    def _adopt(self, model: Arrays) -> None:
        state, old = self._state, self._model
        new = Svm(model) if self._estimator is None else Estimator(model)
        settings = self.settings
        measures = settings.audit_share or (settings.probes and settings.mmwave_budget)
        if old is None or old.limits != self._limits or self._paper or not measures:
            self._promote(new)
        else:
            self._trial = Trial(new, old, state.imported or state.window_from != state.valid_from)

    def _try(self, trial: Trial, sample: Sample, label: Label) -> None:
        passed = None if self.pinned else trial.add(sample, label, self._limits)
        if self.pinned or passed is not None:
            self._trial = None
        scores = {"samples": trial.samples, "wins": trial.wins, "losses": trial.losses}
        if passed:
            self._promote(trial.candidate, **scores)
        elif passed is not None:
            state = self._state
            if trial.refuted and state.window_from != state.valid_from:
                start = state.window_from[0]
                state.misleading = start, start + self.settings.training_samples
                self._memory.cluster["seen"] = 0
            # The older samples still hold, so the next fit has them again.
            state.window_from = state.valid_from
            self._schedule(trial.candidate)
            self._emit("model_rejected", **scores)

    def _promote(self, model: Model, **scores: int) -> None:
        state, old = self._state, self._held
        if old is not None and (state.imported or state.window_from != state.valid_from):
            self._judge_anew()
        state.valid_from, state.imported = state.window_from, False
        self._hold(model)
        self.version += 1
        self._schedule(model)
        self._emit("model_promoted", support_vectors=len(model.arrays.get("support", ())), **scores)
        if old is not None:
            known = old.columns.by_name
            if added := [name for name in model.columns.by_name if name not in known]:
                self._emit("aps_added", aps=[*added])
        self._choose_source()

    def _schedule(self, model: Model) -> None:
        state = self._state
        held = min(sum(self._mark()) - sum(state.window_from), self.settings.max_samples)
        due = int(model.arrays["fitted_through"]) + max(round(_REFIT_GROWTH * held), 1)
        state.refit_at = None if self._paper else due

    def _reopen(self) -> None:
        state = self._state
        state.phase, state.refit_at, self._trial = "training", None, None
        state.window_from, state.window_reports, state.window_classes = self._mark(), 0, set()
        state.thresholds.k.weight = state.thresholds.rsrp.weight = 0.0
        self._memory.cluster["seen"] = 0
        self._choose_source()

    def _install(self, model: Arrays) -> None:
        svm, state = Svm(model), self._state
        if svm.limits != self._limits:
            raise ValueError(
                f"the model was made with {_flags(svm.limits, self._limits)}, but cluster "
                f"{self.scope!r} runs with {_flags(self._limits, svm.limits)}"
            )
        self._hold(svm)
        self.version += 1
        self._trial, state.imported = None, True
        self._judge_anew()
        # Hold it for a window's worth of samples: fewer could hardly do better.
        held_until = sum(self._mark()) + self.settings.training_samples
        self._go_blind(refit_at=None if self._paper else held_until)

    def _relabel(self) -> None:
        """Samples with levels take their new classes as they are read. Others are of no use."""
        state = self._state
        before, after = (
            dict(zip(_LIMITS, each, strict=True)) for each in (state.limits, self._limits)
        )
        self._emit("limits_changed", before={**before}, after={**after})
        state.limits, state.imported = self._limits, False
        self._memory.cluster["classes"] = 0
        self._judge_anew()
        first = max(state.window_from[0], state.levels_from)
        state.valid_from = state.window_from = first, state.window_from[1]
        if state.phase == "training":
            self._choose_source()
        elif self._samples.added - first < self.settings.training_samples:
            self.reopen("the limits have changed, and too few samples have levels")
        else:
            self._go_blind(refit_at=0)

    def _hold(self, model: Model | None) -> None:
        self._held = self._model = model
        if model is not None and model.has_levels:
            self._memory.cluster["has_levels"] = True
        elif model is not None and model.limits != self._limits:
            self._model = None

    def _judge_anew(self) -> None:
        self._board.reset()
        self._state.alarm, self._state.successes = DropAlarm(), Successes()

    def _own_source(self) -> str:
        if self._model is not None:
            return "svm"
        return "thresholds" if self._paper or self._state.phase == "training" else "memory"

    def _choose_source(self, changed: bool = True) -> None:
        """Rivals know nothing of costs, so they take over only where both errors cost the same.

        `changed` is false if only an audit has come, which seldom leaves anything to publish.
        """
        own, tally = self._own_source(), self._board.tally
        if self._memory.cluster["rival"] < 0 or own == "thresholds":
            tally.source = own
        contested = own != "thresholds" and not self._paper and self.settings.wrong_switch_cost == 1
        before = tally.source
        self._board.choose(own, ready=RIVALS if contested else ())
        if changed or tally.source != before:
            self._publish()

    def _publish(self) -> None:
        """Tell the compiled loops."""
        cluster, state, source = self._memory.cluster, self._state, self._board.source
        cluster["version"], cluster["has_model"] = self.version, self._model is not None
        cluster["training"] = state.phase == "training"
        rival = source in RIVALS and source != self._own_source()
        cluster["rival"] = SOURCES.index(source) if rival else -1
        self._memory.rule = RULES.get(source)
        cluster["thresholds"] = state.thresholds.k.db, state.thresholds.rsrp.db

    def _mark(self) -> Mark:
        return self._samples.added, self._free.added


def _flags(limits: Limits, others: Limits) -> str:
    """Those that differ."""
    return " ".join(
        f"--{name.replace('_', '-')} {value:g}"
        for name, value, other in zip(_LIMITS, limits, others, strict=True)
        if value != other
    )
