"""A site whose best beam is plain: twelve beams side by side along a street, 10 m each."""

from itertools import count

import numpy as np

from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.producers.loop import refit

BEAMS = [f"s1/{beam}" for beam in range(12)]
SMALL = {"trees": 5, "max_leaves": 32, "warmup_sweeps": 100, "max_candidates": 2}


def new_learner(**settings):
    return BeamLearner("s0", BeamSettings(**SMALL | settings))


class Street:
    """`mirrored` swaps the ends, and `noise_db` is drawn for every measurement."""

    def __init__(self, seed=0, mirrored=False, noise_db=0.0, length_m=120):
        self.mirrored, self.noise_db, self.length_m = mirrored, noise_db, length_m
        self._rng = np.random.default_rng(seed)
        self._ids = (f"{seed}:{number}" for number in count())

    def requests(self, number, **fields):
        return [
            {"id": next(self._ids), "time": 1.0, "site": "s0", "ue": "ue", "serving_beam": "s0/0"}
            | {"serving_rsrp_dbm": -110.0, "x_m": x_m, "y_m": 50.0}
            | fields
            for x_m in self._rng.uniform(0, self.length_m, number).tolist()
        ]

    def levels(self, request):
        x_m = 120 - request["x_m"] if self.mirrored else request["x_m"]
        levels = -70 - abs(x_m - 5 - 10 * np.arange(12)) / 2
        levels += self._rng.normal(0, self.noise_db, 12)
        return dict(zip(BEAMS, levels.tolist(), strict=True))

    def feedback(self, learner, number, **fields):
        requests = self.requests(number, **fields)
        feedback = []
        for request, answer in zip(requests, learner.answer(requests, 2.0).answers, strict=True):
            levels = self.levels(request)
            measured = {
                beam: levels[beam] for beam in (BEAMS if answer["sweep"] else answer["beams"])
            }
            feedback.append({"request": request, "candidates": answer, "rsrp_dbm": measured})
        return feedback

    def teach(self, learner, rounds=1, each=100, **fields):
        for _ in range(rounds):
            learner.learn(self.feedback(learner, each, **fields))
            refit(learner)
        return learner

    def hit_rate(self, learner, number=400, **fields):
        requests = self.requests(number, **fields)
        answers = learner.answer(requests, 2.0).answers
        sweeps = map(self.levels, requests)
        return np.mean(
            [max(s, key=s.get) in a["beams"] for s, a in zip(sweeps, answers, strict=True)]
        )


def state_of(learner):
    figures = learner.figures()
    return figures["phase"], figures["source"]


def restored(learner):
    """A new learner from what the runtime would have stored."""
    copy = BeamLearner(learner.scope, learner.settings)
    for name, ring in learner.rings.items():
        copy.rings[name].added = ring.added
    copy.restore(learner.counters(), learner.models())
    for name, ring in learner.rings.items():
        copy.rings[name].restore(ring.since(), ring.added)
    copy.recall()
    return copy
