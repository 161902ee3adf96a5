"""Three emulated sites, with every answer scored against a whole sweep."""

from itertools import islice

import pandas as pd

from semiblind.contracts.beams import CONTRACT
from semiblind.models.beams.kpis import place_of_best, sweep_losses_db
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.producers.beams.fleet import BeamFleet
from semiblind.producers.loop import Learners, play
from semiblind.producers.scenario import load_beam_scenario

SITES = [
    {"name": "s0", "x_m": 0, "y_m": 0},
    {"name": "s1", "x_m": 150, "y_m": 260},
    {"name": "s2", "x_m": 300, "y_m": 0},
]


def run(seconds, settings, refit_every=400, rank_all=False, **changes):
    """The learners, and a row for each blind answer. A contender's column is the K it needed."""
    scenario = load_beam_scenario()
    scenario = scenario.checked("test", scenario.model_dump() | {"sites": SITES} | changes)
    fleet = BeamFleet(scenario, "run")
    said, rows = {}, []

    def new_learner(site):
        learner = BeamLearner(site, BeamSettings(**settings))
        learner.said = said if rank_all else None
        return learner

    learners = Learners(CONTRACT, new_learner, refit_every)
    for requests, answers in islice(play(fleet, learners), round(seconds / fleet.step_s)):
        for request, answer in zip(requests, answers, strict=True):
            ranked = said.pop(request["id"], {})
            levels = {
                beam: level
                for beam, level in fleet.truth(request["id"]).items()
                if level is not None and beam != request["serving_beam"]
            }
            if levels and answer["sweep"] != "training":
                rows.append(
                    {
                        "site": request["site"],
                        "time": request["time"],
                        "sweep": answer["sweep"],
                        "hit": place_of_best(answer["beams"], levels) < len(answer["beams"]),
                        "offered": len(answer["beams"]),
                        "loss_db": sweep_losses_db([answer["beams"]], levels)[0, 0],
                    }
                    | {name: place_of_best(beams, levels) + 1 for name, beams in ranked.items()}
                )
    return learners, pd.DataFrame(rows)
