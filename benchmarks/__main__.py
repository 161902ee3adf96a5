"""Runs the benchmark, prints it, and writes results.json."""

import json
import logging
import os
import platform
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import joblib
import typer
from threadpoolctl import threadpool_limits

from benchmarks.comparison import compare
from benchmarks.contender import PEERS
from benchmarks.scaling import scale
from benchmarks.workload import Workload, beam_workload, decoupling_workload
from semiblind.cli.output import figure, show, table
from tools.local_kafka import LocalKafka, missing_tools

RESULTS = Path(__file__).with_name("results.json")
WORKLOADS: dict[str, Callable[[], Workload]] = {
    "decoupling": decoupling_workload,
    "decoupling_named": lambda: decoupling_workload(habits={"strongest": 4}),
    "decoupling_acting": lambda: decoupling_workload(act=True),
    "beams": beam_workload,
}


def main(
    app: Annotated[
        str | None, typer.Option(help=f"One of {', '.join(WORKLOADS)}. Unset: all.")
    ] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    scaling: bool = True,
    peer: Annotated[list[str] | None, typer.Option(help="Repeatable. Unset: all.")] = None,
) -> None:
    """Measure semiblind against its peers on a local Apache Kafka."""
    if missing := missing_tools():
        raise SystemExit(f"The benchmark needs Java 17 and Maven; not found: {', '.join(missing)}")
    started = time.monotonic()
    results: dict[str, Any] = {"model_size": {}, "scaling": {}}
    with tempfile.TemporaryDirectory() as name, LocalKafka(Path(name)) as broker:
        for each in [app] if app else WORKLOADS:
            workload = WORKLOADS[each]()
            joblib.dump(workload.peer_models, Path(name) / "models")
            results["model_size"][each] = workload.model_size
            is_variant = each != workload.app.name
            peers = peer or (["plain_loop"] if is_variant else PEERS)
            results[each] = compare(workload, peers, broker.address, Path(name), rounds)
            _show_comparison(each, results[each])
            if scaling and not is_variant:
                results["scaling"][each] = scale(workload, broker.address, Path(name), rounds)
                rows = [[key, f"{value:,}"] for key, value in results["scaling"][each].items()]
                show(table([f"{each}, semiblind alone", ""], rows), "")
    results["machine"] = {"cores": os.cpu_count(), "python": platform.python_version()}
    RESULTS.write_text(json.dumps(results, indent=2) + "\n")
    show(f"Wrote benchmarks/results.json after {time.monotonic() - started:.0f} s.")


def _show_comparison(app: str, results: dict[str, Any]) -> None:
    ours = results["semiblind"]
    rows = [
        [
            key,
            figure(each["cpu_us_per_message"], ",.1f"),
            figure(each["cpu_us_per_message"] / ours["cpu_us_per_message"], ".2f"),
            *(figure(each[name], ".1f") for name in ("p50_ms", "p99_ms")),
        ]
        for key, each in results.items()
    ]
    no_fit, fitting = (figure(ours.get(f"{of}_p99_ms"), ".1f") for of in ("no_fit", "fitting"))
    show(
        table([app, "CPU µs per message", "times ours", "p50 ms", "p99 ms"], rows),
        f"semiblind's p99 is {no_fit} ms with no fit and {fitting} ms during fits. A backlog cost "
        f"its fitting process {ours['fit_cpu_s']:.2f} CPU seconds.\n",
    )


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    with threadpool_limits(1):
        typer.run(main)
