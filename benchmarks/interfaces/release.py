"""`evaluate` and a forest's fit, here and in an earlier commit."""

import subprocess
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from pydantic_core import to_json

from benchmarks.contender import ROOT
from benchmarks.interfaces.offline import record
from benchmarks.interfaces.timing import SEED, Timing, command_cpu_s, python_cpu_s
from semiblind.apps import BEAMS, DECOUPLING
from semiblind.producers.loop import Learners, play

_FEEDBACK = 7200
"""Enough to fill both of a site's rings."""
_FIT = """
import json, sys, time
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings

learner, seconds = BeamLearner("s0", BeamSettings()), []
learner.learn(json.load(open(sys.argv[1])))
for _ in range(4):
    fit, started = learner.next_fit(), time.process_time()
    fit.run()
    seconds.append(time.process_time() - started)
print(min(seconds))
"""


def against(commit: str, folder: Path, sweeps: Path | None) -> Iterator[Timing]:
    """The same inputs for both. `sweeps` replaces the emulator's recording for beams."""
    (earlier := folder / commit).mkdir()
    archive = subprocess.check_output(["git", "-C", ROOT, "archive", commit])
    subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
    trees = {"now": ROOT, f"at {commit}": earlier}
    files = {
        DECOUPLING: record(DECOUPLING, 20_000, folder / "reports.csv"),
        BEAMS: sweeps or record(BEAMS, 3794, folder / "sweeps.csv"),
    }
    for app, file in files.items():
        for when, tree in trees.items():
            seconds = command_cpu_s("evaluate", app.name, file, tree=tree)
            yield Timing(f"evaluate {app.name} {when}", len(app.read(file)), "rows", seconds)
    feedback = _feedback(folder / "feedback.json")
    for when, tree in trees.items():
        seconds = float(python_cpu_s("-c", _FIT, feedback, tree=tree)[1])
        yield Timing(f"a forest's fit {when}", _FEEDBACK, "samples", seconds)


def _feedback(path: Path) -> Path:
    """What the UEs of one site measured, with sweeps enough to fill their ring."""
    fleet = BEAMS.fleet(BEAMS.scenario("paper").with_overrides(seed=SEED, ues=200), "run")
    settings = BEAMS.settings.model_validate({"sweep_share": 0.13})
    learners = Learners(BEAMS.contract, lambda site: BEAMS.learner(site, settings), 2000)

    def own() -> Iterator[object]:
        for _, answers in play(fleet, learners):
            learners.learn(feedback := fleet.obey(answers))
            yield from (each for each in feedback if each["request"]["site"] == "s0")

    path.write_bytes(to_json(list(islice(own(), _FEEDBACK))))
    return path
