"""The events by which an emulator tells a dashboard about its world."""

from collections.abc import Iterable

from semiblind.producers.fleet import Announcement
from semiblind.producers.scenario_parts import Change, Site


def layout_event(scope: str, sites: Iterable[Site]) -> Announcement:
    """Where a scope's sites stand."""
    return Announcement(
        scope, "layout", {"sites": [{"name": s.name, "x_m": s.x_m, "y_m": s.y_m} for s in sites]}
    )


def change_event(scope: str, change: Change) -> Announcement:
    """What has just happened to a scope."""
    return Announcement(scope, "world_changed", {"description": str(change)})
