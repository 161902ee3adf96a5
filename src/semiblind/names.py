"""The order in which names of beams, APs and files are listed."""

import re
from collections.abc import Iterable


def natural_order(names: Iterable[str]) -> list[str]:
    """With s0/2 before s0/10, so that neighbouring beams get neighbouring numbers."""

    def key(name: str) -> tuple[str, str]:
        return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name), name

    return sorted(names, key=key)
