"""What can go wrong at a site: hand-overs between sites, too few candidates and new beams."""

from collections.abc import Iterator
from typing import Any

from semiblind.explain.evidence import Evidence, Finding

_ENOUGH_SWEEPS = 10
_NOTABLE_GAP = 0.15
_NOTABLE_GROWTH = 1.25
_GOOD_HIT_RATE = 0.9
_USUAL_LISTS = range(2, 9)


def findings(evidence: Evidence) -> Iterator[Finding]:
    """Those that only beams have."""
    if evidence.latest["phase"] == "training":
        for event in evidence.named("sweeps_missing")[-1:]:
            yield Finding(
                "sweeps_missing",
                f"Its window is not filling: {event['detail'].get('reason')}.",
                "If your UEs cannot sweep, say in `reported` what their feedback holds.",
            )
    yield from _between_sites(evidence.latest)
    yield from _candidates(evidence.latest)
    known = [each["beams_known"] for each in evidence.snapshots if each["phase"] == "blind"]
    if known and known[-1] > _NOTABLE_GROWTH * known[0]:
        yield Finding(
            "new_beams",
            f"The beams that it knows grew from {known[0]:,} to {known[-1]:,} in the last hour.",
            "Only a sweep shows it a new beam, and `semiblind model retrain` asks for many. "
            "If no beam was added, see whether their names have changed.",
        )


def _between_sites(latest: Any) -> Iterator[Finding]:
    between, sweeps = latest["between_sites"], latest["sweeps"]
    across, within = between["sweeps"], sweeps - between["sweeps"]
    if min(across, within) < _ENOUGH_SWEEPS:
        return
    rates = {
        k: (rate, (latest["hit_rate"][k] * sweeps - rate * across) / within)
        for k, rate in between["hit_rate"].items()
        if k in latest["hit_rate"] and int(k) in _USUAL_LISTS
    }
    gaps = [k for k, (there, here) in rates.items() if here - there >= _NOTABLE_GAP]
    if gaps:
        k = max(gaps, key=int)
        yield Finding(
            "between_sites",
            f"The best beam was another site's in {across} of {sweeps} sweeps. The first {k} "
            f"candidates held it in {rates[k][0]:.0%} of those, against {rates[k][1]:.0%} of "
            "the rest.",
            "Send the neighbours that the UE last heard as `rsrp_dbm` in each request, and its "
            "position if you have it.",
        )


def _candidates(latest: Any) -> Iterator[Finding]:
    accuracy = latest["accuracy"]
    if accuracy is None or latest["sweeps"] < _ENOUGH_SWEEPS:
        return
    wanted = max(_GOOD_HIT_RATE, accuracy + _NOTABLE_GAP)
    if enough := [k for k, rate in latest["hit_rate"].items() if rate >= wanted]:
        k = min(enough, key=int)
        yield Finding(
            "few_candidates",
            f"{k} candidates would have held the best beam in {latest['hit_rate'][k]:.0%} of "
            f"sweeps, where those offered did in {accuracy:.0%}.",
            "Raise `max_candidates`, or ask for a `confidence` instead.",
        )
