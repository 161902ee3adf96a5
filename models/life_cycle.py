"""A scope's training window, refits, trials and imports, and what is saved of them."""

from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Generic, Protocol, TypeVar
from zlib import crc32

from pydantic import JsonValue, NonNegativeInt, TypeAdapter

from semiblind.arrays import Arrays
from semiblind.models.audits import Ledger, Tally
from semiblind.models.budget import Budget, Spending
from semiblind.models.fitting import Batch, Recipe, fit_and_try, part
from semiblind.models.learner import A, Learner, Q
from semiblind.models.samples import SampleRing
from semiblind.models.statistics import Rate, clearly_better
from semiblind.models.ues import FairShares

Mark = tuple[NonNegativeInt, NonNegativeInt]
"""A moment, as the numbers of samples that the two rings had had by then."""

TRIAL_SAMPLES = 20
"""A refit waits for this many new samples, and is tried on them."""
STRICT_TRIAL_SAMPLES = 60
LEAST_ROUTINE_SHARE = 1 / 8
"""What an old scope keeps of the samples that cost nothing and teach little."""
_NAMES_TOLD = 20


class Model(Protocol):
    """What the life cycle needs of a model."""

    arrays: Arrays

    @property
    def names(self) -> Collection[str]:
        """Of the APs or beams that it knows."""


@dataclass(slots=True, kw_only=True)
class Counters:
    """All of a scope's state that is neither a model nor a sample. Each app adds its own."""

    version: NonNegativeInt = 0
    window_left: NonNegativeInt = 0
    """Full measurements until the training window closes."""
    was_blind: bool = False
    """Whether the first window is over."""
    fitted: Mark = (0, 0)
    """When the latest fit began, or the latest model was imported."""
    valid_from: Mark = (0, 0)
    """Older samples describe a world that has changed."""
    reopened: tuple[Mark, Mark] | None = None
    """The start and end of a later window, until a model of it has stood its trial."""
    misleading: tuple[Mark, Mark] = ((0, 0), (0, 0))
    """Those of a window that later samples contradicted, as after a passing outage."""
    imported: bool = False
    """The model in force does not come from these samples."""
    ping_pongs: Rate = field(default_factory=Rate)
    tally: Tally = field(default_factory=Tally)
    spending: Spending = field(default_factory=Spending)


C = TypeVar("C", bound=Counters)
M = TypeVar("M", bound=Model)


class LifeCycle(Learner[Q, A], Generic[Q, A, C, M]):
    """All of a learner but the answering.

    It has two rings of samples. The first has the full measurements, which fill a window. The
    second has what comes at no cost, and would crowd those out.
    """

    schema: ClassVar[TypeAdapter[Any]]
    """Of the app's counters."""
    state: C
    ledger: Ledger[Any]
    budget: Budget

    def __init__(
        self,
        scope: str,
        rings: Mapping[str, SampleRing[Any]],
        window: int,
        refit_share: float,
        estimator: Any,
    ) -> None:
        """A refit is due when `refit_share` of the samples is new."""
        super().__init__(scope)
        self.rings |= rings
        self.model: M | None = None
        self._full, self._free = list(rings.values())[:2]
        self._window, self._refit_share, self._estimator = window, refit_share, estimator
        self._shares = FairShares()

    @property
    def is_training(self) -> bool:
        """Whether every answer asks for a full measurement."""
        return self.state.window_left > 0

    def counters(self) -> bytes:
        """As JSON."""
        return self.schema.dump_json(replace(self.state, tally=self.ledger.saved()))

    def models(self) -> dict[str, Arrays]:
        """The model in force, once there is one."""
        if self._estimator is not None:
            raise ValueError(
                "a learner with an estimator of your own has no model to save: workers take plain "
                "arrays and load no pickle. Leave out the estimator to train one that they can use"
            )
        return {} if self.model is None else {"model": self.model.arrays}

    def restore(self, counters: bytes, models: Mapping[str, Arrays]) -> None:
        """Continue from `counters()` and `models()`. ValueError if they are damaged."""
        self._start(self.schema.validate_json(counters))
        self.version = self.state.version
        self._use(self._load(models["model"]) if "model" in models else None)

    def strangeness(self, model: M) -> dict[str, JsonValue]:
        """A warning and some names, if a model lacks most of the APs or beams that are heard."""
        heard = set(self._names_heard())
        unknown = sorted(heard.difference(model.names))
        if 2 * len(unknown) <= len(heard):
            return {}
        warning = (
            f"The model knows only {len(heard) - len(unknown)} of the {len(heard)} APs or beams "
            f"that {self.scope!r} hears, so it may come from another place"
        )
        return {"warning": warning, "unknown": [*unknown[:_NAMES_TOLD]]}

    @abstractmethod
    def _start(self, state: C) -> None:
        """Take this state, and make the ledger, the budget and the memory that work on it."""

    @abstractmethod
    def _recipe(self) -> Recipe: ...

    @abstractmethod
    def _load(self, arrays: Arrays) -> M:
        """ValueError if the arrays are no model of this app."""

    @abstractmethod
    def _use(self, model: M | None) -> None:
        """Answer with this model from now on."""

    @abstractmethod
    def _names_heard(self) -> Collection[str]:
        """Of the APs or beams that this scope's UEs have lately reported."""

    def _common_figures(
        self, baselines: Collection[str], withheld: str | None = None
    ) -> dict[str, Any]:
        return self.ledger.figures(baselines, withheld) | {
            "phase": "training" if self.is_training else "blind",
            "model_version": self.version,
            "samples": len(self._full) + len(self._free),
            "ping_pongs_per_100": self.state.ping_pongs.share(of=100),
        }

    def _has(self, sample_id: str) -> bool:
        return sample_id in self._full or sample_id in self._free

    def _routine_share(self) -> float:
        """All are kept until the second ring is full of today's world, and then ever fewer."""
        kept = self._free.added - self.state.valid_from[1]
        return min(max(self._free.capacity / (kept + 1), LEAST_ROUTINE_SHARE), 1.0)

    def _fill_window(self) -> None:
        """Count a full measurement towards the window that is open. It may close it."""
        state = self.state
        state.window_left -= 1
        if not state.window_left:
            state.was_blind = True
            state.reopened = state.reopened and (state.reopened[0], self._mark())
            self._window_closed()

    @abstractmethod
    def _window_closed(self) -> None: ...

    def _due_fit(self) -> Callable[[], Arrays] | None:
        state, now = self.state, self._mark()
        start, since = state.reopened or (state.valid_from, state.fitted)
        new = [added - before for added, before in zip(now, since, strict=True)]
        trial = self._trial_samples()
        wanted = trial if state.reopened else max(self._samples_for_refit(), trial, 1)
        if sum(new) < wanted or (state.reopened and self.is_training):
            return None
        batches = []
        # The free ring goes first, as a model that has no room for all samples keeps the last.
        for at, ring in ((1, self._free), (0, self._full)):
            payloads = ring.packed(max(start[at], self._oldest_wanted(ring)))
            left_out = range(state.misleading[0][at], state.misleading[1][at])
            used = [n not in left_out for n in range(ring.added - len(payloads), ring.added)]
            batches.append(Batch(payloads, used, round(trial * new[at] / max(sum(new), 1))))
        incumbent = self.model.arrays if self.model and trial else None
        stamps = {"mark": now, "at": self.ledger.now}
        return partial(fit_and_try, self._recipe(), batches, incumbent, self._is_strict(), **stamps)

    def _oldest_wanted(self, ring: SampleRing[Any]) -> int:
        """The number of the first of a ring's samples that a fit should have."""
        return 0

    def _samples_for_refit(self) -> float:
        if self.state.imported:
            return self._window
        held = min(
            sum(self._mark()) - sum(self.state.valid_from), len(self._full) + len(self._free)
        )
        # The first samples are fitted at once, and then whenever they have doubled.
        return max(self._refit_share * held, min(TRIAL_SAMPLES, sum(self.state.fitted)))

    def _trial_samples(self) -> int:
        """0 where a new model takes over with no trial."""
        if self.model is None:
            return 0
        return STRICT_TRIAL_SAMPLES if self._is_strict() else TRIAL_SAMPLES

    def _is_strict(self) -> bool:
        return self.state.imported or self.state.reopened is not None

    def _adopt(self, model: Arrays) -> None:
        state, fit, arrays = self.state, part(model, "fit"), part(model, "model")
        trial = {name: figure.item() for name, figure in part(model, "trial").items()}
        new = self._load(arrays | {"made_at": fit["at"].astype(float)}) if arrays else None
        was_strict, window, state.reopened = self._is_strict(), state.reopened, None
        state.fitted = tuple(fit["mark"].tolist())
        if new is not None:
            state.valid_from = window[0] if window else state.valid_from
            state.imported = False
            self._promote(new, anew=was_strict and self.model is not None)
            self._emit("model_promoted", **trial, **self._describe(new))
        elif trial:
            if window and clearly_better(trial["losses"], trial["wins"]):
                state.misleading = window
            self._emit("model_rejected", **trial)

    def _describe(self, model: M) -> dict[str, JsonValue]:
        """What an event tells of a new model."""
        return {}

    def _promote(self, model: M, anew: bool) -> None:
        if anew:
            self._judge_anew()
        self.version = self.state.version = self.version + 1
        self._use(model)

    def _judge_anew(self) -> None:
        """Earlier audits speak of another model, or of other limits."""
        self.ledger.reset()

    def _reopen(self) -> None:
        now = self._mark()
        self.state.window_left, self.state.reopened = self._window, (now, now)

    def _install(self, model: Arrays) -> dict[str, JsonValue]:
        new, state = self._load(model), self.state
        state.window_left, state.was_blind, state.reopened = 0, True, None
        state.imported, state.fitted = True, self._mark()
        self._promote(new, anew=True)
        return self.strangeness(new)

    def _mark(self) -> Mark:
        return self._full.added, self._free.added


def is_drawn(sample_id: str, share: float) -> bool:
    """True for this share of all ids. A message that comes twice is drawn alike."""
    # A checksum is linear, so it alone would pick counting ids in a pattern.
    return share >= 1 or crc32(sample_id.encode()) * 0x9E3779B1 % 2**32 < share * 2**32
