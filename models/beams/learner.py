"""One site's learner: it ranks hand-over candidates, and learns from what UEs then measure."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

from pydantic import JsonValue

from semiblind.arrays import Arrays
from semiblind.contracts.beams import BeamFigures, Candidates, Feedback, Request, sweep_asked
from semiblind.contracts.fields import Purpose
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.models.audits import ANSWER, PARTS, Ledger
from semiblind.models.beams import doubt, training, upgrade
from semiblind.models.beams.audits import AUDIT, LossTable
from semiblind.models.beams.baselines import BASELINES, BeamMap, check_beam_map
from semiblind.models.beams.confidence import CALIBRATION_SWEEPS, SIGHTING
from semiblind.models.beams.counters import COUNTERS, Counters, Wait
from semiblind.models.beams.forest import one_leaf_forest
from semiblind.models.beams.intake import FOREST, MEMORY, PROBATION_LEAD, Intake, Site
from semiblind.models.beams.kpis import RANKING_DEPTH
from semiblind.models.beams.memory import Memory
from semiblind.models.beams.ranking import Model, Ranked, Ranker
from semiblind.models.beams.rivals import RIVALS, LastHeard
from semiblind.models.beams.samples import SAMPLE
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.beams.tuning import TUNING, Tuning
from semiblind.models.budget import Budget, Spending
from semiblind.models.fitting import Recipe, part
from semiblind.models.learner import Outcome, Saved
from semiblind.models.life_cycle import LifeCycle
from semiblind.models.samples import SampleRing

SAID_DEPTH = 64
"""Of the rankings in `Learner.said`."""

_BATCH_REQUESTS = 512
"""Few enough to stay in the processor's cache."""
_FIRST_PROBES = 10.0
"""What a new site, or one that imports a forest, may spend before it has earned any."""


class BeamLearner(LifeCycle[Request, Candidates, Counters, Model]):
    """A window of sweeps, then a few candidates for each request, with audits and probes."""

    schema = COUNTERS

    def __init__(
        self, scope: str, settings: BeamSettings, estimator: Any = None, tuning: Tuning = TUNING
    ) -> None:
        """Clones of any scikit-learn `estimator` stand in for the forests, in this process."""
        rings: dict[str, SampleRing[Any]] = {
            "sweeps": SampleRing(SAMPLE, settings.sweep_samples),
            "partial": SampleRing(SAMPLE, settings.partial_samples),
            "audits": SampleRing(AUDIT, settings.accuracy_window),
            "calibration": SampleRing(SIGHTING, CALIBRATION_SWEEPS),
        }
        super().__init__(scope, rings, settings.warmup_sweeps, tuning.refit_share, estimator)
        self.settings, self.tuning = settings, tuning
        self._maps: dict[str, BeamMap] = {}
        self._start(Counters(window_left=self._window, spending=Spending(balance=_FIRST_PROBES)))

    def answer(
        self, questions: Sequence[Request], now: float, stale: bool = False
    ) -> Outcome[Candidates]:
        """Candidates for each request of this site."""
        refused = self._strangers(questions)
        requests = [request for at, request in enumerate(questions) if at not in refused]
        self.ledger.now, answers = now, []
        self._memory.tidy(now)
        for start in range(0, len(requests), _BATCH_REQUESTS):
            answers += self._answer(requests[start : start + _BATCH_REQUESTS], now, stale)
        return Outcome(answers, refused)

    def learn(self, feedback: Sequence[Feedback]) -> dict[int, str]:
        """Keep what UEs measured, each request's once. Returns the refusals, by position."""
        refused = self._strangers([each["request"] for each in feedback])
        self._memory.tidy(self.ledger.now)
        self._intake.take([each for at, each in enumerate(feedback) if at not in refused])
        if (probation := self.state.probation) and abs(probation) >= PROBATION_LEAD:
            self.state.probation = None
            if probation < 0:
                self._memory.trust_forest(0)
                self.reopen("the imported forest keeps missing the best beam")
        if any(map(sweep_asked, feedback)):
            self._choose_source()
        return refused

    def figures(self) -> BeamFigures:
        """How the answers and the rivals did on the latest audits."""
        state, figures = self.state, self._common_figures(BASELINES, self._intake.withheld())
        losses = LossTable(() if figures["withheld"] else self.ledger.audits)
        figures |= losses.kpis(ANSWER) | losses.by_kind(RIVALS)
        figures["beams_measured"] = (
            state.beams_measured / state.requests if state.requests else None
        )
        figures["beams_known"] = len(self._memory.numbers)
        figures["free_measurements"] = state.free_measurements
        return cast("BeamFigures", figures)

    def counters(self) -> bytes:
        """With the weights. The figures and the rest of the memory come back from the rings."""
        self.state.learned = self._memory.saved()
        return super().counters()

    def models(self) -> dict[str, Arrays]:
        """The forest under "model", and the maps under their names, once they exist."""
        return {name: each.arrays for name, each in self._maps.items()} | super().models()

    def restore(self, counters: bytes, models: Mapping[str, Arrays]) -> None:
        """Continue from saved state. ValueError if it is damaged."""
        if strange := set(models) - {"model", *BASELINES}:
            raise ValueError(f"a beam learner has no model called {min(strange)!r}")
        for name in models.keys() & BASELINES:
            check_beam_map(models[name])
        super().restore(counters, models)
        self._maps = {name: BeamMap(models[name]) for name in BASELINES if name in models}
        if (source := self.state.tally.source) not in ("none", self._own_source, *self._rivals()):
            raise ValueError(f"the saved state answers from {source}, which is missing")

    def recall(self) -> None:
        """Rebuild the figures, the calibration and the memory from the latest samples."""
        self.ledger.recall()
        self._intake.recall()

    def upgraded(self, saved: Saved, version: int) -> Saved:
        """An earlier stored format as the present one."""
        return upgrade.upgraded(saved, version, list(self._mark()))

    def upgraded_model(self, model: Arrays) -> Arrays:
        """A forest of format 1, whose date is unknown."""
        return upgrade.undated(model)

    def _answer(self, requests: Sequence[Request], now: float, stale: bool) -> list[Candidates]:
        weights = self._shares.weigh([request["ue"] for request in requests])
        sweeps, known, limits = [], [], []
        for request, weight in zip(requests, weights, strict=True):
            sweeps.append(self._ask(request, weight, stale))
            known.append(self._memory.note(request))
            least = RANKING_DEPTH if request.get("confidence") else 0
            limits.append(request.get("max_candidates") or max(self.settings.max_candidates, least))
        if self.state.tally.source == "none":
            self._choose_source()
        source, answers = self.state.tally.source, list[Candidates]()
        offers, contenders = self._rank(requests, limits, known, sweeps)
        for at, (request, (beams, scores)) in enumerate(zip(requests, offers, strict=True)):
            limit = limits[at]
            if confidence := request.get("confidence"):
                limit = self._intake.candidates_for(confidence, scores, limit)
            answers.append(
                {
                    "id": request["id"],
                    "time": request["time"],
                    "decided_at": now,
                    "site": self.scope,
                    "ue": request["ue"],
                    "beams": beams[:limit],
                    "scores": scores[:limit],
                    "model_version": self.version,
                    "sweep": sweeps[at],
                    "source": source,
                    "stale": stale,
                }
            )
            if sweeps[at] and (ranked := contenders[at]):
                depth = min(max(limits[at] + 1, RANKING_DEPTH), MAX_CANDIDATES)
                answers[-1]["rankings"] = {name: each[0][:depth] for name, each in ranked.items()}
                answers[-1]["ranking_scores"] = {
                    name: each[1][:depth]
                    for name, each in ranked.items()
                    if name not in PARTS.values()
                }
            if self.said is not None:
                self.said[request["id"]] = {name: each[0] for name, each in contenders[at].items()}
        return answers

    def _rank(
        self, requests: Sequence[Request], limits: list[int], known: list[int], sweeps: list[Any]
    ) -> tuple[list[Ranked], dict[int, dict[str, Ranked]]]:
        """The offers, and every contender's ranking by position for those that will be scored."""
        source, own = self.state.tally.source, self._own_source
        scored = [at for at, sweep in enumerate(sweeps) if sweep or self.said is not None]
        contenders: dict[int, dict[str, Ranked]] = {at: {} for at in scored}
        if source == "none":
            return [([], []) for _ in requests], contenders
        is_all = len(scored) == len(requests)
        if scored:
            least = RANKING_DEPTH if self.said is None else SAID_DEPTH
            some, depth = [requests[at] for at in scored], max(max(limits) + 1, least)
            ours = self._memory.rank(
                some, depth, [known[at] for at in scored], parts=True, answers=is_all
            )
            rankings = dict(zip((own, *PARTS.values()), ours, strict=True))
            depths = [depth] * len(some)
            rankings |= {name: rival.rank(some, depths) for name, rival in self._rivals().items()}
            if self.model is None:
                del rankings[PARTS["model"]]
            for row, at in enumerate(scored):
                contenders[at] = {name: each[row] for name, each in rankings.items()}
            if is_all:
                return rankings[source], contenders
        # The memory ranks even while a rival answers, or it would stop learning.
        [offers] = self._memory.rank(requests, max(limits), known, answers=True)
        if source != own:
            offers = self._rivals()[source].rank(requests, limits)
        return offers, contenders

    def _ask(self, request: Request, weight: float, stale: bool) -> Purpose | None:
        """Note where the UE is now, and choose whether it should sweep."""
        state, serving = self.state, request["serving_beam"]
        ue = self._memory.ues.visit(request["ue"])
        ue.reports += 1
        sign = doubt.sign_of(request, ue, serving in self._memory.numbers, self.tuning)
        if ue.serving_beam is not None:
            state.ping_pongs.add(serving != ue.serving_beam and ue.switch())
        ue.note_request(request, self.tuning)
        state.tally.answers += state.was_blind
        purpose: Purpose | None = "training"
        if stale:
            return None
        if self.is_training:
            self._intake.note_window_ask()
        else:
            worth = doubt.worth_of(sign, request, ue, state.payoffs, self.tuning)
            purpose = self.budget.choose(ue, weight, worth if state.probation is None else 1.0)
            # Feedback on a repeated request would be passed over, and so seem to be missing.
            if purpose is None or self._has(request["id"]) or request["id"] in self.ledger.awaited:
                return None
            self.budget.pay()
            if purpose == "audit":
                self.ledger.ask(request["id"], chances=1)
        ue.sign = sign
        state.tally.measurements_asked += state.was_blind
        return purpose

    @property
    def _own_source(self) -> str:
        """Who answers unless a rival is clearly better."""
        return MEMORY if self.model is None else FOREST

    def _rivals(self) -> dict[str, Ranker]:
        return {"last_heard": LastHeard(self._memory), **self._maps}

    def _choose_source(self) -> None:
        """A new site first offers nothing, so that whatever comes back is a proven sweep."""
        if self._full.added or self.model or self.state.wait.told:
            rivals = self._rivals()
            self.ledger.choose(FOREST, rivals, self._emit, called=self._own_source)

    def _strangers(self, requests: Sequence[Request]) -> dict[int, str]:
        return {
            at: f"the request is for site {request['site']!r}, not {self.scope!r}"
            for at, request in enumerate(requests)
            if request["site"] != self.scope
        }

    def _start(self, state: Counters) -> None:
        settings, self.state = self.settings, state
        skipped = "never came, or came without `candidates`"
        self.ledger = Ledger(self.rings["audits"], RIVALS, state.tally, skipped)
        shares = settings.sweep_share + settings.probe_share, settings.sweep_share
        seed = f"{settings.seed}/{self.scope}"
        self.budget = Budget(seed, *shares, self.tuning.prices, state.spending)
        self._memory = Memory(settings.max_ues, self.tuning, state.learned)
        calls = self._routine_share, self._fill_window, self._emit
        site = Site(state, self.ledger, self.rings, self._shares, *calls)
        self._intake = Intake(settings, self.tuning, site, self._memory)

    def _recipe(self) -> Recipe:
        return training.recipe(self.settings, self.tuning, self._estimator)

    def _load(self, arrays: Arrays) -> Model:
        return training.load_model(arrays)

    def _use(self, model: Model | None) -> None:
        self.model = model
        self._memory.use(model)

    def _names_heard(self) -> Collection[str]:
        return self._memory.lately_strong()

    def _window_closed(self) -> None:
        self._emit("window_closed", samples=len(self._full))

    def _adopt(self, model: Arrays) -> None:
        super()._adopt(model)
        self._maps |= {name: BeamMap(arrays) for name in BASELINES if (arrays := part(model, name))}
        self._choose_source()

    def _judge_anew(self) -> None:
        super()._judge_anew()
        self.state.judged_from, self.state.probation = self.version + 1, None
        self._memory.trust_forest(1)
        self._intake.calibrate_anew()

    def _install(self, model: Arrays) -> dict[str, JsonValue]:
        detail = super()._install(model)
        self.state.wait, self.state.probation = Wait(), 0
        self.state.spending.balance = max(self.state.spending.balance, _FIRST_PROBES)
        self._choose_source()
        return detail


def warm_up() -> None:
    """Compiling takes several seconds, once; later runs load the machine code from disk."""
    learner = BeamLearner("s", BeamSettings())
    learner.install(one_leaf_forest(["s/0", "s/1"]))
    request = Request(id="0", time=0, site="s", ue="u", serving_beam="s/0", serving_rsrp_dbm=0)
    [answer] = learner.answer([request], 0.0).answers
    answer["sweep"] = "audit"
    learner.learn([Feedback(request=request, candidates=answer, rsrp_dbm={"s/2": 0.0})])
