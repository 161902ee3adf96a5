"""Records as workers write them. Left alone, a snapshot tells of a new answer and audit."""

import json
from base64 import b64encode

NOW = 1_800_000_000.0

_NO_KPIS = {"sweeps": 0} | {
    name: {} for name in ("hit_rate", "rsrp_loss_db", "rsrp_loss_p95_db", "within_1db")
}
_COMMON = {
    **dict.fromkeys(["accuracy", "accuracy_interval", "baseline_accuracy"]),
    **{"phase": "blind", "source": "svm", "model_version": 1, "samples": 0, "labels": 0},
    **{"answers_per_s": 10.0, "latency_p50_ms": 2.0, "latency_p99_ms": 30.0, "ues": []},
}
_OWN = {
    "decoupling": {"recall": {}, "class_counts": {}, "success_rate": None, "mmwave_share": None}
    | dict.fromkeys(["uplink_ap_los", "uplink_ap_best", "downlink_ap_best"]),
    "beams": _NO_KPIS
    | {"between_sites": _NO_KPIS, "baselines": {}, "beams_measured": None, "beams_known": 0},
}


def snapshot(time, scope="centre", app="decoupling", **fields):
    head = {"kind": "snapshot", "time": time, "app": app, "scope": scope}
    news = {"answered_at": time, "audited_at": time}
    return json.dumps(head | news | _COMMON | _OWN[app] | fields).encode()


def event(time, name, scope="centre", app="decoupling", **detail):
    head = {"kind": "event", "time": time, "app": app, "scope": scope}
    return json.dumps(head | {"event": name, "detail": detail}).encode()


def dead_letter(time, offset, reason="Invalid JSON", value="{", topic="reports", **more):
    place = {"time": time, "topic": topic, "partition": 0, "offset": offset, "reason": reason}
    content = {"value": value, "value_base64": b64encode(value.encode()).decode()}
    size = {"size_bytes": len(value.encode()), "truncated": False}
    return json.dumps(place | content | size | more).encode()


def ue(name, x_m=0, y_m=0, decision="1"):
    return {"ue": name, "x_m": x_m, "y_m": y_m, "decision": decision}


def site(name, x_m=0, y_m=0):
    return {"name": name, "x_m": x_m, "y_m": y_m}


def kpis(hit_rate):
    return _NO_KPIS | {"sweeps": 50, "hit_rate": hit_rate}
