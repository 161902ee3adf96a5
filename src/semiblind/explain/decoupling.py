"""What can go wrong in a cluster: confused classes, needless switches and new APs."""

from collections.abc import Iterator

from semiblind.explain.evidence import Evidence, Finding

_ON_MMWAVE = {"1": "neither link", "2": "the uplink", "3": "both links", "4": "the downlink"}
_NOTABLE_SHARE = 0.08
_NOTABLE_COUNT = 4
_MANY_SWITCHES_PER_100 = 25
_APS_LISTED = 8


def findings(evidence: Evidence) -> Iterator[Finding]:
    """Those that only decoupling has."""
    yield from _confusion(evidence)
    if (switches := evidence.latest.get("switches_per_100") or 0) > _MANY_SWITCHES_PER_100:
        yield Finding(
            "switching",
            f"A UE changes class {switches:.0f} times in 100 reports.",
            "See whether several UEs share one id, or stand where 28 GHz is near the limits.",
        )
    yield from _new_aps(evidence)
    if evidence.named("lists_vary"):
        yield Finding(
            "lists_vary",
            "Its reports' lists keep changing their length, so a position may not mean one AP.",
            'Send APs by name, as in "rsrp_dbm": {"pci-12": -84}.',
        )


def _confusion(evidence: Evidence) -> Iterator[Finding]:
    latest = evidence.latest
    mistakes = [
        (count, true, predicted)
        for true, row in latest.get("confusion", {}).items()
        for predicted, count in row.items()
        if true != predicted and {true, predicted} <= _ON_MMWAVE.keys()
    ]
    least = max(_NOTABLE_COUNT, _NOTABLE_SHARE * latest["labels"])
    facts = [
        f"In {count} of {latest['labels']} audits it put {_ON_MMWAVE[predicted]} on 28 GHz "
        f"(class {predicted}) where {_ON_MMWAVE[true]} belonged there (class {true})."
        for count, true, predicted in sorted(mistakes, reverse=True)[:2]
        if count >= least
    ]
    if facts:
        yield Finding(
            "classes_confused",
            " ".join(facts),
            "2.6 GHz tells these apart poorly here. A larger --mmwave-budget lets it measure "
            "more where it is unsure.",
        )


def _new_aps(evidence: Evidence) -> Iterator[Finding]:
    events = evidence.named("aps_added")
    lists = [aps for event in events if isinstance(aps := event["detail"].get("aps"), list)]
    if names := list(dict.fromkeys(str(name) for aps in lists for name in aps)):
        more = f" and {len(names) - _APS_LISTED} more" if len(names) > _APS_LISTED else ""
        yield Finding(
            "new_aps",
            f"New APs appeared, the latest {evidence.ago(events[-1]['time'])}: "
            f"{', '.join(names[:_APS_LISTED])}{more}.",
            "It needs samples from near them, which `semiblind model retrain` gathers at once. "
            "If no AP was added, see whether their names have changed.",
        )
