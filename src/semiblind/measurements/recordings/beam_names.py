"""Beams' names, SITE/BEAM, from the many ways in which files give them."""

import re
from collections import defaultdict
from functools import cache

import numpy as np
import pandas as pd

from semiblind.contracts.beams import BEAM_PATTERN
from semiblind.contracts.limits import MAX_ID_CHARS
from semiblind.errors import UserError
from semiblind.measurements.files.notation import printable
from semiblind.measurements.tables.layouts import ONE_SITE
from semiblind.measurements.tables.sparse import SparseLevels
from semiblind.measurements.tables.table import Table, Values, each, indices

CELL = "cell"
"""Where cells name no beams, they are the beams of this site. Elsewhere, a cell's own level."""

_BEAM = re.compile(BEAM_PATTERN)
_NUMBER = re.compile(r"\D*?0*(\d+)(@.*)?")


def is_full(name: str) -> bool:
    return _BEAM.fullmatch(name) is not None


class Spelling:
    """Gives each site and beam one spelling, whatever the letter case: the first that it meets."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._known: dict[str, str] = {}

    def __call__(self, beam: str) -> str:
        if len(beam) > MAX_ID_CHARS or "\ufffd" in beam or not is_full(beam):
            raise UserError(
                f'{self._source}: "{printable(beam)}" names no valid beam; expected SITE/BEAM in '
                f"at most {MAX_ID_CHARS} characters of UTF-8 text"
            )
        site, _, part = beam.partition("/")
        site = self._known.setdefault(site.casefold(), site)
        return self._known.setdefault(beam.casefold(), f"{site}/{part}")

    def of_pairs(self, cell: pd.Series, beam: pd.Series, with_beams: bool) -> Values:
        """From a cell and a beam in it, such as a PCI and an SSB index. Either may be empty."""

        def name(cell: str, beam: str) -> str:
            if is_full(cell + beam) and not (cell and beam):
                return self(cell + beam)
            return self(f"{cell or ONE_SITE}/{beam or CELL}" if with_beams else f"{CELL}/{cell}")

        return np.fromiter(map(cache(name), cell.tolist(), beam.tolist()), object)

    def in_full(self, table: Table, column: str, beams: list[str], levels: SparseLevels) -> Values:
        """SITE/BEAM for each row's name. A cell means its strongest beam in that row."""
        short, site, full = _short_names(beams), _only_site(beams), table.texts(column)
        for name, rows in indices(full).items():
            if not name or is_full(name):
                full[rows] = name and self(name)
            elif among := short.get(name.casefold()):
                meant = {index: self(beams[index]) for index in among}
                full[rows] = each(levels.take(rows).best(among), meant.get)
            elif site or table.layout.shape != "wide":
                full[rows] = self(f"{site}/{name}" if site else f"{name}/{CELL}")
            else:
                expected = f"SITE/BEAM such as {beams[0]}, or a cell that has a column"
                table.refuse(full == name, column, expected)
        return full


def _short_names(beams: list[str]) -> dict[str, list[int]]:
    """The beams that a name with no site may mean: one of the only site, or all of one cell."""
    by_cell: dict[str, list[int]] = defaultdict(list)
    by_part: dict[str, list[int]] = defaultdict(list)
    by_number: dict[str, list[int]] = defaultdict(list)
    for index, beam in enumerate(beams):
        site, _, part = beam.casefold().partition("/")
        for cell in {site, site.partition("@")[0]}:
            by_cell[cell].append(index)
        by_part[part].append(index)
        if number := _NUMBER.fullmatch(part):
            by_number[number[1]].append(index)
    alone = {name: found for name, found in (by_number | by_part).items() if len(found) == 1}
    return dict(by_cell) | alone if _only_site(beams) else alone | by_cell


def _only_site(beams: list[str]) -> str | None:
    sites = {beam.partition("/")[0].casefold() for beam in beams}
    return beams[0].partition("/")[0] if len(sites) == 1 else None
