"""What a site makes of its feedback: samples, memory, audits, calibration and its window."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import islice
from math import ceil
from operator import itemgetter
from typing import Any, NamedTuple

from semiblind.contracts.beams import (
    Candidates,
    Feedback,
    Request,
    goes_beyond_offer,
    offered_in,
    reported_in,
    strongest_levels,
    sweep_asked,
)
from semiblind.contracts.fields import Purpose
from semiblind.models.audits import ANSWER, OVERDUE_S, PARTS, Ledger
from semiblind.models.beams.audits import Losses, score_audit
from semiblind.models.beams.confidence import SIGHTING, Calibration, sight_best
from semiblind.models.beams.counters import Counters, Wait
from semiblind.models.beams.doubt import note_payoff
from semiblind.models.beams.features import Levels
from semiblind.models.beams.kpis import place_of_best
from semiblind.models.beams.memory import Memory
from semiblind.models.beams.rivals import RIVALS
from semiblind.models.beams.samples import SAMPLE, destinations, heard
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.beams.tuning import Tuning
from semiblind.models.life_cycle import is_drawn
from semiblind.models.samples import SampleRing
from semiblind.models.ues import FairShares

FOREST, MEMORY = "forest", "memory"
"""The same ranking, with a forest's votes and before there are any."""
PROBATION_LEAD = 3
"""An imported forest is judged once its hits or its misses are this far ahead."""

_SWEPT = ("all", "strongest")
_RECALLED_SAMPLES, _RECALLED_SWEEPS = 250, 125
_FALSE_SWEEPS = 20
"""In a row, before a window says that sweeps do not come."""
_UNANSWERED_SWEEPS = 50, 1000
"""The same for sweeps with no feedback at all: if the first is overdue, and in any case."""
_KEPT_LEVELS = 32
"""In a sample: of a sweep, and of those that its request brought."""


class Site(NamedTuple):
    """What the intake needs of the learner."""

    state: Counters
    ledger: Ledger[Losses]
    rings: Mapping[str, SampleRing[Any]]
    shares: FairShares
    routine_share: Callable[[], float]
    fill_window: Callable[[], None]
    emit: Callable[..., None]


class Intake:
    """One site's."""

    def __init__(self, settings: BeamSettings, tuning: Tuning, site: Site, memory: Memory) -> None:
        self._tuning = tuning
        self._settings, self._site, self._state, self._memory = settings, site, site.state, memory
        self._sweeps, self._partial = site.rings["sweeps"], site.rings["partial"]
        self._sightings, self._calibration = site.rings["calibration"], Calibration()
        self._latest_asked = 0.0
        """The time of the request behind the latest feedback that needed no sweep."""

    def take(self, feedback: Sequence[Feedback]) -> None:
        """All that is new trains the weights and tells of its UE. What teaches is also kept."""
        memory, outcomes, lessons = self._memory, [], []
        for each in feedback:
            request, purpose = each["request"], sweep_asked(each)
            if (own := request["id"]) in self._partial or own in self._sweeps:
                continue
            offered = offered_in(each)
            reported, levels = self._read(each, offered, purpose)
            swept, in_time = reported in _SWEPT, self._is_in_time(each, purpose)
            share = self._site.shares.weight_of(request["ue"])
            counts, is_timely = is_drawn(own, share), in_time or purpose != "audit"
            if purpose:
                self._take_sweep(each, reported, heard(levels) if swept else {}, in_time, counts)
            outcomes.append((own, levels if counts and is_timely else None, swept))
            teaches = purpose or swept or _surprises(offered, levels)
            if counts and (teaches or is_drawn(own, share * self._site.routine_share())):
                if is_timely:
                    lessons.append(memory.lesson(request, levels, swept))
                self._keep(request, lessons[-1].last if is_timely else {}, levels, swept)
            if is_timely:
                memory.follow(request, levels, swept)
        memory.train(outcomes)
        memory.remember(lessons)

    def note_window_ask(self) -> None:
        """Count an answer that asks for a training sweep, which may never come."""
        wait, now, (few, many) = self._state.wait, self._site.ledger.now, _UNANSWERED_SWEEPS
        if wait.asked >= many or (wait.asked >= few and now - wait.since > OVERDUE_S):
            self._tell_of_missing_sweeps()
        wait.since = wait.since if wait.asked else now
        wait.asked += 1

    def candidates_for(self, confidence: float, scores: list[float], limit: int) -> int:
        """How many of the answering contender's beams reach a confidence."""
        source = _scored_as(self._state.tally.source)
        return self._calibration.count(source, scores, confidence, limit)

    def calibrate_anew(self) -> None:
        """Earlier sweeps speak of another forest."""
        self._calibration, self._state.calibrated_from = Calibration(), self._sightings.added

    def withheld(self) -> str | None:
        """Why a site in a window has no accuracy, where the audits do not say."""
        if self._state.wait.told:
            return self._missing_sweeps()
        if (wanted := self._state.window_left) and not self._site.ledger.audits:
            return f"audits begin after the training window, which lacks {wanted} sweeps"
        return None

    def recall(self) -> None:
        """Rebuild the calibration and the memory from the latest samples."""
        self._calibration = Calibration()
        for payload in self._sightings.packed(self._state.calibrated_from):
            self._calibration.add(SIGHTING.validate_json(payload))
        payloads = (
            *self._sweeps.packed(self._sweeps.added - _RECALLED_SWEEPS),
            *self._partial.packed(self._partial.added - _RECALLED_SAMPLES),
        )
        self._memory.relearn(sorted(map(SAMPLE.validate_json, payloads), key=itemgetter("order")))

    def _read(
        self, feedback: Feedback, offered: Collection[str], purpose: Purpose | None
    ) -> tuple[str | None, Levels]:
        """What the feedback holds, and the levels of its destinations. Counts what it cost."""
        state, levels = self._state, feedback["rsrp_dbm"]
        if purpose != "training" or (state.was_blind and state.window_left):
            state.requests += 1
            state.beams_measured += max(len(offered), len(levels) if purpose else 0)
        is_free = not purpose and goes_beyond_offer(feedback)
        state.free_measurements += is_free
        reported = reported_in(feedback) if purpose or is_free else "offered"
        swept = reported in _SWEPT
        if not swept and len(levels) < len(offered) and feedback.get("reported"):
            # This client leaves out the offered beams that were too weak.
            levels = dict.fromkeys(offered) | levels
        levels = destinations(levels, feedback["request"]["serving_beam"])
        # A sweep needs no nulls: what it does not name, it did not hear.
        return reported, heard(levels) if swept else levels

    def _is_in_time(self, feedback: Feedback, purpose: Purpose | None) -> bool:
        """Without `time`, a sweep is late if feedback on a much later request has overtaken it."""
        asked, measured = feedback["request"]["time"], feedback.get("time")
        if not purpose:
            self._latest_asked = asked
        measured = self._latest_asked if measured is None else measured
        return measured - asked <= self._settings.max_audit_delay_s

    def _keep(self, request: Request, last: Levels, levels: Levels, swept: bool) -> None:
        request = {**request, "rsrp_dbm": strongest_levels(last, _KEPT_LEVELS)}
        # Only a regression of every level learns from a sweep's weak beams.
        if swept and self._settings.target != "rsrp":
            levels = strongest_levels(levels, _KEPT_LEVELS)
        # A sweep that heard nothing is kept only for its id, and must not displace a real one.
        swept, order = swept and bool(levels), self._sweeps.added + self._partial.added
        sample = {"order": order, "sweep": swept, "request": request, "rsrp_dbm": levels}
        (self._sweeps if swept else self._partial).add(request["id"], sample)

    def _take_sweep(
        self,
        feedback: Feedback,
        reported: str | None,
        levels: dict[str, float],
        in_time: bool,
        counts: bool,
    ) -> None:
        """Feedback on an answer that asked for a sweep. Only a real one has `levels` here."""
        request, answer, state = feedback["request"], feedback["candidates"], self._state
        purpose = answer["sweep"]
        is_current = answer["model_version"] >= state.judged_from
        if purpose == "audit" and is_current:
            self._audit(feedback, reported, levels, in_time)
        if in_time and is_current and reported in _SWEPT:
            self._weigh_doubts(request, answer, levels)
        if levels and in_time and is_current and purpose == "audit":
            sighting = sight_best(_rankings(answer), levels)
            if sighting["best"] and request["id"] not in self._sightings:
                self._sightings.add(request["id"], sighting)
                self._calibration.add(sighting)
        if not state.window_left:
            return
        # One that names only offered beams may be true, if the client has ever shown a sweep.
        if levels or (reported is None and self._sweeps.added and feedback["rsrp_dbm"]):
            state.wait = Wait()
            if counts:
                self._site.fill_window()
        elif reported in (None, "offered") or not self._sweeps.added:
            state.wait.false_sweeps += 1
            if state.wait.false_sweeps >= _FALSE_SWEEPS:
                self._tell_of_missing_sweeps()

    def _weigh_doubts(self, request: Request, answer: Candidates, levels: dict[str, float]) -> None:
        """What a sweep says of the sign that came with it, and of a forest on probation."""
        state, ue, rankings = self._state, self._memory.ues.get(request["ue"]), _rankings(answer)
        if ue and ue.sign and FOREST in rankings:
            near = max(len(answer["beams"]), self._tuning.lost_place)
            was_lost = bool(levels) and place_of_best(rankings[FOREST][0], levels) >= near
            # In a window the memory is always fresh, which says nothing of the other signs.
            if answer["sweep"] != "training" or ue.sign == "moved":
                note_payoff(ue.sign, state.payoffs, was_lost)
            ue.sign = None
        if state.probation is not None and levels and PARTS["model"] in rankings:
            place = place_of_best(rankings[PARTS["model"]][0], levels)
            state.probation += 1 if place < max(len(answer["beams"]), 3) else -1

    def _audit(
        self, feedback: Feedback, reported: str | None, levels: dict[str, float], in_time: bool
    ) -> None:
        request, answer, ledger = feedback["request"], feedback["candidates"], self._site.ledger
        ledger.settle(request["id"])
        if reported in (None, "offered"):
            return ledger.miss(
                "named only offered beams; measure every beam, and say so in `reported`"
            )
        if not in_time:
            allowed_s = self._settings.max_audit_delay_s
            return ledger.miss(
                f"came over {allowed_s:g} s late; measure at once, and say when in `time`"
            )
        ledger.receive()
        if levels:
            ranked = {name: beams for name, (beams, _) in _rankings(answer).items()}
            ranked[ANSWER] = ranked.get(_scored_as(answer["source"]), answer["beams"])
            is_cut = reported == "strongest"
            ledger.score(
                request["id"], *score_audit(request, answer["beams"], ranked, levels, is_cut)
            )
        return None

    def _tell_of_missing_sweeps(self) -> None:
        if not self._state.wait.told:
            self._state.wait.told = True
            self._site.emit("sweeps_missing", reason=self._missing_sweeps())

    def _missing_sweeps(self) -> str:
        wait = self._state.wait
        came = "feedback names no beam beyond the offer" if wait.false_sweeps else "none came back"
        return (
            f"the site stays in training because its client does not sweep: {wait.asked} answers "
            f"asked for a sweep, and {came}; when `sweep` is set, measure every beam, say so "
            "in `reported`, and repeat `candidates`"
        )


def _surprises(offered: Collection[str], levels: Levels) -> bool:
    """Whether the best beam was not in the first third of the offer."""
    found = [level for level in levels.values() if level is not None]
    favourites = islice(offered, ceil(len(offered) / 3))
    return bool(found) and max(found) not in map(levels.get, favourites)


def _scored_as(source: str) -> str:
    return FOREST if source == MEMORY else source


def _rankings(answer: Candidates) -> dict[str, tuple[list[str], list[float]]]:
    """Those that the answer carried, by the names that they are scored under."""
    rankings, scores = answer.get("rankings", {}), answer.get("ranking_scores", {})
    return {
        _scored_as(name): (rankings[name], scores.get(name, []))
        for name in (FOREST, MEMORY, *RIVALS, *PARTS.values())
        if name in rankings
    }
