"""A learner whose state can be checked by counting, on decoupling's topics."""

import json
from functools import partial

import numpy as np
from pydantic import TypeAdapter

from semiblind.contracts.decoupling import CONTRACT
from semiblind.models.learner import Learner, Outcome
from semiblind.models.samples import SampleRing
from semiblind.stream_apps.runtime.app import StreamApp
from tests.support.messages import report

SCOPES = ["centre", "north", "port", "east", "south", "west", "hill", "park"]
FIT_EVERY = 10


def lessons(count, scopes=SCOPES):
    """Reports that it learns from."""
    return [report(s, mmwave={"rsrp_dbm": [-90.0] * 3}) for _ in range(count) for s in scopes]


def fit(samples):
    return {"samples": np.array(samples), "weights": np.random.default_rng(0).random(500)}


class Tally(Learner):
    def __init__(self, scope):
        super().__init__(scope)
        self.ring = self.rings["samples"] = SampleRing(TypeAdapter(dict), 5000)
        self.model, self.seen, self.fitted, self.is_recalled = None, 0, 0, True

    def answer(self, questions, now, stale=False):
        self.seen += len(questions)
        for each in questions:
            if each.get("mmwave") and each["id"] not in self.ring:
                self.ring.add(each["id"], each["sub6"])
        own = {"cluster": self.scope, "model_version": self.version, "decided_at": now}
        return Outcome([{"id": q["id"], "ue": q["ue"], "stale": stale, **own} for q in questions])

    def figures(self):
        accuracy = 0.4 if self.scope == "port" else 0.9
        return {
            "phase": "blind" if self.model else "training",
            "model_version": self.version,
            "source": "tally",
            "samples": len(self.ring),
            "accuracy": accuracy if self.seen else None,
            "labels": self.seen,
            "baseline_accuracy": 0.5,
            "audits_asked": self.seen,
            "audits_received": self.ring.added,
        }

    def counters(self):
        return json.dumps([self.version, self.seen, self.fitted]).encode()

    def models(self):
        return {"model": self.model} if self.model else {}

    def restore(self, counters, models):
        self.version, self.seen, self.fitted = json.loads(counters)
        self.model, self.is_recalled = models.get("model"), False

    def recall(self):
        self.is_recalled = True

    def _due_fit(self):
        assert self.is_recalled
        return partial(fit, self.ring.added) if self.ring.added >= self.fitted + FIT_EVERY else None

    def _adopt(self, model):
        self.fitted = int(model["samples"])
        self._install(model)
        self._emit("model_promoted")

    def _reopen(self):
        pass

    def _install(self, model):
        self.model, self.version = model, self.version + 1


TALLY = StreamApp(CONTRACT, Tally, label=str, fit_modules=[], warm_up=lambda: None, http_port=0)
