"""The latest audits: the published figures, and which contender should answer."""

from collections.abc import Mapping
from typing import Annotated

import numpy as np
from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from semiblind.contracts.beams import BeamKpis, Candidates, Source
from semiblind.models.beams.baselines import BASELINES
from semiblind.models.beams.kpis import (
    CANDIDATE_COUNTS,
    is_between_sites,
    losses_db,
    place_of_best,
    summarise,
)
from semiblind.models.statistics import clearly_better

_COUNTS = len(CANDIDATE_COUNTS)
_COLUMNS = {name: at for at, name in enumerate(("answer", "forest", *BASELINES))}


class Result(TypedDict):
    """How one ranking did on one audit."""

    hit: bool
    """With as many candidates as were offered."""
    losses_db: Annotated[list[float], Field(min_length=_COUNTS, max_length=_COUNTS)]


class Audit(TypedDict):
    """One audit, scored."""

    between_sites: bool
    results: dict[str, Result]
    """Under "answer", and under each contender that had a ranking."""


AUDIT = TypeAdapter(Audit)


def score_audit(serving_beam: str, answer: Candidates, rsrp_dbm: Mapping[str, float]) -> Audit:
    """Score the rankings that an answer carried against the beams that its sweep heard."""
    offered, rankings = answer["beams"], answer.get("rankings", {})
    results = {
        name: Result(
            hit=place_of_best(ranking, rsrp_dbm) < len(offered),
            losses_db=losses_db(ranking, rsrp_dbm),
        )
        for name, ranking in rankings.items()
        if name in _COLUMNS
    }
    own = results.get(answer["source"])
    results["answer"] = Result(
        hit=place_of_best(offered, rsrp_dbm) < len(offered),
        losses_db=own["losses_db"] if own else losses_db(offered, rsrp_dbm),
    )
    return Audit(between_sites=is_between_sites(serving_beam, rsrp_dbm), results=results)


class Scoreboard:
    """The latest `capacity` audits as arrays, so that a summary takes a few NumPy calls."""

    def __init__(self, capacity: int, added: int = 0) -> None:
        self._added = added
        self._number = np.zeros(capacity, dtype=np.int64)
        self._scored = np.zeros((len(_COLUMNS), capacity), dtype=bool)
        self._hit = np.zeros_like(self._scored)
        self._losses_db = np.zeros((len(_COLUMNS), capacity, _COUNTS))
        self._between_sites = np.zeros(capacity, dtype=bool)

    def add(self, audit: Audit) -> None:
        """Replace the oldest audit."""
        slot = self._added % len(self._between_sites)
        self._number[slot] = self._added
        self._added += 1
        self._between_sites[slot] = audit["between_sites"]
        for name, column in _COLUMNS.items():
            result = audit["results"].get(name)
            self._scored[column, slot] = result is not None
            if result is not None:
                self._hit[column, slot] = result["hit"]
                self._losses_db[column, slot] = result["losses_db"]

    def hits(self, name: str) -> list[bool]:
        """Whether the offered number of candidates held the best beam, in no special order."""
        hits: list[bool] = self._hit[_COLUMNS[name], self._scored[_COLUMNS[name]]].tolist()
        return hits

    def kpis(self, name: str, *, between_sites: bool = False) -> BeamKpis:
        """The figures of "answer" or of a contender."""
        audits = self._scored[_COLUMNS[name]]
        if between_sites:
            audits = audits & self._between_sites
        return summarise(self._losses_db[_COLUMNS[name], audits])

    def choose_source(self, has_forest: bool, since: int = 0) -> Source:
        """The forest, unless a baseline is clearly better from audit number `since` on.

        Overlap stands in for a forest.
        """
        usual: Source = "forest" if has_forest else "overlap"
        holder = _COLUMNS[usual]
        counted = self._scored & (self._scored[holder] & (self._number >= since))
        differ = counted & (self._hit != self._hit[holder])
        wins, games = (differ & self._hit).sum(axis=1).tolist(), differ.sum(axis=1).tolist()
        lead: dict[Source, int] = {}
        for name in BASELINES:
            won, lost = wins[_COLUMNS[name]], games[_COLUMNS[name]] - wins[_COLUMNS[name]]
            if clearly_better(won, lost):
                lead[name] = won - lost
        return max(lead, key=lead.__getitem__, default=usual)
