"""Prints each timing as it is taken, and writes them to interfaces.json."""

import json
import tempfile
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from threadpoolctl import threadpool_limits

from benchmarks.interfaces import offline
from benchmarks.interfaces.online import online
from benchmarks.interfaces.timing import Timing
from benchmarks.workload import beam_workload, decoupling_workload
from semiblind.apps import APPS
from tools.local_kafka import LocalKafka

RESULTS = Path(__file__).parents[1] / "interfaces.json"
Part = StrEnum("Part", ["files", "commands", "library", "online"])


def main(
    part: Annotated[list[Part] | None, typer.Option(help="Repeatable. Unset: all.")] = None,
) -> None:
    """Time reading, commands, the library, the dashboard, Client and a worker's start."""
    results = []
    with tempfile.TemporaryDirectory() as name:
        for group, timing in _timings(part or list(Part), Path(name)):
            what, size, unit, seconds = timing
            each = f"{1e6 * seconds / size:10,.1f} µs each"
            print(f"{group:11}{what:42}{size:7,} {unit:10}{seconds:8.3f} s{each}", flush=True)
            results.append({"group": group, **timing._asdict()})
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")


def _timings(parts: list[Part], folder: Path) -> Iterator[tuple[str, Timing]]:
    for name, app in APPS.items():
        runs = {
            Part.files: [offline.reading(app, folder)],
            Part.commands: [offline.commands(app, folder)],
            Part.library: [offline.library(app), offline.dashboard(app)],
        }
        yield from ((name, each) for part in parts for run in runs.get(part, ()) for each in run)
    if Part.online in parts:
        with LocalKafka(folder / "kafka") as broker:
            for workload in (decoupling_workload(), beam_workload()):
                timings = online(workload, broker.address, folder)
                yield from ((workload.app.name, each) for each in timings)


if __name__ == "__main__":
    with threadpool_limits(1):
        typer.run(main)
