"""`semiblind replay`: a recorded log, through Kafka."""

import uuid
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer
from pydantic import BaseModel, Field

from semiblind.apps import APPS
from semiblind.cli.file_options import Columns, Sheet, parse_columns
from semiblind.cli.options import AsJson, Confidence, LogFile, with_settings
from semiblind.cli.output import row_progress, show, show_json
from semiblind.contracts.fields import AppName
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings
from semiblind.producers.player import Player

app = typer.Typer(help="Play a log to the running app, obeying its answers.", no_args_is_help=True)


class PaceSettings(BaseModel):
    """How fast a log is played."""

    rate: float = Field(
        default=200, gt=0, description="Most rows a second. The faster, the fewer refits it gets."
    )
    timeout_s: float = Field(default=30, gt=0, description="Give up with no answer for this long.")


@app.command()
@with_settings
def decoupling(
    file: LogFile,
    pace: PaceSettings,
    kafka: KafkaSettings,
    sheet: Sheet = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Send each row as a report, with its 28 GHz values only when they were asked for."""
    from semiblind.measurements.decoupling import read_decoupling
    from semiblind.producers.decoupling.player import DecouplingPlayer

    log = read_decoupling(file, sheet, parse_columns(columns))
    if log.mmwave is None:
        raise UserError(
            f"{log.source} has classes but no 28 GHz values, and the running app learns only from "
            "those. `semiblind evaluate decoupling` and `semiblind study decoupling` take this file"
        )
    player = DecouplingPlayer(log, run_id := uuid.uuid4().hex[:12])
    _play("decoupling", player, log.ue, run_id, pace, kafka, as_json)


@app.command()
@with_settings
def beams(
    file: LogFile,
    pace: PaceSettings,
    kafka: KafkaSettings,
    max_candidates: Annotated[
        int | None, typer.Option(min=1, max=MAX_CANDIDATES, help="Unset: the worker's default.")
    ] = None,
    confidence: Confidence = None,
    sheet: Sheet = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Send each row as a request, then feedback on the beams that were offered."""
    from semiblind.measurements.beams import read_beams
    from semiblind.producers.beams.player import BeamPlayer

    log = read_beams(file, sheet, parse_columns(columns))
    player = BeamPlayer(log, run_id := uuid.uuid4().hex[:12], max_candidates, confidence)
    _play("beams", player, log.ue, run_id, pace, kafka, as_json)


def _play(
    name: AppName,
    player: Player[Any, Any],
    ues: Sequence[str],
    run_id: str,
    pace: PaceSettings,
    kafka: KafkaSettings,
    as_json: bool,
) -> None:
    from semiblind.kafka.connection import PATIENCE_S
    from semiblind.producers.link import Link
    from semiblind.producers.replay import replay

    with (
        Link(kafka, APPS[name].contract, run_id, PATIENCE_S) as link,
        row_progress("Replaying", len(ues)) as tick,
    ):
        result = replay(player, ues, link, pace.rate, pace.timeout_s, tick)
    if as_json:
        show_json(asdict(result))
    else:
        show(
            f"{result.answers:,} of {result.rows:,} rows answered, up to model version "
            f"{result.model_version}. `semiblind watch metrics` shows the accuracy."
        )
    if result.refused:
        row = min(result.refused)
        raise UserError(
            f"the app refused {len(result.refused):,} rows; data row {row}: {result.refused[row]}"
        )
