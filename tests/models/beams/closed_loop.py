"""Emulated UEs and one learner for each site, with every answer scored against a whole sweep."""

import numpy as np
import pandas as pd

from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.evaluation.loop import refit
from semiblind.models.beams.learner import BeamLearner
from semiblind.producers.beams.fleet import BeamFleet
from semiblind.producers.scenario import BeamScenario, load_beam_scenario

CONTENDERS = ["forest", "overlap", "average_rsrp"]


def scenario(**changes):
    """The thesis's network, with these top-level values."""
    return BeamScenario.model_validate(load_beam_scenario().model_dump() | changes)


def play(scenario, settings, seconds, refit_every_s):
    """A row for each request after the warm-up. A contender's column is the K that it needed."""
    fleet = BeamFleet(scenario, "run")
    learners = {site.name: BeamLearner(site.name, settings) for site in scenario.sites}
    rows = []
    for step in range(1, round(seconds / fleet.step_s) + 1):
        now = step * fleet.step_s
        requests = fleet.step(now)
        for site, learner in learners.items():
            own = [request for request in requests if request["site"] == site]
            answers = learner.answer(own, now).answers
            if own and learner.phase == "blind":
                rows += _score(fleet, learner, own, answers)
            learner.learn(fleet.obey(answers))
            if step % round(refit_every_s / fleet.step_s) == 0:
                refit(learner)
    return pd.DataFrame(rows), learners


def needed(places, hit_rate):
    """The smallest fixed K with this hit rate."""
    return np.quantile(places, hit_rate, method="inverted_cdf")


def _score(fleet, learner, requests, answers):
    rankings = learner.rankings(requests, MAX_CANDIDATES)
    for at, (request, answer) in enumerate(zip(requests, answers, strict=True)):
        levels = {
            beam: level
            for beam, level in fleet.truth(request["id"]).items()
            if level is not None and beam != request["serving_beam"]
        }
        if not levels:
            continue
        top = max(levels.values())
        best = {beam for beam, level in levels.items() if level == top}
        row = {
            "time": request["time"],
            "from_centre_m": np.hypot(request["x_m"], request["y_m"]),
            "hit": not best.isdisjoint(answer["beams"]),
            "offered": len(answer["beams"]),
        }
        for name in CONTENDERS:
            beams = rankings[name][at][0] if name in rankings else []
            row[name] = next((k for k, beam in enumerate(beams, 1) if beam in best), np.inf)
        yield row
