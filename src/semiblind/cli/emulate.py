"""`semiblind emulate`: simulated UEs that obey the answers, or a recording of them."""

import gc
import logging
import math
import signal
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel, ConfigDict, Field

from semiblind.apps import App
from semiblind.cli.interrupts import stop_on_signal
from semiblind.cli.options import AsJson
from semiblind.cli.output import show, show_json
from semiblind.cli.per_app import for_each_app
from semiblind.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_WARN_EVERY_S = 10
_LAST_ANSWERS_S = 5
_GIVE_UP_S = 300

Record = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Write every measurement to a file instead, without Kafka: .csv, .tsv, .csv.gz, "
        ".xls, .xlsx, a gNB's .log, or an F1AP .pcap.",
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
        default="paper",
        description="'paper', 'demo' (the world changes), 'demo-acting' or a TOML file.",
    )
    ues: int | None = Field(default=None, ge=1, description="Unset: as in the scenario.")
    seed: int | None = Field(default=None, ge=0, description="Unset: as in the scenario.")
    speed: float = Field(
        default=10, gt=0, description="Simulated seconds per second; inf is flat out."
    )


def emulate(
    app: App,
    emulator: EmulatorSettings,
    kafka: KafkaSettings,
    duration: Duration = None,
    record: Record = None,
    rows: Rows = 10_000,
    as_json: AsJson = False,
) -> None:
    """Simulate UEs that measure only what they are asked to."""
    scenario = app.scenario(emulator.scenario).with_overrides(emulator.seed, emulator.ues)
    if record is None:
        duration_s = math.inf if duration is None else duration
        _drive(app, scenario, kafka, emulator.speed, duration_s, as_json)
        return

    from semiblind.measurements.saving.formats import check_writable

    check_writable(record, rows)
    app.write(app.record(scenario, rows), record)
    _tell({"rows": rows, "file": str(record)}, "Wrote {rows:,} rows to {file}", as_json)


def _tell(tally: dict[str, Any], words: str, as_json: bool) -> None:
    if as_json:
        show_json(tally)
    else:
        show(words.format(**tally))
    sys.stdout.flush()


def _drive(
    app: App, scenario: Any, kafka: KafkaSettings, speed: float, duration_s: float, as_json: bool
) -> None:
    from semiblind.library.client import Client
    from semiblind.producers.driver import Driver

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Client(app.name, timeout_s=_GIVE_UP_S, patience_s=math.inf, kafka=kafka) as client:
        driver, stop = Driver(app.fleet(scenario, client.run_id), client, speed), stop_on_signal()
        # A step allocates thousands of short-lived objects, none of them in a cycle.
        gc.freeze()
        gc.set_threshold(100_000)
        started = heard_at = time.monotonic()
        dead_letters, warned_at = 0, -math.inf
        for answers, refused, _ in driver.run():
            now, dead_letters = time.monotonic(), dead_letters + len(refused)
            heard_at = now if answers or not client.in_flight else heard_at
            if now - warned_at > _WARN_EVERY_S and refused:
                log.warning("the app refused a message: %r", next(iter(refused.values())))
                warned_at = now
            elif now - max(heard_at, warned_at) > _WARN_EVERY_S:
                log.warning("no answers are coming; is `semiblind run %s` running?", app.name)
                warned_at = now
            driver.asking = now < started + duration_s
            settled = driver.answers + dead_letters >= driver.sent
            is_over = not driver.asking and (
                settled or now > started + duration_s + _LAST_ANSWERS_S
            )
            if is_over or stop.is_set():
                break
        # Before closing, which a slow broker can hold up until the process is ended.
        counts = {"sent": driver.sent, "answers": driver.answers, "feedback": driver.feedback}
        words = "{sent:,} sent, {answers:,} answers, {dead_letters:,} refused"
        _tell(counts | {"dead_letters": dead_letters}, words, as_json)


commands = for_each_app(emulate)
