"""One site's learner: it ranks hand-over candidates, and learns from what UEs then measure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from semiblind.arrays import Arrays
from semiblind.contracts.beams import BeamFigures, Candidates, Feedback, Request
from semiblind.contracts.metrics import Phase
from semiblind.models.audits import ANSWER
from semiblind.models.beams import upgrade
from semiblind.models.beams.audits import LossTable
from semiblind.models.beams.baselines import BASELINES, BeamMap, check_beam_map
from semiblind.models.beams.counters import COUNTERS
from semiblind.models.beams.forest import Forest, check_forest
from semiblind.models.beams.intake import FOREST, MEMORY, Intake
from semiblind.models.beams.kpis import RANKING_DEPTH
from semiblind.models.beams.memory import answer_key
from semiblind.models.beams.ranking import Model, Ranked, Ranker
from semiblind.models.beams.rivals import RIVALS, UNFITTED
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.beams.training import load_model, part, train
from semiblind.models.learner import Learner, Outcome, Saved

REFIT_SHARE = 0.02
"""A fit is due when this share of the samples is new, or else REFIT_SAMPLES of them."""
REFIT_SAMPLES = 20
IMPORT_TRIAL_SAMPLES = 200
"""An imported forest is replaced only by one that does no worse on this many later samples."""

_SCRAMBLE = 0x9E3779B1


class BeamLearner(Learner[Request, Candidates]):
    """Only feedback teaches it, so a repeated request does no harm.

    An `estimator` is any scikit-learn classifier or regressor, whose clones stand in for forests.
    """

    def __init__(self, scope: str, settings: BeamSettings, estimator: Any = None) -> None:
        super().__init__(scope)
        self.settings = settings
        self._estimator = estimator
        self._site = site = Intake(settings, self._emit)
        self.rings = {
            "sweeps": site.sweeps,
            "partial": site.partial,
            "audits": site.board.ring,
            "calibration": site.sightings,
        }
        self._maps: dict[str, BeamMap] = {}

    @property
    def phase(self) -> Phase:
        """`training` while every answer asks for a sweep."""
        return "training" if self._site.state.sweeps_wanted else "blind"

    @property
    def source(self) -> str:
        """The contender that answers now."""
        return self._site.board.source

    def answer(
        self, questions: Sequence[Request], now: float, stale: bool = False
    ) -> Outcome[Candidates]:
        """Candidates for each request of this site."""
        requests, refused = questions, self._strangers(questions)
        if refused:
            requests = [request for at, request in enumerate(questions) if at not in refused]
        if not requests:
            return Outcome([], refused)
        usual, site = self.settings.max_candidates, self._site
        limits = [request.get("max_candidates") or usual for request in requests]
        confident = [at for at, request in enumerate(requests) if request.get("confidence")]
        for at in confident:
            limits[at] = requests[at].get("max_candidates") or max(usual, RANKING_DEPTH)
        keys = list(map(answer_key, requests))
        swept = () if stale else self._draw_sweeps(keys)
        site.note_answers(requests, swept, now)
        if site.board.tally.source == "none":
            self._choose_source()
        depths = limits.copy()
        for at in swept:
            depths[at] = max(depths[at], RANKING_DEPTH)

        scope, version, source = self.scope, self.version, site.board.tally.source
        # The memory ranks even while a rival answers, or it would stop learning.
        rankings = site.memory.rank(requests, depths, keys)
        if source not in (FOREST, MEMORY):
            rival = self._contenders().get(source)
            rankings = rival.rank(requests, depths) if rival else [([], []) for _ in requests]
        answers: list[Candidates] = [
            {
                "id": request["id"],
                "time": request["time"],
                "decided_at": now,
                "site": scope,
                "ue": request["ue"],
                "beams": beams,
                "scores": scores,
                "model_version": version,
                "sweep": None,
                "source": source,
                "stale": stale,
            }
            for request, (beams, scores) in zip(requests, rankings, strict=True)
        ]
        if swept:
            self._ask_for_sweeps(
                [requests[at] for at in swept],
                [answers[at] for at in swept],
                [depths[at] for at in swept],
            )
        for at in confident:
            confidence = requests[at].get("confidence") or 1.0
            limits[at] = site.candidates_for(confidence, rankings[at][1], limits[at])
        for at in (*swept, *confident):
            beams, scores = rankings[at]
            answers[at]["beams"], answers[at]["scores"] = beams[: limits[at]], scores[: limits[at]]
        return Outcome(answers, refused)

    def rankings(self, requests: Sequence[Request], depth: int) -> dict[str, list[Ranked]]:
        """What each contender would offer now, for scoring them on more than the sweeps."""
        depths = [depth] * len(requests)
        return {name: each.rank(requests, depths) for name, each in self._contenders().items()}

    def learn(self, feedback: Sequence[Feedback]) -> dict[int, str]:
        """Keep what UEs measured, each request's once. Returns the refusals, by position."""
        if refused := self._strangers([each["request"] for each in feedback]):
            feedback = [each for at, each in enumerate(feedback) if at not in refused]
        if self._site.take(feedback):
            self._choose_source()
        return refused

    def figures(self) -> BeamFigures:
        """How the answers and the rivals did on the latest audits."""
        site, state = self._site, self._site.state
        samples = len(site.sweeps) + len(site.partial)
        unsure = state.habits.unsure_hits(len(site.board.audits))
        common = site.board.figures(
            self.phase, self.version, samples, BASELINES, site.withheld(), unsure
        )
        losses = LossTable(() if common["withheld"] else site.board.audits)
        return {
            **common,
            **losses.kpis(ANSWER),
            "between_sites": losses.kpis(ANSWER, between_sites=True),
            "baselines": {name: losses.kpis(name) for name in RIVALS},
            "beams_measured": state.beams_measured / state.requests if state.requests else None,
            "beams_known": site.memory.beams_known,
            "free_measurements": state.free_measurements,
        }

    def counters(self) -> bytes:
        """A few counters and weights: the figures and the memory come back from the rings."""
        site = self._site
        state = replace(site.state, tally=site.board.saved(), weights=site.memory.saved())
        return COUNTERS.dump_json(state)

    def models(self) -> dict[str, Arrays]:
        """The forest under "model", and the maps under their names, once they exist."""
        if self._estimator is not None:
            raise ValueError(
                "a learner with your own estimator cannot be saved or deployed, since workers "
                "load no pickle; leave the estimator out to get a forest that can"
            )
        model = self._site.memory.model
        maps = {name: each.arrays for name, each in self._maps.items()}
        return maps | {"model": model.arrays} if model else maps

    def restore(self, counters: bytes, models: Mapping[str, Arrays]) -> None:
        """Continue from saved state. ValueError if it is damaged."""
        state = COUNTERS.validate_json(counters)
        if strange := set(models) - {"model", *BASELINES}:
            raise ValueError(f"a beam learner has no model called {min(strange)!r}")
        for name, arrays in models.items():
            (check_forest if name == "model" else check_beam_map)(arrays)
        sources = {"none", *UNFITTED, *models, FOREST if "model" in models else MEMORY}
        if state.tally.source not in sources - {"model"}:
            raise ValueError(f"the saved state answers from {state.tally.source}, which is missing")
        self._site.restore(state)
        self.version = state.version
        self._maps = {name: BeamMap(models[name]) for name in BASELINES if name in models}
        self._use(Forest(models["model"]) if "model" in models else None)

    def recall(self) -> None:
        """Rebuild the figures, the calibration and the memory from the latest samples."""
        self._site.recall()

    def upgraded(self, saved: Saved) -> Saved:
        """Stored format 1 as the present format."""
        return upgrade.upgraded(saved)

    def upgraded_model(self, model: Arrays) -> Arrays:
        """A forest of format 1, whose date is unknown."""
        return upgrade.undated(model)

    def _due_fit(self) -> Callable[[], Arrays] | None:
        site, state = self._site, self._site.state
        learned, held = site.learned, len(site.sweeps) + len(site.partial)
        # The very first samples are fitted at once, so that the two maps soon take part.
        enough = min(max(REFIT_SHARE * held, REFIT_SAMPLES), max(state.fitted, 1))
        if learned - state.fitted < enough:
            return None
        model, trial = site.memory.model, None
        if state.imported_at is not None:
            # It may have been fitted on any of the samples that came before it.
            is_ready = learned - state.imported_at >= IMPORT_TRIAL_SAMPLES
            trial = min(IMPORT_TRIAL_SAMPLES, held // 2) if is_ready else held
        rings = site.sweeps.packed(), site.partial.packed()
        incumbent = model.arrays if model else None
        return partial(train, rings, incumbent, self.settings, learned, trial, self._estimator)

    def _adopt(self, model: Arrays) -> None:
        site = self._site
        site.state.fitted = int(part(model, "fit")["learned"])
        self._maps |= {name: BeamMap(arrays) for name in BASELINES if (arrays := part(model, name))}
        trial = {name: value.item() for name, value in part(model, "trial").items()}
        if forest := part(model, "forest"):
            self._promote(load_model(forest | {"made_at": np.array(float(site.board.now))}))
            self._emit("model_promoted", **trial)
        else:
            self._use(site.memory.model)
            if trial:
                self._emit("model_rejected", **trial)
        self._choose_source()

    def _reopen(self) -> None:
        self._site.state.sweeps_wanted = self.settings.warmup_sweeps

    def _install(self, model: Arrays) -> None:
        check_forest(model)
        self._promote(Forest(model))
        self._site.start_blind()
        self._choose_source()

    def _promote(self, model: Model) -> None:
        self._use(model)
        self._site.state.imported_at = None
        self.version = self._site.state.version = self.version + 1

    def _use(self, model: Model | None) -> None:
        self._site.memory.use(model, [beam for each in self._maps.values() for beam in each.beams])

    def _contenders(self) -> dict[str, Ranker]:
        if self.source == "none":
            return {}
        memory = self._site.memory
        rivals = {name: new(memory) for name, new in UNFITTED.items()}
        return {self._site.usual_source: memory, **rivals, **self._maps}

    def _choose_source(self) -> None:
        if self._site.may_offer:
            self._site.board.choose(self._site.usual_source, ready=(*UNFITTED, *self._maps))

    def _draw_sweeps(self, keys: Sequence[int]) -> Sequence[int]:
        """Positions, drawn from the ids so that a request delivered twice is drawn alike.

        Evenly spaced audits would skip the easy answers just after a sweep, and understate.
        """
        if self._site.state.sweeps_wanted:
            return range(len(keys))
        seed, cut = self.settings.seed * _SCRAMBLE % 2**32, self.settings.sweep_share * 2**32
        # A checksum is linear, so it alone would pick counting ids in a pattern.
        return [at for at, key in enumerate(keys) if (key ^ seed) * _SCRAMBLE & 0xFFFFFFFF < cut]

    def _ask_for_sweeps(
        self, requests: Sequence[Request], answers: Sequence[Candidates], depths: Sequence[int]
    ) -> None:
        """The answers come with rankings of these depths, and get every other contender's."""
        for answer in answers:
            answer["sweep"] = "training" if self.phase == "training" else "audit"
        for name, contender in self._contenders().items():
            rankings = (
                [(answer["beams"], answer["scores"]) for answer in answers]
                if name == self.source
                else contender.rank(requests, depths)
            )
            for answer, (beams, scores) in zip(answers, rankings, strict=True):
                answer.setdefault("rankings", {})[name] = beams
                answer.setdefault("ranking_scores", {})[name] = scores

    def _strangers(self, requests: Sequence[Request]) -> dict[int, str]:
        return {
            at: f"the request is for site {request['site']!r}, not {self.scope!r}"
            for at, request in enumerate(requests)
            if request["site"] != self.scope
        }
