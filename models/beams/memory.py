"""A site's memory of its UEs, joined with its forest: the ranking that usually answers."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from math import inf, nan
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.beams import Request
from semiblind.contracts.limits import MAX_BEAMS
from semiblind.models.beams import evidence
from semiblind.models.beams.features import SERVING, request_row
from semiblind.models.beams.ranking import CHUNK_REQUESTS, Model, Ranked
from semiblind.models.ues import UeTable
from semiblind.names import natural_order

SPARE_BEAMS = 256
"""Beams that no fitted model knows, and that are kept when the rest of those are let go."""

_NO_VOTES = np.empty((CHUNK_REQUESTS, 0))
_NO_BEAMS, _NO_LEVELS = np.empty(0, np.intp), np.empty(0)


class Weights(NamedTuple):
    """The part of a memory that is saved. The rest comes back from the latest samples."""

    weights: tuple[float, ...] = evidence.FIRST_WEIGHTS
    gradients: tuple[float, ...] = (1.0,) * evidence.KINDS
    scales: tuple[float, ...] = evidence.FIRST_SCALES


Measured = tuple[Request, Mapping[str, float | None], bool]
"""A request, the levels in its feedback, and whether that was a sweep."""


class _Numbers(dict[str, int]):
    """Numbers each new beam, while there is room."""

    room = MAX_BEAMS

    def __missing__(self, beam: str) -> int:
        return self.setdefault(beam, len(self)) if len(self) < self.room else -1


class Memory:
    """Acts at once, with no fit. Its first beam numbers are those of the model's votes."""

    def __init__(self, max_ues: int, saved: Weights | None = None) -> None:
        saved = saved or Weights()
        if list(map(len, saved)) != list(map(len, Weights())) or min(saved.gradients) <= 0:
            raise ValueError("the saved weights are not those of a beam learner")
        self.model: Model | None = None
        self._max_ues = max_ues
        self._ues = UeTable(max_ues, self._clear_slot)
        self._numbers = _Numbers()
        self._names = np.empty(0, object)
        self._fitted: Sequence[str] = []
        weights = np.array([saved.weights, saved.gradients])
        self._state = evidence.new_state(weights, np.abs(saved.scales))
        self.forget_silent = self._ues.forget_silent

    @property
    def beams_known(self) -> int:
        """How many beams it can offer."""
        return len(self._numbers)

    def saved(self) -> Weights:
        """Rounded, since counters are written often."""
        parts = (*self._state.weights.tolist(), self._state.scales.tolist())
        return Weights(*(tuple(float(f"{value:.3g}") for value in part) for part in parts))

    def use(self, model: Model | None, fitted_beams: Sequence[str]) -> None:
        """Take a model's votes from now on, and let go of most beams that no fit has seen."""
        self._make_room()
        if not (self._numbers or model or fitted_beams):
            return
        self.model, self._fitted, old, state = model, fitted_beams, self._numbers, self._state
        kept = dict.fromkeys([*(model.beams if model else ()), *fitted_beams])
        spare = [beam for beam in self.commonest() if beam not in kept][:SPARE_BEAMS]
        names = [*kept, *natural_order(spare)]
        self._numbers = _Numbers(zip(names, range(len(names)), strict=True))
        self._numbers.room = len(names) + MAX_BEAMS
        # The last place serves -1, which stands for no beam.
        moved = np.array([*(self._numbers.get(beam, -1) for beam in old), -1])
        tables = state.ues, state.ue_strong, state.follows, state.place_beams, state.answer_strong
        for beams in (*(table[..., 0] for table in tables), state.answer_beams[..., -1]):
            beams[:] = moved[beams.astype(np.intp)]
        before = [old.get(beam, -1) for beam in names]
        self._names = np.array(names, object)
        self._state = state._replace(
            common=_padded(state.common, len(old) + 1)[before],
            follows=_padded(state.follows, len(old) + 1)[before],
        )

    def rank(
        self, requests: Sequence[Request], depths: Sequence[int], keys: Sequence[int] = ()
    ) -> list[Ranked]:
        """For each request, up to its depth of beams.

        With each one's `answer_key` these are answers, whose feedback will train the weights.
        """
        if len(requests) > CHUNK_REQUESTS:
            starts = range(0, len(requests), CHUNK_REQUESTS)
            chunks = [slice(start, start + CHUNK_REQUESTS) for start in starts]
            return [each for at in chunks for each in self.rank(requests[at], depths[at], keys[at])]
        numbers, slot_of = self._numbers, self._ues.get
        beams: list[int] = []
        levels: list[float | None] = []
        values: list[Any] = []
        spans, stop = [], 0
        for request, depth, key in zip(requests, depths, keys or repeat(0), strict=False):
            if given := request.get("rsrp_dbm"):
                beams += self._numbered(given)
                levels += given.values()
            row, slot = request_row(request, numbers), slot_of(request["ue"])
            count = depth if depth < len(numbers) else len(numbers) - (row[SERVING] >= 0)
            values += row
            values += (row[0], row[1], request["serving_rsrp_dbm"], row[SERVING], request["time"])
            values += (-1 if slot is None else slot, key, len(beams), count)
            spans.append(slice(stop, stop := stop + count))
        rows, model = _table(values, len(requests)), self.model
        votes = _NO_VOTES if model is None else model.row_votes(rows)
        found, parts = evidence.rank(self._make_room(), rows, votes, *_flat(beams, levels), stop)
        names, scores = self._names.take(found).tolist(), (parts / evidence.WHOLE_SCORE).tolist()
        return [(names[span], scores[span]) for span in spans]

    def learn(self, feedback: Sequence[Measured]) -> None:
        """Remember feedback, and train the weights on the answers that it follows."""
        if not feedback:
            return
        if len(self._numbers) >= self._numbers.room:
            self.use(self.model, self._fitted)
        numbers, number, visit = self._numbers, self._numbers.__getitem__, self._ues.visit
        beams: list[int] = []
        levels: list[float | None] = []
        values: list[Any] = []
        for request, measured, swept in feedback:
            get = request.get
            if swept and not numbers:
                # Neighbouring numbers should be neighbouring beams, as they are after a fit.
                names = natural_order([*measured, request["serving_beam"]])
                numbers.update(zip(names, range(MAX_BEAMS), strict=False))
            if given := request.get("rsrp_dbm"):
                beams += self._numbered(given)
                levels += given.values()
            given_end, found = len(beams), measured.values()
            beams += map(number, measured) if swept or all(found) else self._numbered(measured)
            levels += found
            serving, key = number(request["serving_beam"]), answer_key(request)
            values += (
                get("x_m"),
                get("y_m"),
                request["serving_rsrp_dbm"],
                serving,
                request["time"],
            )
            values += (visit(request["ue"]), key, given_end, len(beams), swept)
        evidence.learn(self._make_room(), _table(values, len(feedback)), *_flat(beams, levels))

    def relearn(self, feedback: Sequence[Measured]) -> None:
        """Remember feedback from before a restart, which the saved scales have already seen."""
        scales = self._state.scales.copy()
        self.learn(feedback)
        self._state.scales[:] = scales

    def heard_at(self, ue: str) -> float:
        """The time of the request behind a UE's latest feedback; NaN if it has had none."""
        slot = self._ues.get(ue)
        return nan if slot is None else float(self._state.heard_at[slot])

    def last_heard(self, ue: str) -> list[str]:
        """The beams of a UE's latest feedback, strongest first, then those of earlier feedback."""
        if (slot := self._ues.get(ue)) is None:
            return []
        ordered = sorted(
            (level if level == level else -inf, recent, int(beam))
            for beam, level, recent, *_ in self._state.ues[slot].tolist()
            if beam >= 0 and level != -inf
        )
        return [self._names[beam] for _, _, beam in reversed(ordered)]

    def commonest(self, count: int | None = None) -> list[str]:
        """Beams by how often they have lately been strong, for any UE."""
        beams: list[str] = self._names[(-self._state.common).argsort()[:count]].tolist()
        return beams

    def _numbered(self, levels: Mapping[str, float | None]) -> Iterable[int]:
        """A beam that was never heard gets no number, or it would be offered."""
        numbers = self._numbers
        return [numbers.get(b, -1) if level is None else numbers[b] for b, level in levels.items()]

    def _make_room(self) -> evidence.State:
        state, known = self._state, len(self._numbers)
        if known > len(self._names):
            self._names = np.array(list(self._numbers), object)
            self._state = state = state._replace(
                common=_padded(state.common, known), follows=_padded(state.follows, known)
            )
        return state

    def _clear_slot(self, slot: int) -> int:
        state = self._state
        if slot >= len(state.ues):
            size = min(slot + slot // 2 + 8, self._max_ues)
            self._state = state = state._replace(
                ues=_padded(state.ues, size),
                ue_strong=_padded(state.ue_strong, size),
                heard_at=_padded(state.heard_at, size),
            )
        state.ues[slot, :, evidence.BEAM], state.heard_at[slot] = -1, nan
        return slot


def answer_key(request: Request) -> int:
    """A checksum that ties feedback to its answer."""
    return crc32(request["id"].encode())


def _table(values: list[Any], rows: int) -> FloatArray:
    return np.fromiter(values, np.float64, len(values)).reshape(rows, -1)


def _flat(beams: list[int], levels: list[float | None]) -> tuple[Any, Any]:
    if not beams:
        return _NO_BEAMS, _NO_LEVELS
    return np.fromiter(beams, np.intp, len(beams)), np.fromiter(levels, np.float64, len(levels))


def _padded(array: FloatArray, length: int) -> FloatArray:
    longer = np.zeros((length, *array.shape[1:]), array.dtype)
    longer[: len(array)] = array
    return longer
