"""The simple rules that are scored on every audit, and answer while they are clearly better.

A rule takes the cluster's record and the UE's, as they stood before the report; see records.py.
It runs only for audits and while it answers. The thresholds stand apart: every decision has them.
"""

from collections.abc import Callable
from typing import Any


def commonest_class(cluster: Any, ue: Any) -> int:
    """Among recent training samples and audits."""
    return 1 + int(cluster["classes"].argmax())


def last_class(cluster: Any, ue: Any) -> int:
    """What the UE last measured, if it ever has."""
    return int(ue["last_class"]) or commonest_class(cluster, ue)


RULES: dict[str, Callable[[Any, Any], int]] = {
    "last_class": last_class,
    "commonest_class": commonest_class,
}
RIVALS = (*RULES, "thresholds")
