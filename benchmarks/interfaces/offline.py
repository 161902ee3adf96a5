"""Files, commands and the library: all that needs no broker."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic_core import to_json

import semiblind
from benchmarks.interfaces.timing import SEED, Timing, command_cpu_s, cpu_s
from semiblind.apps import App
from semiblind.dashboard.board import Board
from semiblind.producers.loop import Learners, play

ROWS = {"decoupling": (2000, 50_000), "beams": (2000, 10_000)}
_EVALUATE_OPTIONS = {"decoupling": ["--act --visit-reports 5-60"], "beams": ["--act", "--set-b 4"]}
_FORMATS = (".csv", ".csv.gz", ".xlsx", ".xls", ".log", ".pcap")
_SLOW_FORMAT_ROWS = (500, 5000)
_DASHBOARD_SCOPES = (20, 2000)


def record(app: App, rows: int, path: Path, **changes: Any) -> Path:
    """A recording of the emulator."""
    scenario = app.scenario("paper")
    scenario = scenario.checked("benchmark", scenario.model_dump() | {"seed": SEED} | changes)
    app.write(app.record(scenario, rows), path)
    return path


def reading(app: App, folder: Path) -> Iterator[Timing]:
    """Each format. A first, untimed read loads the libraries."""
    for suffix in _FORMATS:
        is_rrc = suffix in (".log", ".pcap")
        habits = {"strongest": 4, "whole_db": True} if is_rrc else {}
        sizes = ROWS[app.name] if suffix.startswith(".csv") else _SLOW_FORMAT_ROWS
        files = [record(app, rows, folder / f"{rows}{suffix}", habits=habits) for rows in sizes]
        app.read(files[0])
        for rows, file in zip(sizes, files, strict=True):
            yield Timing(f"read {suffix}", rows, "rows", cpu_s(partial(app.read, file)))
    for rows in ROWS[app.name]:
        frame = pd.read_csv(folder / f"{rows}.csv")
        yield Timing("read a DataFrame", rows, "rows", cpu_s(partial(app.read, frame)))


def commands(app: App, folder: Path) -> Iterator[Timing]:
    """With their start, and the reading of a CSV file."""
    small, large = ROWS[app.name]
    for rows in (small, large):
        file = record(app, rows, folder / "evaluated.csv")
        yield Timing("evaluate", rows, "rows", command_cpu_s("evaluate", app.name, file))
        for options in _EVALUATE_OPTIONS[app.name]:
            seconds = command_cpu_s("evaluate", app.name, file, *options.split())
            yield Timing(f"evaluate {options}", rows, "rows", seconds)
    for rows in (small, 10_000):
        file = record(app, rows, folder / "compared.csv")
        seconds = command_cpu_s("compare", app.name, file, "--seeds=1")
        yield Timing("compare, one seed", rows, "rows", seconds)
        seconds = command_cpu_s("study", app.name, file, "--out", folder / f"{app.name}-{rows}")
        yield Timing("study", rows, "rows", seconds)


def library(app: App) -> Iterator[Timing]:
    """`Learner`, with its fits, on traffic that a closed loop recorded."""
    steps = _closed_loop(app, 10_000)[0]
    count = sum(map(len, steps))

    def ask(batches: list[list[Any]]) -> None:
        learner: Any = semiblind.Learner(app.name)
        for batch in batches:
            answers = learner.ask_all([question for question, _ in batch])
            for answer, (_, levels) in (
                zip(answers, batch, strict=True) if app.contract.feedback else ()
            ):
                wanted = levels if answer["sweep"] else answer["beams"]
                learner.feed_back(answer, {beam: levels[beam] for beam in wanted})

    singles = [[each] for step in steps for each in step]
    yield Timing("Learner.ask", count, "questions", cpu_s(lambda: ask(singles)))
    yield Timing("Learner.ask_all, a step at a time", count, "questions", cpu_s(lambda: ask(steps)))


def dashboard(app: App) -> Iterator[Timing]:
    """The view that an open page asks for each second, after a minute of snapshots."""
    figures = next(iter(_closed_loop(app, 5000)[1].values())).figures()
    traffic = {"answers_per_s": 9.0, "latency_p50_ms": 3.0, "latency_p99_ms": 9.0, "ues": []}
    snapshot = figures | traffic | {"kind": "snapshot", "app": app.name}
    for scopes in _DASHBOARD_SCOPES:
        board, now = Board(), time.time()
        for second in range(-60, 1, 5):
            for scope in range(scopes):
                own = {"scope": f"scope-{scope}", "time": now + second}
                board.add_metric(to_json(snapshot | own), now + second)
        seconds = cpu_s(lambda: to_json(board.view(now, {})))  # noqa: B023
        yield Timing("the dashboard's view", scopes, "scopes", seconds)


def _closed_loop(app: App, questions: int) -> tuple[list[list[Any]], Learners]:
    """Each step's questions, with what a sweep would measure for each."""
    fleet: Any = app.fleet(app.scenario("paper").with_overrides(seed=SEED), "run")
    learners = Learners(app.contract, lambda scope: app.learner(scope, app.settings()), 1000)
    steps: list[list[Any]] = []
    for asked, _ in islice(play(fleet, learners), questions):
        steps.append([(each, app.contract.feedback and fleet.truth(each["id"])) for each in asked])
        if (questions := questions - len(asked)) <= 0:
            break
    return steps, learners
