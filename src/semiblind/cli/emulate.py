"""`semiblind emulate`: simulated UEs that obey the answers, or a recording of them."""

import gc
import math
import signal
import threading
import uuid
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import BaseModel, ConfigDict, Field

from semiblind.apps import APPS
from semiblind.cli.options import AsJson, with_settings
from semiblind.cli.output import show, show_json
from semiblind.contracts.fields import AppName
from semiblind.kafka.settings import KafkaSettings

if TYPE_CHECKING:
    from semiblind.producers.fleet import Fleet

app = typer.Typer(help="Simulate UEs that measure only what they are asked.", no_args_is_help=True)

Record = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Write a log with every measurement instead, without Kafka: "
        ".csv, .tsv, .csv.gz, .xls or .xlsx.",
    ),
]
Rows = Annotated[int, typer.Option(min=1, help="Rows to record.")]
Duration = Annotated[
    float | None, typer.Option(metavar="S", min=0, help="Stop after this many seconds.")
]


class EmulatorSettings(BaseModel):
    """The simulated world."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    scenario: str = Field(
        default="paper", description="'paper', 'demo' (the world changes), or a TOML file."
    )
    ues: int | None = Field(default=None, ge=1, description="Unset: as in the scenario.")
    seed: int | None = Field(default=None, ge=0, description="Unset: as in the scenario.")
    speed: float = Field(
        default=10, gt=0, description="Simulated seconds per second; inf is flat out."
    )


@app.command()
@with_settings
def decoupling(
    emulator: EmulatorSettings,
    kafka: KafkaSettings,
    duration: Duration = None,
    record: Record = None,
    rows: Rows = 10_000,
    as_json: AsJson = False,
) -> None:
    """UEs that report 2.6 GHz, and 28 GHz when a decision asks."""
    from semiblind.producers.decoupling.fleet import DecouplingFleet
    from semiblind.producers.scenario import load_decoupling_scenario

    scenario = load_decoupling_scenario(emulator.scenario)
    scenario = scenario.with_overrides(emulator.seed, emulator.ues)
    if record is None:
        fleet = DecouplingFleet(scenario, run_id := uuid.uuid4().hex[:12])
        return _drive("decoupling", fleet, run_id, kafka, emulator.speed, duration, as_json)

    from semiblind.measurements.decoupling import write_decoupling
    from semiblind.measurements.writing import check_writable
    from semiblind.producers.recording import record_decoupling

    check_writable(record, rows)
    write_decoupling(record_decoupling(scenario, rows), record)
    return _recorded(record, rows, as_json)


@app.command()
@with_settings
def beams(
    emulator: EmulatorSettings,
    kafka: KafkaSettings,
    duration: Duration = None,
    record: Record = None,
    rows: Rows = 10_000,
    as_json: AsJson = False,
) -> None:
    """UEs that ask for candidates, measure those, and hand over."""
    from semiblind.producers.beams.fleet import BeamFleet
    from semiblind.producers.scenario import load_beam_scenario

    scenario = load_beam_scenario(emulator.scenario).with_overrides(emulator.seed, emulator.ues)
    if record is None:
        fleet = BeamFleet(scenario, run_id := uuid.uuid4().hex[:12])
        return _drive("beams", fleet, run_id, kafka, emulator.speed, duration, as_json)

    from semiblind.measurements.beams import write_beams
    from semiblind.measurements.writing import check_writable
    from semiblind.producers.recording import record_beams

    check_writable(record, rows, len(scenario.beams))
    write_beams(record_beams(scenario, rows), record)
    return _recorded(record, rows, as_json)


def _drive(
    name: AppName,
    fleet: "Fleet[Any, Any]",
    run_id: str,
    kafka: KafkaSettings,
    speed: float,
    duration_s: float | None,
    as_json: bool,
) -> None:
    from semiblind.producers.driver import Driver
    from semiblind.producers.link import Link

    # A step allocates thousands of short-lived objects, none of them in a cycle.
    gc.freeze()
    gc.set_threshold(100_000)
    stop = threading.Event()

    def on_signal(*_: object) -> None:
        stop.set()
        # The run may be waiting for a broker, and never look at `stop`.
        signal.alarm(7)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Link(kafka, APPS[name].contract, run_id, patience_s=math.inf) as link:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)
        driver = Driver(fleet, link)
        driver.run(speed, math.inf if duration_s is None else duration_s, stop)
    tally = driver.tally
    if as_json:
        show_json(asdict(tally))
    else:
        show(f"{tally.sent:,} sent, {tally.answers:,} answers, {tally.dead_letters:,} refused")


def _recorded(path: Path, rows: int, as_json: bool) -> None:
    if as_json:
        show_json({"rows": rows, "file": str(path)})
    else:
        show(f"Wrote {rows:,} rows to {path}")
