"""Three emulated sites, with every answer scored against a whole sweep."""

from itertools import islice

import pandas as pd

from semiblind.contracts.beams import CONTRACT
from semiblind.models.beams.kpis import place_of_best, sweep_losses_db
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.producers.beams.fleet import BeamFleet
from semiblind.producers.loop import Learners, by_scope, play
from semiblind.producers.scenario import load_beam_scenario

SITES = [
    {"name": "s0", "x_m": 0, "y_m": 0},
    {"name": "s1", "x_m": 150, "y_m": 260},
    {"name": "s2", "x_m": 300, "y_m": 0},
]


def run(seconds, settings, refit_every=400, ranked_s=(0, 0), **changes):
    """The learners, and a row for each blind answer. A contender's column is the K it needed."""
    scenario = load_beam_scenario()
    scenario = scenario.checked("test", scenario.model_dump() | {"sites": SITES} | changes)
    fleet = BeamFleet(scenario, "run")
    learners = Learners(
        CONTRACT, lambda site: BeamLearner(site, BeamSettings(**settings)), refit_every
    )
    rows = []
    for requests, answers in islice(play(fleet, learners), round(seconds / fleet.step_s)):
        blind = [
            pair for pair in zip(requests, answers, strict=True) if pair[1]["sweep"] != "training"
        ]
        for site, own in by_scope(blind, lambda pair: pair[0]["site"]).items():
            is_ranked = ranked_s[0] < own[0][0]["time"] <= ranked_s[1]
            ranked = learners[site].rankings([each for each, _ in own], 64) if is_ranked else {}
            for at, (request, answer) in enumerate(own):
                levels = {
                    beam: level
                    for beam, level in fleet.truth(request["id"]).items()
                    if level is not None and beam != request["serving_beam"]
                }
                if levels:
                    rows.append(
                        {
                            "site": site,
                            "time": request["time"],
                            "hit": place_of_best(answer["beams"], levels) < len(answer["beams"]),
                            "offered": len(answer["beams"]),
                            "loss_db": sweep_losses_db([answer["beams"]], levels)[0, 0],
                        }
                        | {name: place_of_best(ranked[name][at][0], levels) + 1 for name in ranked}
                    )
    return learners, pd.DataFrame(rows)
