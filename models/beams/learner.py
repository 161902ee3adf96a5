"""One site's learner: it ranks hand-over candidates, and learns from what UEs then measure."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from zlib import crc32

from semiblind.arrays import Arrays
from semiblind.contracts.beams import BeamFigures, Candidates, Feedback, Request, Source
from semiblind.contracts.metrics import Phase
from semiblind.models.beams.audits import AUDIT, Scoreboard, score_audit
from semiblind.models.beams.baselines import BASELINES, BeamMap, check_beam_map
from semiblind.models.beams.confidence import CALIBRATION_SWEEPS, SIGHTING, Calibration, sight_best
from semiblind.models.beams.counters import COUNTERS, Counters
from semiblind.models.beams.forest import Forest, check_forest
from semiblind.models.beams.kpis import RANKING_DEPTH
from semiblind.models.beams.ranking import Ranked
from semiblind.models.beams.samples import SAMPLE, Sample, destinations, heard
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.beams.training import part, train
from semiblind.models.learner import Learner, Outcome
from semiblind.models.samples import SampleRing
from semiblind.models.statistics import share, wilson_interval

REFIT_SHARE = 0.02
"""A fit is due when this share of the samples is new, or else REFIT_SAMPLES of them."""
REFIT_SAMPLES = 20
IMPORT_TRIAL_SAMPLES = 200
"""An imported forest is replaced only by one that does no worse on this many later samples."""

_SCRAMBLE = 0x9E3779B1


class BeamLearner(Learner[Request, Candidates]):
    """Answering changes nothing in it, so a repeated request does no harm."""

    def __init__(self, scope: str, settings: BeamSettings) -> None:
        super().__init__(scope)
        self.settings = settings
        self._sweeps = SampleRing(SAMPLE, settings.sweep_samples)
        self._partial = SampleRing(SAMPLE, settings.partial_samples)
        self._audits = SampleRing(AUDIT, settings.accuracy_window)
        self._sightings = SampleRing(SIGHTING, CALIBRATION_SWEEPS)
        self.rings = {
            "sweeps": self._sweeps,
            "partial": self._partial,
            "audits": self._audits,
            "calibration": self._sightings,
        }
        self._state = Counters(sweeps_wanted=settings.warmup_sweeps)
        self._contenders: dict[str, Forest | BeamMap] = {}
        self._scoreboard = Scoreboard(settings.accuracy_window)
        self._calibration = Calibration()

    @property
    def phase(self) -> Phase:
        """`training` while every answer asks for a sweep: in a window, and until a first fit."""
        return "training" if self._state.sweeps_wanted or not self._contenders else "blind"

    @property
    def source(self) -> Source:
        """The contender that answers now."""
        return self._state.source

    def answer(
        self, questions: Sequence[Request], now: float, stale: bool = False
    ) -> Outcome[Candidates]:
        """Candidates for each request of this site."""
        refused = self._strangers(questions)
        requests = questions
        if refused:
            requests = [request for at, request in enumerate(questions) if at not in refused]
        if not requests:
            return Outcome([], refused)
        usual = self.settings.max_candidates
        limits = [request.get("max_candidates") or usual for request in requests]
        confident = [at for at, request in enumerate(requests) if request.get("confidence")]
        for at in confident:
            limits[at] = requests[at].get("max_candidates") or max(usual, RANKING_DEPTH)
        swept = self._draw_sweeps(requests)
        depths = limits.copy()
        for at in swept:
            depths[at] = max(depths[at], RANKING_DEPTH)

        site, version, source = self.scope, self.version, self.source
        rankings = self._rank(source, requests, depths)
        answers: list[Candidates] = [
            {
                "id": request["id"],
                "time": request["time"],
                "decided_at": now,
                "site": site,
                "ue": request["ue"],
                "beams": beams,
                "scores": scores,
                "model_version": version,
                "sweep": None,
                "source": source,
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
            limits[at] = self._calibration.count(source, rankings[at][1], confidence, limits[at])
        for at in (*swept, *confident):
            beams, scores = rankings[at]
            answers[at]["beams"], answers[at]["scores"] = beams[: limits[at]], scores[: limits[at]]
        return Outcome(answers, refused)

    def rankings(self, requests: Sequence[Request], depth: int) -> dict[str, list[Ranked]]:
        """What each contender would offer now, for scoring them on more than the sweeps."""
        depths = [depth] * len(requests)
        return {name: self._rank(name, requests, depths) for name in self._contenders}

    def learn(self, feedback: Sequence[Feedback]) -> dict[int, str]:
        """Keep what UEs measured, each request's once. Returns the refusals, by position."""
        refused = self._strangers([each["request"] for each in feedback])
        for at, each in enumerate(feedback):
            sample_id = each["request"]["id"]
            if not (
                at in refused
                or sample_id in self._partial
                or sample_id in self._sweeps
                or sample_id in self._audits
                or sample_id in self._sightings
            ):
                self._learn(each)
        return refused

    def figures(self) -> BeamFigures:
        """How the answers and the baselines did on the latest audits."""
        board, state = self._scoreboard, self._state
        hits = board.hits("answer")
        baselines = [share(board.hits(name)) for name in BASELINES]
        return {
            "phase": self.phase,
            "model_version": self.version,
            "source": self.source,
            "samples": len(self._sweeps) + len(self._partial),
            "accuracy": share(hits),
            "accuracy_interval": wilson_interval(hits),
            "labels": len(hits),
            "baseline_accuracy": max(
                (each for each in baselines if each is not None), default=None
            ),
            **board.kpis("answer"),  # type: ignore[typeddict-item]
            "between_sites": board.kpis("answer", between_sites=True),
            "baselines": {name: board.kpis(name) for name in BASELINES},
            "beams_measured": state.beams_measured / state.requests if state.requests else None,
            "beams_known": self._beams_known(),
        }

    def counters(self) -> bytes:
        """A few counters: the figures and the calibration come back from the rings."""
        return COUNTERS.dump_json(self._state)

    def models(self) -> dict[str, Arrays]:
        """The forest under "model", and the baselines under their names, once they exist."""
        return {
            "model" if name == "forest" else name: contender.arrays
            for name, contender in self._contenders.items()
        }

    def restore(self, counters: bytes, models: Mapping[str, Arrays]) -> None:
        """Continue from saved state, with `rings` already filled. ValueError if it is damaged."""
        state = COUNTERS.validate_json(counters)
        if strange := set(models) - {"model", *BASELINES}:
            raise ValueError(f"a beam learner has no model called {min(strange)!r}")
        contenders: dict[str, Forest | BeamMap] = {}
        for name, arrays in models.items():
            if name == "model":
                check_forest(arrays)
                contenders["forest"] = Forest(arrays)
            else:
                check_beam_map(arrays)
                contenders[name] = BeamMap(arrays)
        if state.source not in {"none", *contenders}:
            raise ValueError(f"the saved state answers from {state.source}, which is missing")
        # A damaged sample would otherwise fail every fit until it left the window.
        for payload in self._sweeps.payloads() + self._partial.payloads():
            SAMPLE.validate_json(payload)
        scoreboard = Scoreboard(self._audits.capacity, self._audits.added - len(self._audits))
        for payload in self._audits.payloads():
            scoreboard.add(AUDIT.validate_json(payload))
        calibration = Calibration()
        for payload in self._sightings.payloads():
            calibration.add(SIGHTING.validate_json(payload))
        self.version, self._state, self._contenders = state.version, state, contenders
        self._scoreboard, self._calibration = scoreboard, calibration

    def _due_fit(self) -> Callable[[], Arrays] | None:
        learned, held = self._learned(), len(self._sweeps) + len(self._partial)
        # The very first samples are fitted at once, so that a new site soon has something to offer.
        enough = min(max(REFIT_SHARE * held, REFIT_SAMPLES), max(self._state.fitted, 1))
        if learned - self._state.fitted < enough:
            return None
        payloads = self._sweeps.payloads() + self._partial.payloads()
        incumbent, trial = self.models().get("model"), None
        if (imported_at := self._state.imported_at) is not None:
            # It may have been fitted on any of the samples that came before it.
            is_ready = learned - imported_at >= IMPORT_TRIAL_SAMPLES
            trial = min(IMPORT_TRIAL_SAMPLES, held // 2) if is_ready else held
        return partial(train, payloads, incumbent, self.settings, learned, trial)

    def _adopt(self, model: Arrays) -> None:
        self._state.fitted = int(part(model, "fit")["learned"])
        for name in BASELINES:
            if arrays := part(model, name):
                self._contenders[name] = BeamMap(arrays)
        trial = {name: value.item() for name, value in part(model, "trial").items()}
        if forest := part(model, "forest"):
            self._promote(forest)
            self._emit("model_promoted", **trial)
        elif trial:
            self._emit("model_rejected", **trial)
        self._choose_source()

    def _reopen(self) -> None:
        self._state.reopened = self._state.reopened or self.phase == "blind"
        self._state.sweeps_wanted = self.settings.warmup_sweeps

    def _install(self, model: Arrays) -> None:
        check_forest(model)
        self._promote(model)
        self._state.imported_at, self._state.audits_at_import = self._learned(), self._audits.added
        self._choose_source()

    def _promote(self, forest: Arrays) -> None:
        self._contenders["forest"] = Forest(forest)
        self._state.imported_at = None
        self.version = self._state.version = self.version + 1

    def _choose_source(self) -> None:
        has_forest = "forest" in self._contenders
        source = self._scoreboard.choose_source(has_forest, self._state.audits_at_import)
        if source != self.source and source in self._contenders:
            self._emit("source_changed", source=source, previous=self.source)
            self._state.source = source

    def _learn(self, feedback: Feedback) -> None:
        request, answer, state = feedback["request"], feedback["candidates"], self._state
        sweep, measured = answer["sweep"], len(feedback["rsrp_dbm"])
        kept = destinations(feedback["rsrp_dbm"], request["serving_beam"], sweep is not None)
        # A sweep that heard nothing is kept only for its id, and must not displace a real one.
        is_sweep = bool(sweep and kept)
        sample = Sample(order=self._learned(), sweep=is_sweep, request=request, rsrp_dbm=kept)
        (self._sweeps if is_sweep else self._partial).add(request["id"], sample)
        if sweep != "training" or state.reopened:
            state.requests += 1
            # A sweep tries every beam, even if the UE reports only those that it heard.
            state.beams_measured += max(measured, self._beams_known() - 1) if sweep else measured
        if is_sweep:
            self._score_sweep(request, answer, heard(feedback["rsrp_dbm"]))

    def _score_sweep(self, request: Request, answer: Candidates, levels: dict[str, float]) -> None:
        levels.pop(request["serving_beam"], None)
        sighting = sight_best(answer, levels)
        if sighting["best"]:
            self._sightings.add(request["id"], sighting)
            self._calibration.add(sighting)
        if answer["sweep"] == "audit":
            audit = score_audit(request["serving_beam"], answer, levels)
            self._audits.add(request["id"], audit)
            self._scoreboard.add(audit)
            self._choose_source()
        if self._state.sweeps_wanted:
            self._state.sweeps_wanted -= 1
            if not self._state.sweeps_wanted:
                self._emit("window_closed", samples=len(self._sweeps))

    def _rank(self, name: str, requests: Sequence[Request], depths: Sequence[int]) -> list[Ranked]:
        if name == "none":
            return [([], []) for _ in requests]
        return self._contenders[name].rank(requests, depths)

    def _draw_sweeps(self, requests: Sequence[Request]) -> Sequence[int]:
        """Positions, drawn from the ids so that a request delivered twice gets the same answer."""
        if self.phase == "training":
            return range(len(requests))
        seed, cut = self.settings.seed % 2**32, self.settings.sweep_share * 2**32
        # A checksum is linear, so it alone would pick counting ids in a pattern.
        return [
            at
            for at, request in enumerate(requests)
            if crc32(request["id"].encode(), seed) * _SCRAMBLE & 0xFFFFFFFF < cut
        ]

    def _ask_for_sweeps(
        self, requests: Sequence[Request], answers: Sequence[Candidates], depths: Sequence[int]
    ) -> None:
        """The answers come with rankings of these depths, and get every other contender's."""
        for answer in answers:
            answer["sweep"] = "training" if self.phase == "training" else "audit"
        for name in self._contenders:
            rankings = (
                [(answer["beams"], answer["scores"]) for answer in answers]
                if name == self.source
                else self._rank(name, requests, depths)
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

    def _learned(self) -> int:
        return self._sweeps.added + self._partial.added

    def _beams_known(self) -> int:
        overlap = self._contenders.get("overlap")
        return len(overlap.beams) if isinstance(overlap, BeamMap) else 0
