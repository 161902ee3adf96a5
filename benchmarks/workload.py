"""Messages from the emulators, and learners that have been trained on the same worlds."""

import itertools
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

import numpy as np
from pydantic_core import to_json

from benchmarks.peers.predictors import BandPredictor, BeamPredictor
from semiblind.apps import BEAMS, DECOUPLING, App
from semiblind.producers.loop import Learners, play, refit

Records = list[tuple[str, bytes]]
"""Keys and values."""

_rounds = itertools.count()


class Traffic(NamedTuple):
    """What one round sends."""

    questions: Records
    feedback: Records
    """For beams, one for each question."""


@dataclass
class Workload:
    """A closed loop's traffic, recorded once its learners had settled."""

    app: App
    learners: dict[str, Any]
    peer_models: dict[str, Any]
    model_size: dict[str, float]
    questions: list[Any]
    feedback: list[Any]
    backlog: int
    """Questions in one round of CPU time."""
    laps: int = 0

    def traffic(self, count: int, ue_copies: int = 1, scope_copies: int = 1) -> Traffic:
        """With new ids and later times, spread over that many times the UEs and the scopes."""
        copies = np.random.default_rng(0).integers([ue_copies, scope_copies], size=(count, 2))
        lap_s = self.questions[-1]["time"] - self.questions[0]["time"] + 1
        run, field, traffic = next(_rounds), self.app.contract.scope, Traffic([], [])
        for row, (ue, scope) in enumerate(copies.tolist()):
            at = row % len(self.questions)
            self.laps += at == 0
            question = self.questions[at]
            own = {
                "id": f"{run}:{row}",
                "time": question["time"] + self.laps * lap_s,
                "ue": copy_name(question["ue"], ue),
                field: (name := copy_name(question[field], scope)),
            }
            traffic.questions.append((name, to_json(question | own)))
            if self.feedback:
                feedback = self.feedback[at]
                halves = {h: feedback[h] | own for h in ("request", "candidates") if h in feedback}
                traffic.feedback.append((name, to_json(feedback | halves)))
        return traffic


def copy_name(name: str, copy: int) -> str:
    """The first copy is the original."""
    return f"{name}~{copy}" if copy else name


def decoupling_workload(**changes: Any) -> Workload:
    """The paper's cluster: 60 UEs, with a full set of samples. `changes` are to its scenario."""
    scenario, settings = DECOUPLING.scenario("paper"), DECOUPLING.settings()
    scenario = scenario.checked("benchmark", scenario.model_dump() | changes)
    learners = Learners(DECOUPLING.contract, lambda name: DECOUPLING.learner(name, settings), 3000)
    steps = itertools.islice(play(DECOUPLING.fleet(scenario, "run"), learners), 1000)
    reports = [report for questions, _ in steps for report in questions]
    refit(learners["centre"])
    ours = len(learners["centre"].models()["model"]["support"])
    measured = [report for report in reports if "mmwave" in report]
    # The peers get as many of the latest samples as give them our number of support vectors.
    count = bisect_left(
        range(len(measured)),
        ours,
        500,
        key=lambda n: len(BandPredictor(measured[-n:]).svc.support_),
    )
    peer = BandPredictor(measured[-count:])
    size = {"semiblind": float(ours), "peers": len(peer.svc.support_)}
    return Workload(DECOUPLING, learners, {"centre": peer}, size, reports[-20_000:], [], 60_000)


def beam_workload() -> Workload:
    """The thesis's network: 7 sites, 168 beams and 40 UEs."""
    settings: Any = BEAMS.settings()
    fleet, feedback = BEAMS.fleet(BEAMS.scenario("paper"), "run"), list[Any]()
    learners = Learners(BEAMS.contract, lambda site: BEAMS.learner(site, settings), inf)
    swept: dict[str, list[Any]] = defaultdict(list)
    loop = play(fleet, learners)
    for until in (1500, 5500, 15_500):
        while len(feedback) < until:
            requests, answers = next(loop)
            for request in requests:
                swept[request["site"]].append((request, fleet.truth(request["id"])))
            # The loop then finds these answers obeyed, and leaves the learning to us.
            learners.learn(measured := fleet.obey(answers))
            feedback += measured
        for learner in learners.values():
            refit(learner)
    leaves = {site: len(each.models()["model"]["leaf_beams"]) for site, each in learners.items()}
    peers = {}
    for site, own in swept.items():
        asked, sweeps = zip(*own, strict=True)
        peers[site] = BeamPredictor(asked, sweeps, settings.trees, leaves[site] // settings.trees)
    theirs = [sum(tree.get_n_leaves() for tree in peer.forest) for peer in peers.values()]
    size = {"semiblind": float(np.mean(list(leaves.values()))), "peers": float(np.mean(theirs))}
    feedback = sorted(feedback[-10_000:], key=lambda each: each["request"]["time"])
    questions = [each["request"] for each in feedback]
    return Workload(BEAMS, learners, peers, size, questions, feedback, 30_000)
