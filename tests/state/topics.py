"""The state and sample topics in memory, with learners to keep in them."""

from types import SimpleNamespace

from semiblind.evaluation.loop import refit
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.decoupling.learner import DecouplingLearner
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.stream_apps.state.loading import load
from semiblind.stream_apps.state.saving import save
from tests.support.messages import dual_band_reports, sweeps


class Topics:
    """Stands in for a `Writer`. `confirms` holds the log's length at each confirmation."""

    def __init__(self, log=()):
        self.log, self.confirms = list(log), []

    def send(self, topic, key, value, partition):
        self.log.append((topic, key, value))

    def confirm(self):
        self.confirms.append(len(self.log))

    def save(self, footprint, learner, epoch):
        save(self, "state", "samples", [footprint.update(learner, learner.figures(), epoch, 5.0)])

    def compacted(self):
        latest = {(topic, key): value for topic, key, value in self.log}
        return {key: value for key, value in latest.items() if value is not None}

    def load(self):
        def messages(name):
            return [
                SimpleNamespace(key=lambda k=k: k, value=lambda v=v: v, partition=lambda: 0)
                for topic, k, v in self.log
                if topic == name
            ]

        return load(messages("state"), messages("samples"))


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
        learner.answer(dual_band_reports(count, "s0", seed=seed, measured_for="audit"), now=1.0)
    refit(learner)
