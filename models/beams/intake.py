"""What a site makes of its feedback: samples, memory, audits, calibration and its window."""

from collections.abc import Callable, Sequence
from operator import itemgetter

from semiblind.contracts.beams import Candidates, Feedback, Request
from semiblind.models.audits import ANSWER, OVERDUE_S, Scoreboard
from semiblind.models.beams.audits import AUDIT, score_audit
from semiblind.models.beams.confidence import CALIBRATION_SWEEPS, SIGHTING, Calibration, sight_best
from semiblind.models.beams.counters import Counters, Wait
from semiblind.models.beams.habits import Clock, Verdict, goes_beyond_offer
from semiblind.models.beams.memory import Measured, Memory
from semiblind.models.beams.rivals import RIVALS
from semiblind.models.beams.samples import SAMPLE, destinations, heard
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.samples import SampleRing

FOREST, MEMORY = "forest", "memory"
"""The same ranking, with a forest's votes and before there are any."""

RECALLED_SAMPLES, RECALLED_SWEEPS = 250, 30
FALSE_SWEEPS = 20
"""In a row, before a window says that sweeps do not come."""
UNANSWERED_SWEEPS = 50, 1000
"""The same for sweeps with no feedback at all: if the first is overdue, and in any case."""


class Intake:
    """The state that feedback changes."""

    def __init__(self, settings: BeamSettings, emit: Callable[..., None]) -> None:
        self.sweeps = SampleRing(SAMPLE, settings.sweep_samples)
        self.partial = SampleRing(SAMPLE, settings.partial_samples)
        self.sightings = SampleRing(SIGHTING, CALIBRATION_SWEEPS)
        self.board = Scoreboard(AUDIT, settings.accuracy_window, RIVALS, emit)
        self.state = Counters(sweeps_wanted=settings.warmup_sweeps)
        self.memory = Memory(settings.max_ues)
        self._settings, self._emit = settings, emit
        self._calibration = Calibration()
        self._unremembered: list[Measured] = []
        self._clock = Clock(settings.max_audit_delay_s)

    @property
    def learned(self) -> int:
        """Samples ever kept."""
        return self.sweeps.added + self.partial.added

    @property
    def usual_source(self) -> str:
        """Who answers unless a rival is clearly better."""
        return MEMORY if self.memory.model is None else FOREST

    @property
    def may_offer(self) -> bool:
        """A new site first offers nothing, so that whatever comes back shows how its UEs sweep."""
        return bool(self.sweeps.added or self.memory.model or self.state.wait.told)

    def note_answers(self, requests: Sequence[Request], swept: Sequence[int], now: float) -> None:
        """Count a batch of answers, of which those at `swept` ask for a sweep."""
        state, board = self.state, self.board
        self._clock.request_time = requests[-1]["time"]
        self.memory.forget_silent(now)
        if state.was_blind:
            board.answered(now, len(requests), len(swept))
        else:
            board.answered(now)
        if not state.sweeps_wanted:
            for at in swept:
                # Feedback on a repeated request would be passed over, and so seem to be missing.
                if (asked := requests[at]["id"]) not in self.sweeps and asked not in self.partial:
                    board.ask(asked)
        elif swept:
            wait, (few, many) = state.wait, UNANSWERED_SWEEPS
            if wait.asked >= many or (wait.asked >= few and now - wait.since > OVERDUE_S):
                self._tell_of_missing_sweeps()
            wait.since = wait.since if wait.asked else now
            wait.asked += len(swept)

    def candidates_for(self, confidence: float, scores: list[float], limit: int) -> int:
        """How many of the answering contender's beams reach a confidence."""
        return self._calibration.count(_scored_as(self.board.source), scores, confidence, limit)

    def take(self, feedback: Sequence[Feedback]) -> bool:
        """Learn from feedback that is new. True if another contender may now have to answer."""
        state, had_sweeps, partial, sweeps = self.state, False, self.partial, self.sweeps
        for each in feedback:
            request = each["request"]
            if request["id"] in partial or request["id"] in sweeps:
                continue
            if each["candidates"]["sweep"]:
                had_sweeps = True
                self._take_sweep(each)
                continue
            self._clock.note(each)
            offered, swept = each["candidates"]["beams"], False
            state.requests += 1
            state.beams_measured += len(offered)
            if list(each["rsrp_dbm"]) != offered and goes_beyond_offer(each):
                state.free_measurements += 1
                swept = each.get("reported") in ("all", "strongest")
            self._keep(request, self._levels(each, swept), swept)
        self._remember()
        return had_sweeps

    def start_blind(self) -> None:
        """After an import: close the window, and judge from here on."""
        state = self.state
        state.imported_at, state.judged_from = self.learned, state.version
        state.sweeps_wanted, state.was_blind, state.wait = 0, True, Wait()
        self.board.reset()
        self._calibration = Calibration()
        state.calibrated_from = self.sightings.added

    def withheld(self) -> str | None:
        """Why a site in a window has no accuracy, where the audits do not say."""
        state = self.state
        if state.wait.told:
            return self._missing_sweeps()
        if (wanted := state.sweeps_wanted) and not self.board.audits:
            return f"audits begin after the training window, which lacks {wanted} sweeps"
        return None

    def restore(self, state: Counters) -> None:
        """ValueError if the counters are damaged."""
        self.memory = Memory(self._settings.max_ues, state.weights)
        self.state, self.board.tally = state, state.tally

    def recall(self) -> None:
        """Rebuild what follows from the samples."""
        self.board.recall()
        self._calibration = Calibration()
        for payload in self.sightings.packed(self.state.calibrated_from):
            self._calibration.add(SIGHTING.validate_json(payload))
        sweeps = max(RECALLED_SWEEPS, (RECALLED_SAMPLES - len(self.partial)) // 2)
        payloads = (
            *self.sweeps.packed(self.sweeps.added - sweeps),
            *self.partial.packed(self.partial.added - RECALLED_SAMPLES),
        )
        samples = sorted(map(SAMPLE.validate_json, payloads), key=itemgetter("order"))
        self.memory.relearn(
            [(each["request"], each["rsrp_dbm"], each["sweep"]) for each in samples]
        )

    def _levels(self, feedback: Feedback, swept: bool = False) -> dict[str, float | None]:
        levels, offered = feedback["rsrp_dbm"], feedback["candidates"]["beams"]
        if swept:
            # It needs no nulls: what a sweep does not name, it did not hear.
            levels = {**heard(levels)}
        elif len(levels) < len(offered) and (feedback.get("reported") or self.state.habits.omits):
            # This client leaves out the offered beams that were too weak.
            levels = dict.fromkeys(offered) | levels
        return destinations(levels, feedback["request"]["serving_beam"])

    def _keep(
        self, request: Request, levels: dict[str, float | None], swept: bool, in_time: bool = True
    ) -> None:
        if in_time:
            self._unremembered.append((request, levels, swept))
        if "rsrp_dbm" in request:
            request = request.copy()
            del request["rsrp_dbm"]
        # A sweep that heard nothing is kept only for its id, and must not displace a real one.
        swept, order = swept and bool(levels), self.sweeps.added + self.partial.added
        (self.sweeps if swept else self.partial).add(
            request["id"], {"order": order, "sweep": swept, "request": request, "rsrp_dbm": levels}
        )

    def _remember(self) -> None:
        measured, self._unremembered = self._unremembered, []
        self.memory.learn(measured)

    def _heard_at(self, ue: str) -> float:
        self._remember()
        return self.memory.heard_at(ue)

    def _take_sweep(self, feedback: Feedback) -> None:
        request, answer, state = feedback["request"], feedback["candidates"], self.state
        if request["id"] in self.sightings:
            return
        if state.sweeps_wanted:
            self._remember()
        verdict = state.habits.judge(feedback, self.memory.beams_known)
        is_audit = answer["sweep"] == "audit"
        late = self._clock.is_late(feedback, self._heard_at, self.board.now)
        levels = heard(feedback["rsrp_dbm"]) if verdict.swept else {}
        levels.pop(request["serving_beam"], None)
        kept = (
            destinations({**levels}, request["serving_beam"])
            if verdict.swept
            else self._levels(feedback)
        )
        self._keep(request, kept, verdict.swept, in_time=not (late and is_audit))
        if is_audit or (state.was_blind and state.sweeps_wanted):
            state.requests += 1
            # A sweep tries every beam, even if the UE reports only those that it heard.
            tried = self.memory.beams_known - 1 if verdict.swept else len(answer["beams"])
            state.beams_measured += max(len(feedback["rsrp_dbm"]), tried)
        is_current = answer["model_version"] >= state.judged_from
        if is_audit and is_current:
            self._audit(feedback, levels, verdict, late)
        if levels and is_current and not late:
            sighting = sight_best(is_audit, _rankings(answer), levels)
            if sighting["best"]:
                self.sightings.add(request["id"], sighting)
                self._calibration.add(sighting)
        if state.sweeps_wanted and (levels or not verdict.swept):
            self._fill_window(verdict.swept)

    def _audit(
        self, feedback: Feedback, levels: dict[str, float], verdict: Verdict, late: bool
    ) -> None:
        request, answer, board = feedback["request"], feedback["candidates"], self.board
        if verdict.ends_doubt:
            board.reset()
        if not verdict.swept:
            fault = "named only offered beams; measure every beam, and say so in `reported`"
            board.miss(fault, request["id"])
        elif late:
            allowed_s = self._settings.max_audit_delay_s
            fault = f"came over {allowed_s:g} s late; measure at once, and say when in `time`"
            board.miss(fault, request["id"])
        elif levels:
            ranked = {name: beams for name, (beams, _) in _rankings(answer).items()}
            ranked[ANSWER] = ranked.get(_scored_as(answer["source"]), answer["beams"])
            scored = score_audit(request["serving_beam"], answer, ranked, levels, verdict.capped)
            board.add(request["id"], *scored)
        elif verdict.capped and feedback["rsrp_dbm"]:
            board.miss("reported only the serving beam; report at least two", request["id"])
        else:
            board.excuse(request["id"])

    def _fill_window(self, is_sweep: bool) -> None:
        state = self.state
        if not is_sweep:
            state.wait.false_sweeps += 1
            if state.wait.false_sweeps >= FALSE_SWEEPS:
                self._tell_of_missing_sweeps()
            return
        state.wait = Wait()
        state.sweeps_wanted -= 1
        if not state.sweeps_wanted:
            state.was_blind = True
            self._emit("window_closed", samples=len(self.sweeps))

    def _tell_of_missing_sweeps(self) -> None:
        if not self.state.wait.told:
            self.state.wait.told = True
            self._emit("sweeps_missing", reason=self._missing_sweeps())

    def _missing_sweeps(self) -> str:
        wait = self.state.wait
        came = "feedback names no beam beyond the offer" if wait.false_sweeps else "none came back"
        return (
            f"the site stays in training because its client does not sweep: {wait.asked} answers "
            f"asked for a sweep, and {came}; when `sweep` is set, measure every beam"
        )


def _scored_as(source: str) -> str:
    return FOREST if source == MEMORY else source


def _rankings(answer: Candidates) -> dict[str, tuple[list[str], list[float]]]:
    """Those that the answer carried, by the names that they are scored under."""
    rankings, scores = answer.get("rankings", {}), answer.get("ranking_scores", {})
    return {
        _scored_as(name): (rankings[name], scores.get(name, []))
        for name in (FOREST, MEMORY, *RIVALS)
        if name in rankings
    }
