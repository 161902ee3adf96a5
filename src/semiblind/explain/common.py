"""What can go wrong in a scope of any app, from the plumbing up to the model."""

from collections import Counter
from collections.abc import Iterator

from semiblind.errors import UserError
from semiblind.explain import beams, decoupling
from semiblind.explain.evidence import Evidence, Finding

_ENOUGH_AUDITS = 30
_TOLERATED_MISSING = 0.2
_NOTABLE_LEAD = 0.03
_NOTABLE_LAG_S = 5
_OLD_AUDIT_S = 600
_CLOCK_SLACK_S = 10
_POOR_ACCURACY = 0.8
_OWN_CHECKS = {"decoupling": decoupling.findings, "beams": beams.findings}


def explain(evidence: Evidence) -> tuple[str, list[Finding]]:
    """How the scope is doing, and each cause of trouble, the most basic first."""
    if damage := list(_damaged(evidence)):
        return f"{_title(evidence)} is not answering.", damage
    if not evidence.snapshots:
        raise UserError(
            f"{_title(evidence)} has published nothing in the last hour: either no worker is "
            "running, or `semiblind model list` spells its name otherwise"
        )
    checks = _service, _training, _audits, _rivals, _OWN_CHECKS[evidence.app.name], _changes
    findings = [finding for check in checks for finding in check(evidence)]
    accuracy = evidence.latest["accuracy"]
    if not findings and accuracy is not None and accuracy < _POOR_ACCURACY:
        findings.append(
            Finding(
                "hard_to_predict",
                "Its accuracy is low, yet audits arrive and no simple rule does clearly better.",
                "Record its traffic, and see with `semiblind compare` what more measuring buys.",
            )
        )
    return _summary(evidence), findings


def _title(evidence: Evidence) -> str:
    return f"The {evidence.app.contract.scope} {evidence.scope!r}"


def _summary(evidence: Evidence) -> str:
    latest = evidence.latest
    text = (
        f"{_title(evidence)} was {latest['phase']} {evidence.ago(latest['time'])}, "
        f"with model version {latest['model_version']}."
    )
    if latest["accuracy"] is None:
        return f"{text} Its accuracy is not known."
    low, high = latest["accuracy_interval"]
    return (
        f"{text} It was right in {latest['accuracy']:.0%} of its last {latest['labels']} audits "
        f"(95% interval: {low:.0%} to {high:.0%})."
    )


def _damaged(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.named("state_unusable")[-1:]:
        if not evidence.snapshots or evidence.latest["time"] < event["time"]:
            yield Finding(
                "state_unusable",
                f"Its saved state cannot be used: {event['detail'].get('reason')}.",
                "Export its model if that still works, then free it with `semiblind model forget`.",
            )


def _service(evidence: Evidence) -> Iterator[Finding]:
    latest = evidence.latest
    promised_s = latest.get("next_within_s")
    if promised_s is not None and evidence.now > latest["time"] + promised_s + _CLOCK_SLACK_S:
        yield Finding(
            "no_worker",
            f"Its worker was last heard {evidence.ago(latest['time'])}, so all of this is old.",
            f"See whether `semiblind run {evidence.app.name}` is running, and what /readyz says.",
        )
    if (lag_s := latest.get("lag_s") or 0) > _NOTABLE_LAG_S:
        yield Finding(
            "lagging",
            f"Its input waits {lag_s:,.0f} s in Kafka, so answers come late.",
            f"Have that sender commit or abort: {held_up}."
            if (held_up := latest.get("held_up"))
            else "Add workers, up to one for each partition, or give this one more CPU.",
        )
    if failures := evidence.named("fit_failed"):
        last = failures[-1]
        yield Finding(
            "fits_failing",
            f"Fits that failed in the last hour: {len(failures)}. The latest, "
            f"{evidence.ago(last['time'])}: {last['detail'].get('reason')}.",
            "If they time out, raise --fit-timeout-s or keep fewer samples.",
        )
    if latest.get("pinned"):
        yield Finding(
            "pinned",
            "Its model is pinned, so no new one is fitted.",
            "`semiblind model unpin` lets it follow the network again.",
        )


def _training(evidence: Evidence) -> Iterator[Finding]:
    latest = evidence.latest
    if latest["phase"] == "training":
        yield Finding(
            "training",
            f"It is filling a training window, and holds {latest['samples']:,} samples.",
            "Every answer now asks for a full measurement. If the samples do not grow, the "
            "base station is not sending them.",
        )


def _audits(evidence: Evidence) -> Iterator[Finding]:
    first, latest = evidence.snapshots[0], evidence.latest
    asked, received = (latest.get(key, 0) for key in ("audits_asked", "audits_received"))
    if asked - first.get("audits_asked", 0) >= _ENOUGH_AUDITS:
        # Old trouble, long since mended, would stay in the totals for good.
        asked -= first.get("audits_asked", 0)
        received -= first.get("audits_received", 0)
    withheld = f" The accuracy is withheld: {why}." if (why := latest.get("withheld")) else ""
    audited_at, answered_at = latest.get("audited_at"), latest.get("answered_at")
    if asked - received > max(5, _TOLERATED_MISSING * asked) or (withheld and latest["labels"]):
        yield Finding(
            "audits_ignored",
            f"It asked for {asked:,} audits, and {received:,} came back usable.{withheld}",
            "The base station must measure everything whenever an answer asks, and send it "
            "back promptly. `semiblind watch dead-letters` shows what is refused.",
        )
    elif latest["phase"] == "blind" and latest["labels"] < _ENOUGH_AUDITS:
        yield Finding(
            "few_audits",
            f"It has {latest['labels']} audits, too few to judge it by.{withheld}",
            "Wait for more traffic, or audit a larger share of it.",
        )
    elif audited_at and answered_at and answered_at - audited_at > _OLD_AUDIT_S:
        yield Finding(
            "few_audits",
            f"Its latest audit came {evidence.ago(audited_at)}, so the accuracy is out of date.",
            "Audit a larger share of its traffic.",
        )


def _rivals(evidence: Evidence) -> Iterator[Finding]:
    latest = evidence.latest
    rivals = {name: score for name, score in latest.get("rivals", {}).items() if score is not None}
    best = max(rivals, key=rivals.__getitem__, default=None)
    accuracy = latest["accuracy"]
    is_judged = accuracy is not None and latest["labels"] >= _ENOUGH_AUDITS
    advice = "`semiblind model retrain` starts it on fresh samples, if the network has changed."
    if latest["phase"] == "blind" and latest["source"] in latest.get("rivals", {}):
        yield Finding(
            "rival_ahead",
            f"The simple rule {latest['source']} answers in place of the model.",
            f"The model takes over once it is no longer clearly behind. {advice}",
        )
    elif best and is_judged and rivals[best] - accuracy >= _NOTABLE_LEAD:
        chance = ", which may be chance" if rivals[best] < latest["accuracy_interval"][1] else ""
        yield Finding(
            "rival_ahead",
            f"The simple rule {best} is ahead, {rivals[best]:.0%} against {accuracy:.0%}{chance}.",
            f"It takes over by itself once its lead is beyond chance. {advice}",
        )


def _changes(evidence: Evidence) -> Iterator[Finding]:
    for event in evidence.named("model_imported")[-1:]:
        is_rollback = any(e["time"] >= event["time"] for e in evidence.named("model_rolled_back"))
        warning = f" {told}." if (told := event["detail"].get("warning")) else ""
        yield Finding(
            "new_model",
            f"A model was {'rolled back' if is_rollback else 'imported'} "
            f"{evidence.ago(event['time'])}, and the audits started anew then.{warning}",
            "`semiblind model rollback` brings back the one before, if this one does worse.",
        )
    if reopenings := evidence.named("window_reopened"):
        reasons = Counter(str(event["detail"].get("reason")) for event in reopenings)
        listed = "; ".join(f"{reason} ({count})" for reason, count in reasons.most_common(3))
        yield Finding(
            "reopened",
            f"Returns to training in the last hour: {len(reopenings)}, the latest "
            f"{evidence.ago(reopenings[-1]['time'])}. Reasons: {listed}.",
            "Once is how it follows a change. If it recurs, see whether two places or two kinds "
            f"of sender share this {evidence.app.contract.scope}'s name.",
        )
