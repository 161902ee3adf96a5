"""The order in which names of beams, APs and files are listed."""

import re
from collections.abc import Iterable


def natural_key(name: str) -> tuple[str, str]:
    """Puts s0/2 before s0/10, so that neighbouring beams get neighbouring numbers."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name), name


def natural_order(names: Iterable[str]) -> list[str]:
    """Sorted by `natural_key`."""
    return sorted(names, key=natural_key)
