"""Messages from the emulators, and learners that have been trained on the same worlds."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic_core import to_json
from sklearn.ensemble import ExtraTreesRegressor

from semiblind.contracts.fields import AppName
from semiblind.evaluation.loop import refit
from semiblind.models.beams import samples as beam_samples
from semiblind.models.beams.features import feature_matrix, locate_site
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.beams.targets import make_targets
from semiblind.models.decoupling import fitting
from semiblind.models.decoupling.learner import DecouplingLearner
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import raw_features
from semiblind.models.learner import Learner
from semiblind.producers.beams.fleet import BeamFleet
from semiblind.producers.decoupling.fleet import DecouplingFleet
from semiblind.producers.scenario import load_beam_scenario, load_decoupling_scenario

Records = list[tuple[str, bytes]]
"""Keys and values."""

_RECORDED = 20_000
_RUN = b"RUN"
_rounds = itertools.count()


@dataclass
class Workload:
    """A closed loop's traffic, recorded once its learners had settled."""

    app: AppName
    scope_field: str
    learners: dict[str, Learner[Any, Any]]
    peer_models: dict[str, Any]
    model_size: dict[str, float]
    questions: list[Any]
    feedback: list[Any]
    """For beams, one for each question."""

    def records(self, count: int, ue_copies: int = 1, scope_copies: int = 1) -> Records:
        """Questions with new ids, spread over that many times the UEs and the scopes."""
        copies = np.random.default_rng(0).integers([ue_copies, scope_copies], size=(count, 2))
        run, records = next(_rounds), []
        for row, (question, (ue, scope)) in enumerate(
            zip(itertools.cycle(self.questions), copies.tolist(), strict=False)
        ):
            name = copy_name(question[self.scope_field], scope)
            own = {
                "id": f"{run}:{row}",
                "ue": copy_name(question["ue"], ue),
                self.scope_field: name,
            }
            records.append((name, to_json(question | own)))
        return records

    def feedback_records(self, count: int) -> Records:
        """Feedback with new ids. Decoupling has none."""
        run = next(_rounds)
        return [
            (each["request"]["site"], to_json(each).replace(_RUN, f"{run}.{row}".encode()))
            for row, each in zip(range(count), itertools.cycle(self.feedback), strict=False)
        ]


def copy_name(name: str, copy: int) -> str:
    """The first copy is the original."""
    return f"{name}~{copy}" if copy else name


def decoupling_workload() -> Workload:
    """The paper's cluster: 60 UEs, with a full set of samples."""
    settings = DecouplingSettings()
    fleet = DecouplingFleet(load_decoupling_scenario("paper"), _RUN.decode())
    learner = DecouplingLearner("centre", settings)

    def step(number: int) -> list[Any]:
        reports = fleet.step(0.0)
        fleet.obey(learner.answer(reports, 0.0).answers)
        if number % 5 == 0:
            refit(learner)
        return reports

    stream = _stream(step)
    questions = list(itertools.islice(stream, 2 * _RECORDED, 3 * _RECORDED))
    refit(learner)
    samples = [fitting.SAMPLE.validate_json(each) for each in learner.rings["samples"].payloads()]
    features = raw_features(Levels.of_measurements([sample["sub6"] for sample in samples]))
    classes = np.array([sample["decoupling_class"] for sample in samples])
    scaling, svc = fitting.fit_svm(features, classes, settings)
    size = {"semiblind": len(learner.models()["model"]["support"]), "peers": len(svc.support_)}
    peers = {"centre": (scaling, svc)}
    return Workload("decoupling", "cluster", {"centre": learner}, peers, {**size}, questions, [])


def beam_workload() -> Workload:
    """The thesis's network: 7 sites, 168 beams and 40 UEs."""
    settings, scenario = BeamSettings(), load_beam_scenario("paper")
    fleet = BeamFleet(scenario, _RUN.decode())
    learners = {site.name: BeamLearner(site.name, settings) for site in scenario.sites}

    def step(_: int) -> list[Any]:
        requests, feedback = fleet.step(0.0), []
        for site, learner in learners.items():
            if own := [request for request in requests if request["site"] == site]:
                feedback += (measured := fleet.obey(learner.answer(own, 0.0).answers))
                learner.learn(measured)
        return feedback

    stream = _stream(step)
    for requests in (1500, 4000, 10_000):
        feedback = list(itertools.islice(stream, requests))
        for learner in learners.values():
            refit(learner)
    peers = {site: _peer_forest(learner) for site, learner in learners.items()}
    size = {
        "semiblind": np.mean([_leaves(learner) for learner in learners.values()]).item(),
        "peers": np.mean(
            [sum(tree.get_n_leaves() for tree in model[-1]) for model in peers.values()]
        ).item(),
    }
    questions = [each["request"] for each in feedback]
    return Workload("beams", "site", {**learners}, peers, size, questions, feedback)


def _stream(step: Callable[[int], list[Any]]) -> Iterator[Any]:
    return itertools.chain.from_iterable(map(step, itertools.count()))


def _leaves(learner: BeamLearner) -> int:
    return len(learner.models()["model"]["leaf_beams"])


def _peer_forest(learner: BeamLearner) -> Any:
    """As many trees and leaves as the learner's forest, from the same samples."""
    settings = learner.settings
    payloads = learner.rings["sweeps"].payloads() + learner.rings["partial"].payloads()
    data = beam_samples.tabulate([beam_samples.SAMPLE.validate_json(each) for each in payloads])
    numbers, origin_m = {beam: n for n, beam in enumerate(data.beams)}, locate_site(data.requests)
    features = feature_matrix(data.requests, numbers, origin_m)
    leaves = _leaves(learner) // settings.trees
    forest = ExtraTreesRegressor(settings.trees, max_leaf_nodes=leaves, random_state=0, n_jobs=2)
    forest.fit(features, make_targets(data, features, settings.target, 0)).set_params(n_jobs=None)
    return np.array(data.beams, dtype=object), numbers, origin_m, forest
