"""What a base station must remember between an answer and that UE's next message, by app."""

from collections.abc import Iterable, Mapping
from time import time as clock
from typing import Any

from cachetools import FIFOCache

from semiblind.contracts.beams import (
    Candidates,
    Feedback,
    Reported,
    Request,
    strongest_levels,
    with_serving,
)
from semiblind.contracts.decoupling import Decision, Report
from semiblind.contracts.fields import Purpose
from semiblind.errors import UserError

REMEMBERED = 100_000
"""The latest UEs that owe a measurement, or requests that may still get feedback."""


class DecouplingBooks:
    """What each UE has been asked to measure."""

    def __init__(self) -> None:
        self.asked = FIFOCache[tuple[str, str], Purpose](REMEMBERED)
        """By cluster and UE."""

    def complete(self, report: Report) -> None:
        """Say what its measurement is for."""
        # An ask holds for one report. A later measurement is the UE's own choice, and no audit.
        purpose = self.asked.pop((report["cluster"], report["ue"]), None)
        if purpose and report.get("mmwave") is not None:
            report.setdefault("measured_for", purpose)

    def note(self, report: Report, decision: Decision, on_wall_clock: bool) -> None:
        """An audit outranks any other ask."""
        ue = report["cluster"], report["ue"]
        if decision["measure_next"] and self.asked.get(ue) != "audit":
            self.asked[ue] = decision["measure_next"]


class BeamBooks:
    """The requests that await feedback, and the levels that each UE measured last."""

    def __init__(self) -> None:
        self._open = FIFOCache[str, tuple[Request, bool]](REMEMBERED)
        self._last_levels = FIFOCache[str, dict[str, float | None]](REMEMBERED)

    def complete(self, request: Request) -> None:
        """Add the UE's last levels: to one request only, as they soon grow old."""
        if last := self._last_levels.pop(request["ue"], None):
            request.setdefault("rsrp_dbm", last)

    def note(self, request: Request, answer: Candidates, on_wall_clock: bool) -> None:
        """`on_wall_clock` if the request's `time` was left out."""
        self._open[request["id"]] = request, on_wall_clock

    def feedback(
        self,
        answer: Candidates,
        rsrp_dbm: Mapping[str, float | None],
        reported: Reported | None,
        time: float | None,
    ) -> dict[str, Any]:
        """The message, unchecked. See `Station.feed_back`."""
        if answer["id"] not in self._open:
            raise UserError(
                f"answer {answer['id']!r} has had its feedback, or is not among the latest "
                f"{REMEMBERED:,} that were asked for here"
            )
        request, on_wall_clock = self._open[answer["id"]]
        if time is None:
            time = clock() if on_wall_clock else request["time"]
        reported = reported or _as_told(request, answer, rsrp_dbm)
        feedback = {
            "request": request,
            "rsrp_dbm": dict(rsrp_dbm),
            "reported": reported,
            "time": time,
        }
        is_offer = reported == "offered" and list(rsrp_dbm) == answer["beams"]
        return feedback if is_offer and not answer["sweep"] else feedback | {"candidates": answer}

    def close(self, feedback: Feedback) -> None:
        """The feedback has been sent."""
        request = feedback["request"]
        self._open.pop(request["id"], None)
        levels = with_serving(request, feedback["rsrp_dbm"])
        self._last_levels[request["ue"]] = strongest_levels(levels)


BOOKS: dict[str, type[DecouplingBooks | BeamBooks]] = {
    "decoupling": DecouplingBooks,
    "beams": BeamBooks,
}


def _as_told(request: Request, answer: Candidates, beams: Iterable[str]) -> Reported | None:
    """None for a sweep that has just the offer, while the site knows of more: it may be false."""
    if not answer["sweep"]:
        return "offered"
    known = answer.get("rankings", {}).get(answer["source"], ())
    is_offer = set(answer["beams"]) == set(beams) - {request["serving_beam"]}
    return None if is_offer and len(known) > len(answer["beams"]) else "all"
