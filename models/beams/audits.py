"""Scores a sweep against the rankings that its answer carried, and sums the scores up."""

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from pydantic import Base64Bytes, TypeAdapter

from semiblind.arrays import BoolArray, FloatArray
from semiblind.contracts.beams import BeamKpis, Request
from semiblind.models.audits import ANSWER, Audit
from semiblind.models.beams.kpis import (
    CANDIDATE_COUNTS,
    is_between_sites,
    summarise,
    sweep_losses_db,
)

NEEDED_DB = 3.0
"""A hand-over is needed where the best beam is more than this above the serving one."""


class Losses(NamedTuple):
    """What an audit keeps beside its hits."""

    between_sites: bool
    packed_db: Base64Bytes
    """(hits, CANDIDATE_COUNTS) in float32. A loss that is only a lower bound is negated."""
    needed: bool = False

    @classmethod
    def of(cls, between_sites: bool, losses_db: FloatArray, needed: bool = False) -> "Losses":
        """`losses_db` has a row for each of the audit's hits."""
        return cls(between_sites, losses_db.astype("<f4").tobytes(), needed)


AUDIT = TypeAdapter(Audit[Losses])


def score_audit(
    request: Request,
    offered: Sequence[str],
    rankings: Mapping[str, Sequence[str]],
    rsrp_dbm: Mapping[str, float],
    capped: bool,
) -> tuple[dict[str, bool], Losses]:
    """Each ranking gets as many candidates as were offered.

    `rankings` has the answer's own under ANSWER. If the sweep is `capped`, a beam that it lacks may
    be any amount weaker than those that it has.
    """
    top = max(rsrp_dbm.values())
    best = {beam for beam, level in rsrp_dbm.items() if level == top}
    hits = {name: not best.isdisjoint(each[: len(offered)]) for name, each in rankings.items()}
    if ANSWER in rankings:
        hits[ANSWER] = not best.isdisjoint(offered)
    losses = sweep_losses_db(list(rankings.values()), rsrp_dbm)
    if capped:
        losses[losses > top - min(rsrp_dbm.values()) + 0.01] *= -1
    needed = top > request["serving_rsrp_dbm"] + NEEDED_DB
    return hits, Losses.of(is_between_sites(request["serving_beam"], rsrp_dbm), losses, needed)


class LossTable:
    """The losses of many audits."""

    def __init__(self, audits: Collection[Audit[Losses]]) -> None:
        packed = b"".join(audit["detail"].packed_db for audit in audits)
        losses = np.frombuffer(packed, "<f4").reshape(-1, len(CANDIDATE_COUNTS))
        self._losses_db = losses.astype(np.float64).round(4)
        self._names = np.array(list(chain.from_iterable(audit["hits"] for audit in audits)), object)
        self._between_sites, self._needed = np.repeat(
            np.array([audit["detail"][::2] for audit in audits], bool).reshape(-1, 2),
            [len(audit["hits"]) for audit in audits],
            axis=0,
        ).T

    def by_kind(self, rivals: Collection[str]) -> dict[str, Any]:
        """The answer's figures on two kinds of hand-over, and those of the rivals on all."""
        return {
            "between_sites": self.kpis(ANSWER, self._between_sites),
            "needed": self.kpis(ANSWER, self._needed),
            "baselines": {name: self.kpis(name) for name in rivals},
        }

    def kpis(self, name: str, among: BoolArray | bool = True) -> BeamKpis:
        """The figures of ANSWER or of a contender, without the losses that are not known."""
        losses = self._losses_db[(self._names == name) & among]
        kpis = summarise(np.abs(losses))
        for column in np.flatnonzero((losses < 0).any(axis=0)):
            count = str(CANDIDATE_COUNTS[column])
            del kpis["rsrp_loss_db"][count], kpis["rsrp_loss_p95_db"][count]
        return kpis
