"""Records as workers write them. New learners supply every field that a test leaves out."""

import json

from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.decoupling.learner import DecouplingLearner
from semiblind.models.decoupling.settings import DecouplingSettings

FIGURES = {
    "decoupling": DecouplingLearner("any", DecouplingSettings()).figures(),
    "beams": BeamLearner("any", BeamSettings()).figures(),
}
TRAFFIC = {"answers_per_s": 10.0, "latency_p50_ms": 2.0, "latency_p99_ms": 30.0, "ues": []}


def snapshot(time, scope="centre", app="decoupling", **fields):
    head = {"kind": "snapshot", "time": time, "app": app, "scope": scope}
    return json.dumps(head | FIGURES[app] | TRAFFIC | fields).encode()


def event(time, name, scope="centre", app="decoupling", **detail):
    head = {"kind": "event", "time": time, "app": app, "scope": scope}
    return json.dumps(head | {"event": name, "detail": detail}).encode()


def dead_letter(time, offset, reason="Invalid JSON", value="{", topic="decoupling.reports"):
    place = {"time": time, "topic": topic, "partition": 0, "offset": offset}
    content = {"value": value, "value_base64": "ew==", "size_bytes": 1, "truncated": False}
    return json.dumps(place | {"reason": reason} | content).encode()


def ue(name, x_m=0, y_m=0, decision="1"):
    return {"ue": name, "x_m": x_m, "y_m": y_m, "decision": decision}


def site(name, x_m=0, y_m=0):
    return {"name": name, "x_m": x_m, "y_m": y_m}


def kpis(hit_rate):
    return FIGURES["beams"]["between_sites"] | {"sweeps": 50, "hit_rate": hit_rate}
