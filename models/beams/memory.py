"""A site's memory of beams and UEs, joined with its forest: the ranking that usually answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from semiblind.arrays import padded
from semiblind.contracts.beams import Request, with_serving
from semiblind.contracts.limits import MAX_BEAMS
from semiblind.models.beams import evidence
from semiblind.models.beams.doubt import BeamUe
from semiblind.models.beams.evidence import KINDS, REMEMBERED_BEAMS, SHARE, STRONG_BEAMS
from semiblind.models.beams.features import Levels, levels_of, table_of
from semiblind.models.beams.lessons import LESSON, remember, train
from semiblind.models.beams.ranking import Model, Ranked
from semiblind.models.beams.samples import Sample
from semiblind.models.beams.tuning import Evidence, Tuning
from semiblind.models.beams.waiting import NO_SLOT, SLOTS, Waiting
from semiblind.models.compiled import as_record, records_of
from semiblind.models.ues import UeTable

_NUMBERED = re.compile(r"(.*?)(\d{0,9})", re.DOTALL)


@dataclass(slots=True)
class Learned:
    """The part of a memory that is saved. The rest comes back from the latest samples."""

    weights: dict[str, tuple[float, float]] = field(default_factory=dict)
    """By kind of evidence, each with the sum of its squared gradients."""
    lead_db: float = 1.0
    leads: float = 0.0
    gap_s: float = 0.0
    """The median time between a UE's feedback, so that the clock may have any unit."""


class Lesson(NamedTuple):
    """A feedback that teaches the site, and what was known of its UE before."""

    request: Request
    last: Levels
    fresh: float
    levels: Levels
    """Without the serving beam."""
    swept: bool


class Memory:
    """Acts at once, with no fit."""

    def __init__(self, max_ues: int, tuning: Tuning, learned: Learned) -> None:
        """ValueError if `learned` is damaged."""
        first = tuning.first_weights._asdict()
        saved = (learned.weights.get(kind, (weight, 1.0)) for kind, weight in first.items())
        weights, gradients = zip(*saved, strict=True)
        if min(gradients) <= 0 or learned.lead_db <= 0:
            raise ValueError("the saved weights are not those of a beam learner")
        self._site = np.array([(weights, gradients, learned.lead_db, learned.leads)], evidence.SITE)
        self._tuning, self._gap_s = tuning, learned.gap_s
        self.ues = UeTable(max_ues, BeamUe)
        used = np.array([kind not in tuning.left_out for kind in Evidence._fields], float)
        is_forest = np.arange(KINDS) == evidence.KIND.forest
        self._masks = np.array([used, is_forest, used * ~is_forest])
        self.model: Model | None = None
        self._clear()

    def _clear(self) -> None:
        self.numbers: dict[str, int] = {}
        """Of every beam that it can offer. One that was never heard gets none."""
        self._names = np.empty(0, object)
        self._waiting = Waiting()
        self._state = evidence.State(
            tuning=as_record(self._tuning),
            site=self._site,
            gains=np.array(self._tuning.gains, np.float32),
            beams=np.zeros(0, evidence.BEAM),
            followers=np.zeros((0, REMEMBERED_BEAMS), SHARE),
            steps=np.zeros((3, 2 * evidence.LONGEST_STEP + 1), np.float32),
            held=np.zeros(2, np.int64),
            places_m=np.zeros((2, evidence.PLACES)),
            place_shares=np.zeros((evidence.PLACES, STRONG_BEAMS), SHARE),
            sweeps_dbm=np.zeros((0, evidence.SWEEPS), np.float32),
            sweep_shares=np.zeros((evidence.SWEEPS, STRONG_BEAMS), SHARE),
            voted=np.zeros(0, np.intp),
            offered=np.zeros((SLOTS, evidence.TRAINED_BEAMS), evidence.OFFERED),
        )
        self.use(self.model)

    def saved(self) -> Learned:
        """Rounded, since counters are written often."""
        weights, gradients, lead_db, leads = self._site[0].tolist()
        pairs = zip(weights.round(3).tolist(), gradients.round(1).tolist(), strict=True)
        by_kind = dict(zip(Evidence._fields, pairs, strict=True))
        return Learned(by_kind, round(lead_db, 3), leads, float(f"{self._gap_s:.3g}"))

    def use(self, model: Model | None) -> None:
        """Take a model's votes from now on."""
        self.model, numbers, beams = model, self.numbers, model.beams if model else []
        voted = np.array([numbers.setdefault(beam, len(numbers)) for beam in beams], np.intp)
        self._state, self._most_beams = self._state._replace(voted=voted), len(beams) + MAX_BEAMS
        self._to_model = np.full(len(numbers), -1)
        self._to_model[voted] = range(len(beams))

    def trust_forest(self, share: float) -> None:
        """Give the forest's votes this share of their first weight, and learn that anew."""
        self._site["weights"][0, evidence.KIND.forest] = share * self._tuning.first_weights.forest
        self._site["gradients"][0, evidence.KIND.forest] = 1

    def tidy(self, now: float) -> None:
        """Call before each batch. A site that has met too many beams starts its memory anew."""
        self.ues.forget_silent(now)
        if len(self.numbers) >= self._most_beams:
            self._clear()

    def note(self, request: Request) -> int:
        """Number the beams that a request has heard. Returns how many are then known."""
        self._number(request["serving_beam"], request.get("rsrp_dbm") or {})
        return len(self.numbers)

    def rank(
        self,
        requests: Sequence[Request],
        depth: int,
        known: Sequence[int],
        *,
        parts: bool = False,
        answers: bool = False,
    ) -> list[list[Ranked]]:
        """The ranking of each request; with `parts`, also the forest's and the memory's alone.

        `known` is from `note`. The feedback on `answers` will train the weights.
        """
        last: list[Levels] = []
        asks: list[float] = []
        for request, count in zip(requests, known, strict=True):
            levels, fresh = self.last_levels(request)
            last.append(levels)
            asks += fresh, count, self._waiting.hold(request["id"]) if answers else NO_SLOT
        state, table = self._make_room(), table_of(requests, last, self.numbers.get)
        votes = self.model.table_votes(table, self._to_model) if self.model else None
        found, scores = evidence.rank(
            tuple(state),
            tuple(table),
            records_of(asks, evidence.ASK),
            np.zeros((len(requests), 0)) if votes is None else votes,
            self._masks if parts else self._masks[:1],
            depth,
        )
        names, scores = self._names[found].tolist(), scores.round(5).tolist()
        # All but the serving beam can be offered.
        return [
            [(beams[: n - 1], own[: n - 1]) for beams, own, n in zip(*each, known, strict=True)]
            for each in zip(names, scores, strict=True)
        ]

    def follow(self, request: Request, levels: Levels, swept: bool) -> None:
        """Remember what a UE has measured, for its next request. `levels` lack the serving beam."""
        self._number(request["serving_beam"], levels)
        self.ues.visit(request["ue"]).note_feedback(request, levels, swept)

    def lesson(self, request: Request, levels: Levels, swept: bool) -> Lesson:
        """Call before `follow`."""
        ue = self.ues.get(request["ue"])
        if ue and ue.heard_at is not None and (gap_s := abs(request["time"] - ue.heard_at)):
            self._gap_s = self._gap_s * (1.1 if gap_s > self._gap_s else 1 / 1.1) or gap_s
        return Lesson(request, *self.last_levels(request), levels, swept)

    def train(self, feedback: Sequence[tuple[str, Levels | None, bool]]) -> None:
        """Each is an id, its levels or None if it should not count, and whether it was a sweep."""
        found = []
        for request_id, levels, swept in feedback:
            if (slot := self._waiting.release(request_id)) != NO_SLOT and levels:
                found.append((slot, swept, levels))
        if found:
            slots, sweeps, measured = zip(*found, strict=True)
            table = levels_of(measured, self.numbers.get)
            train(tuple(self._state), np.array(slots), np.array(sweeps), table)

    def remember(self, lessons: Sequence[Lesson]) -> None:
        """Keep feedback for all UEs."""
        values: list[float] = []
        found: list[Levels] = []
        for request, _, fresh, levels, swept in lessons:
            values += fresh, swept
            found.append(with_serving(request, levels))
        if lessons:
            (requests, last, *_), number = zip(*lessons, strict=True), self.numbers.get
            state, table = tuple(self._make_room()), tuple(table_of(requests, last, number))
            remember(state, table, records_of(values, LESSON), levels_of(found, number))

    def relearn(self, samples: Sequence[Sample]) -> None:
        """Remember feedback from before a restart, which the saved scales have already seen."""
        site, gap_s, lessons = self._site.copy(), self._gap_s, []
        for sample in samples:
            feedback = sample["request"], sample["rsrp_dbm"], sample["sweep"]
            lessons.append(self.lesson(*feedback))
            self.follow(*feedback)
        self.remember(lessons)
        self._site[:], self._gap_s = site, gap_s

    def last_levels(self, request: Request) -> tuple[Levels, float]:
        """Those that the request brings, or else those of its UE's latest feedback.

        With their freshness: 1 if they are no older than is usual, down to 0 for a stranger.
        """
        if brought := request.get("rsrp_dbm"):
            return brought, 1.0
        ue = self.ues.get(request["ue"])
        if ue is None or ue.heard_at is None:
            return {}, 0.0
        overdue = abs(request["time"] - ue.heard_at) / self._gap_s - 1 if self._gap_s else 0
        return ue.last, 1 / (1 + overdue / self._tuning.halving_gaps) if overdue > 0 else 1.0

    def commonest(self, count: int) -> list[str]:
        """Beams by how often they have lately been strong, for any UE."""
        order = np.argsort(-self._make_room().beams["common"], kind="stable")
        beams: list[str] = self._names[order[:count]].tolist()
        return beams

    def lately_strong(self) -> list[str]:
        """The beams that make up most of recent feedback."""
        is_strong = self._make_room().beams["common"] > 0.5
        beams: list[str] = self._names[is_strong].tolist()
        return beams

    def _number(self, serving_beam: str, levels: Levels) -> None:
        numbers = self.numbers
        if serving_beam not in numbers or not numbers.keys() >= levels.keys():
            for beam in (serving_beam, *(b for b, level in levels.items() if level is not None)):
                if len(numbers) < self._most_beams:
                    numbers.setdefault(beam, len(numbers))

    def _make_room(self) -> evidence.State:
        state, old, known = self._state, len(self._names), len(self.numbers)
        if known > old:
            self._names = np.array(list(self.numbers), object)
            self._to_model = np.append(self._to_model, [-1] * known)[:known]
            grown = ("beams", "followers", "sweeps_dbm")
            state = state._replace(**{name: padded(getattr(state, name), known) for name in grown})
            state.beams[old:] = [(0, *_split(name)) for name in self._names[old:]]
            self._state = state
        return state


def _split(name: str) -> tuple[int, int]:
    """A checksum of all but the number at the end of a beam's name, and that number."""
    match: Any = _NUMBERED.fullmatch(name)
    return crc32(match[1].encode()), int(match[2] or 0)
