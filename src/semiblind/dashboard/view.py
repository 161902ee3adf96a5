"""The part of an app's scopes that one visitor is looking at."""

import heapq
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from semiblind.dashboard.flow import Trouble
from semiblind.dashboard.scope import Scope, State

LISTED_SCOPES = 24
MAPPED_SCOPES = 19
"""A site and the two rings around it, on a hexagonal grid."""

_TROUBLE = ("stale", "behind")
_ORDER = {"stale": 0, "behind": 1, "scored": 2, "unscored": 3, "training": 4, "idle": 5}

_States = dict[Scope, State]


def app_view(
    app: str,
    scopes: Mapping[str, Scope],
    query: Mapping[str, str],
    now: float,
    trouble: Trouble | None,
) -> dict[str, object] | None:
    """None while the app has no scope. `chosen` is None if the one asked for is not among them."""
    states = {scope: _state(scope, now, trouble) for scope in scopes.values() if scope.latest}
    if not states:
        return None
    search = query.get(f"{app}_search", "").casefold()
    found = {
        scope: state
        for scope, state in states.items()
        if query.get(f"{app}_state") in (None, state) and search in scope.name.casefold()
    }
    listed = _most_in_need(found)
    if wanted := query.get(app):
        chosen = scopes.get(wanted)
    else:
        shown = listed or _most_in_need(states)
        chosen = next((scope for scope in shown if states[scope] != "stale"), shown[0])
    if chosen not in states:
        chosen = None
    elif chosen in found and chosen not in listed:
        listed.append(chosen)
    live = [scope for scope, state in states.items() if state != "stale"]
    busy = [scope for scope in live if states[scope] != "idle"]
    scored = [scope for scope in busy if scope.accuracy is not None]
    worst = min(scored, key=_by_accuracy) if len(scored) > 1 else None
    return {
        "scopes": len(states),
        "states": Counter(states.values()),
        "answers_per_s": sum(scope.latest["answers_per_s"] for scope in busy),
        "heard_at": max(scope.heard_at for scope in states),
        "answered_at": max(scope.answered_at for scope in states),
        "lag_s": max((scope.lag_s for scope in live), default=0),
        "found": len(found),
        "listed": [
            {
                "scope": scope.name,
                "state": states[scope],
                "accuracy": scope.latest["accuracy"],
                "worst": scope is worst,
            }
            for scope in listed
        ],
        "chosen": chosen and _in_full(chosen, states),
    }


def _state(scope: Scope, now: float, trouble: Trouble | None) -> State:
    """What holds for the whole app is newer than a scope's last snapshot."""
    state = scope.state(now)
    if trouble is None or state == "stale":
        return state
    return "stale" if trouble.kind == "unanswered" else "idle"


def _most_in_need(found: _States) -> list[Scope]:
    """Those in trouble, then the least accurate. Neither kind can crowd out the other."""

    def need(scope: Scope) -> tuple[Any, ...]:
        state = found[scope]
        if state in ("scored", "unscored", "training") and scope.accuracy is not None:
            return _ORDER["scored"], _by_accuracy(scope)
        return _ORDER[state], scope.sort_key

    troubled, others = (
        heapq.nsmallest(LISTED_SCOPES, [s for s in found if (found[s] in _TROUBLE) is kind], need)
        for kind in (True, False)
    )
    room = max(LISTED_SCOPES // 2, LISTED_SCOPES - len(others))
    return (troubled[:room] + others)[:LISTED_SCOPES]


def _by_accuracy(scope: Scope) -> tuple[Any, ...]:
    return scope.accuracy, scope.sort_key


def _in_full(chosen: Scope, states: _States) -> dict[str, object]:
    return {
        "latest": chosen.latest | ({"answers_per_s": 0} if states[chosen] == "idle" else {}),
        "state": states[chosen],
        "heard_at": chosen.heard_at,
        "answered_at": chosen.answered_at,
        "audited_at": chosen.audited_at,
        "lag_s": chosen.lag_s,
        **chosen.past(),
        "map": [
            {
                "scope": scope.name,
                "sites": scope.sites,
                "ues": scope.latest["ues"] if scope is chosen or states[scope] != "stale" else [],
            }
            for scope in (chosen, *_neighbours(chosen, states))
        ],
    }


def _neighbours(chosen: Scope, states: _States) -> list[Scope]:
    """Each scope may have its own origin, so only scopes with an announced layout share a map."""
    if not chosen.sites:
        return []
    x_m, y_m, stale = chosen.sites[0]["x_m"], chosen.sites[0]["y_m"], states[chosen] == "stale"
    others = [s for s in states if s.sites and s is not chosen and (states[s] == "stale") is stale]
    return heapq.nsmallest(
        MAPPED_SCOPES - 1,
        others,
        key=lambda scope: math.hypot(scope.sites[0]["x_m"] - x_m, scope.sites[0]["y_m"] - y_m),
    )
