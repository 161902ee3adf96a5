"""What a site knows of a UE, and the signs that it is no longer where we think."""

from dataclasses import dataclass, field
from math import inf

from semiblind.contracts.beams import Request, strongest_levels, with_serving
from semiblind.models.beams.features import Levels
from semiblind.models.beams.tuning import Tuning
from semiblind.models.ues import Ue

Payoffs = dict[str, tuple[float, float]]
"""By sign: fading counts of the sweeps that found a beam which we had lost, and of all sweeps."""

_PRIOR_PAYOFF, _PRIOR_SWEEPS = 0.7, 2.0
_KEPT = 0.97
_UNHEARD = frozenset([None])


@dataclass(slots=True)
class BeamUe(Ue):
    """What a site knows of a UE."""

    last: Levels = field(default_factory=dict)
    """The strongest of its latest feedback, with the serving beam."""
    heard_at: float | None = None
    """The time of the request behind that."""
    last_sweep: Levels = field(default_factory=dict)
    serving_beam: str | None = None
    peak_dbm: float = -inf
    """Its highest serving level since its latest sweep, fading."""
    hears_nothing: bool = False
    """In its latest feedback."""
    alone_since: tuple[int, float] | None = None
    """Its requests and serving level at its latest sweep, if that heard nothing."""
    sign: str | None = None
    """At its latest request that asked for a sweep."""

    def note_request(self, request: Request, tuning: Tuning) -> None:
        """Call after `sign_of`."""
        self.serving_beam = request["serving_beam"]
        self.peak_dbm = max(request["serving_rsrp_dbm"], self.peak_dbm - tuning.peak_fades_db)

    def note_feedback(self, request: Request, levels: Levels, swept: bool) -> None:
        """`levels` are without the serving beam."""
        self.last, self.heard_at = strongest_levels(with_serving(request, levels)), request["time"]
        self.hears_nothing = _UNHEARD.issuperset(levels.values())
        if not self.hears_nothing:
            self.alone_since = None
        elif swept:
            self.alone_since = self.reports, request["serving_rsrp_dbm"]
        if swept:
            self.probed_until, self.peak_dbm = 0, request["serving_rsrp_dbm"]
            self.last_sweep = self.last


def sign_of(request: Request, ue: BeamUe, is_known: bool, tuning: Tuning) -> str | None:
    """The first that applies. `is_known` says whether the site has met the serving beam."""
    if not is_known:
        return "new_cell"
    if ue.serving_beam is None:
        return None
    if ue.hears_nothing and ue.alone_since is None:
        return "lost"
    if request["serving_beam"] != ue.serving_beam:
        return "moved"
    if request["serving_rsrp_dbm"] < ue.peak_dbm - tuning.collapse_db:
        return "collapse"
    return "alone" if ue.hears_nothing else None


def worth_of(
    sign: str | None, request: Request, ue: BeamUe, payoffs: Payoffs, tuning: Tuning
) -> float:
    """The chance that a sweep finds a beam which the site has lost."""
    if sign == "alone" and ue.alone_since:
        requests, dbm = ue.alone_since
        fall_db = max(dbm - request["serving_rsrp_dbm"], 0)
        chance = tuning.alone_per_request * (ue.reports - requests) + tuning.alone_per_db * fall_db
        return min(chance, 0.5)
    if sign == "lost":
        # Where cells are rare most of these find nothing, and the rest end a long blind spell.
        return _PRIOR_PAYOFF
    found, swept = payoffs.get(sign or "", (0.0, 0.0))
    return (found + _PRIOR_PAYOFF * _PRIOR_SWEEPS) / (swept + _PRIOR_SWEEPS) if sign else 0.0


def note_payoff(sign: str, payoffs: Payoffs, was_lost: bool) -> None:
    """A sign that means nothing at this site, as a change of beam often does, loses its worth."""
    found, swept = payoffs.get(sign, (0.0, 0.0))
    payoffs[sign] = round(_KEPT * found + was_lost, 3), round(_KEPT * swept + 1, 3)
