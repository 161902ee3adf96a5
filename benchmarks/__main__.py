"""Runs the benchmark, prints it, and writes results.json."""

import json
import logging
import os
import platform
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import joblib
import typer
from threadpoolctl import threadpool_limits

from benchmarks.comparison import compare
from benchmarks.scaling import scale
from benchmarks.workload import beam_workload, decoupling_workload
from semiblind.cli.output import figure, show, table
from semiblind.contracts.fields import AppName
from tools.local_kafka import LocalKafka, missing_tools

RESULTS = Path(__file__).with_name("results.json")
WORKLOADS = {"decoupling": decoupling_workload, "beams": beam_workload}


def main(
    app: Annotated[AppName | None, typer.Option(help="Unset: both.")] = None,
    rounds: Annotated[int, typer.Option(min=1)] = 3,
    scaling: bool = True,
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
            results[each] = compare(workload, broker.address, Path(name), rounds)
            _show_comparison(each, results[each])
            if scaling:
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
    show(
        table([app, "CPU µs per message", "times ours", "p50 ms", "p99 ms"], rows),
        f"semiblind's p99 is {ours['no_fit_p99_ms']:.1f} ms with no fit and "
        f"{ours['fitting_p99_ms']:.1f} ms during fits. A backlog cost its fitting process "
        f"{ours['fit_cpu_s']:.2f} CPU seconds.\n",
    )


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("benchmarks").setLevel(logging.INFO)
    with threadpool_limits(1):
        typer.run(main)
