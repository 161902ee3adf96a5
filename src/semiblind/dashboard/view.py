"""The part of an app's scopes that one visitor is looking at."""

import heapq
import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from semiblind.contracts.beams import BeamSnapshot
from semiblind.contracts.decoupling import DecouplingSnapshot
from semiblind.dashboard.scope import Scope

LISTED_SCOPES = 12
MAPPED_SCOPES = 19
"""A site and the two rings around it, on a hexagonal grid."""


class Choice(NamedTuple):
    """A visitor's chosen scope, and the text that the names in the list should contain."""

    scope: str | None = None
    search: str = ""


class _Heard(NamedTuple):
    scope: Scope
    latest: DecouplingSnapshot | BeamSnapshot
    stale: bool


def app_view(scopes: Iterable[Scope], choice: Choice, now: float) -> dict[str, object] | None:
    """None until the app has sent a snapshot."""
    heard = [_Heard(s, s.latest, s.is_stale(now)) for s in scopes if s.latest is not None]
    if not heard:
        return None
    search = choice.search.casefold()
    found = [each for each in heard if search in each.scope.name.casefold()]
    listed = sorted(heapq.nsmallest(LISTED_SCOPES, found, key=_need_of_attention), key=_by_name)
    chosen = next((each for each in heard if each.scope.name == choice.scope), None) or min(
        found or heard, key=lambda each: (each.stale, _by_name(each))
    )
    return {
        "scopes": len(heard),
        "stale_scopes": sum(each.stale for each in heard),
        "answers_per_s": sum(each.latest["answers_per_s"] for each in heard if not each.stale),
        "silent_s": now - max(each.scope.heard_at for each in heard),
        "found": len(found),
        "listed": [
            {
                "scope": scope.name,
                "phase": latest["phase"],
                "accuracy": latest["accuracy"],
                "stale": stale,
            }
            for scope, latest, stale in listed
        ],
        "chosen": {
            "latest": chosen.latest,
            "stale": chosen.stale,
            "silent_s": now - chosen.scope.heard_at,
            **chosen.scope.past(chosen.latest["time"]),
        },
        "map": [
            {
                "scope": each.scope.name,
                "sites": each.scope.sites,
                "ues": each.latest["ues"] if each is chosen or not each.stale else [],
            }
            for each in _neighbourhood(chosen, heard)
        ],
    }


def _by_name(each: _Heard) -> tuple[int, str]:
    """Puts s2 before s10."""
    return len(each.scope.name), each.scope.name


def _need_of_attention(each: _Heard) -> tuple[bool, float, tuple[int, str]]:
    accuracy = each.latest["accuracy"]
    return each.stale, math.inf if accuracy is None else accuracy, _by_name(each)


def _neighbourhood(chosen: _Heard, heard: Sequence[_Heard]) -> list[_Heard]:
    """Each scope may have its own origin, so only scopes with an announced layout share a map."""
    if not chosen.scope.sites:
        return [chosen]

    def place(each: _Heard) -> tuple[float, float]:
        return each.scope.sites[0]["x_m"], each.scope.sites[0]["y_m"]

    others = [e for e in heard if e.scope.sites and e is not chosen and e.stale == chosen.stale]
    near = heapq.nsmallest(
        MAPPED_SCOPES - 1, others, key=lambda e: math.dist(place(e), place(chosen))
    )
    return [chosen, *near]
