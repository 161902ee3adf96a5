"""The compacted topics in memory, with learners to keep in them."""

import gzip
import json
from base64 import b64decode
from pathlib import Path

from semiblind.models.beams.forest import Forest
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.decoupling.learner import DecouplingLearner
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.producers.loop import refit
from semiblind.stream_apps.state.loading import keep_latest, load_samples, load_scopes
from tests.support.messages import dual_band_reports, sweeps


class Topics:
    """`log` has each record's store, key and value."""

    def __init__(self, log=()):
        self.log = list(log)

    def save(self, footprint, learner):
        self.log += footprint.update(learner, learner.figures(), {}, 5.0).records()

    def compacted(self, store):
        return keep_latest({}, [(key, value) for each, key, value in self.log if each == store])

    def restored(self, learner):
        """Fills the learner, and returns its footprint."""
        scopes = load_scopes(self.compacted("state"))
        load_samples(scopes, self.compacted("samples"))
        scopes[learner.scope].restore(learner)
        return scopes[learner.scope].recall(learner)


def new_learner(app, capacity=60):
    if app == "decoupling":
        return DecouplingLearner(
            "s0", DecouplingSettings(training_samples=30, max_samples=capacity)
        )
    return BeamLearner("s0", BeamSettings(warmup_sweeps=30, sweep_samples=capacity, trees=3))


def teach(learner, count, seed):
    if isinstance(learner, BeamLearner):
        learner.learn(sweeps(count, seed=seed))
    else:
        learner.answer(dual_band_reports(count, "s0", seed=seed, measured_for="training"), now=1.0)
    refit(learner)


def whole(learner):
    rings = {name: ring.since() for name, ring in learner.rings.items()}
    return learner.figures(), learner.models(), rings


def example_of(app, version=1):
    path = Path(__file__).with_name(f"version-{version}") / f"{app}.json.gz"
    example = json.loads(gzip.decompress(path.read_bytes()))
    records = [(topic, key.encode(), b64decode(value)) for topic, key, value in example["records"]]
    return example, Topics(records)


def said_by_its_model(learner, questions):
    if "site" in questions[0]:
        ranked = Forest(learner.models()["model"]).rank(questions, [8] * len(questions))
        return [beams for beams, _ in ranked]
    return [answer["decoupling_class"] for answer in learner.answer(questions, now=1.0).answers]
