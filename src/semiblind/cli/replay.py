"""`semiblind replay`: measurement files, through Kafka."""

import math
from collections.abc import Callable, Iterable, Iterator
from threading import Event
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pydantic import BaseModel, Field

from semiblind.apps import App
from semiblind.cli.file_options import Files
from semiblind.cli.interrupts import stop_on_signal
from semiblind.cli.options import AsJson
from semiblind.cli.output import show, show_json, show_result
from semiblind.cli.per_app import for_each_app
from semiblind.contracts.limits import MAX_ID_CHARS
from semiblind.errors import UserError
from semiblind.evaluation.settings import some_fields
from semiblind.kafka.settings import KafkaSettings
from semiblind.measurements.settings import FileSettings

if TYPE_CHECKING:
    from semiblind.evaluation.result import Scorer
    from semiblind.library.client import Client
    from semiblind.producers.player import Player

FOLLOW_SCORES_ROWS = 100_000
"""A run that follows a log may last for days, so only its latest rows are scored."""


class PaceSettings(BaseModel):
    """How fast a recording is played."""

    rate: float = Field(
        default=200, gt=0, description="Most rows a second. With --follow, the gNB sets the pace."
    )
    timeout_s: float = Field(default=30, gt=0, description="Give up with no answer for this long.")


def replay(
    app: App,
    files: Files,
    pace: PaceSettings,
    requests: BaseModel,
    scoring: BaseModel,
    file_settings: FileSettings,
    kafka: KafkaSettings,
    scope: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Play to this cluster or site. Without it, one that has a model is refused.",
        ),
    ] = None,
    follow: Annotated[
        bool, typer.Option("--follow", help="Keep reading a running gNB's log, until Ctrl-C.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Play measurements to the running app, revealing only what it asks for, and score it."""
    from semiblind.evaluation.run import SCORERS
    from semiblind.library.client import Client
    from semiblind.progress import progress_bar

    if scope is not None and not 0 < len(scope) <= MAX_ID_CHARS // 2:
        raise UserError(f"--scope needs 1 to {MAX_ID_CHARS // 2} characters")
    if follow and len(files) > 1:
        raise UserError("--follow takes one log")
    recording = None if follow else app.read(files, file_settings)
    recordings = app.follow(files[0], from_start=True) if follow else [recording]
    rate = math.inf if follow else pace.rate
    if recording:
        app.player(recordings, "").check_fit_for_kafka()
    if scope is None:
        recordings = _sparing_live_scopes(app, kafka, recordings)
    settings = app.settings.model_construct(**dict(scoring))

    with Client(app.name, timeout_s=pace.timeout_s, kafka=kafka) as client:
        most_rows = math.ceil(min(rate / 100, 100))
        player = app.player(
            recordings, client.run_id, dict(requests), scope=scope, most_rows=most_rows
        )
        scorer = SCORERS[app.name](
            player, lambda _: settings, keep=FOLLOW_SCORES_ROWS if follow else None
        )
        scorer.notes += recording.notes if recording else ()
        with progress_bar("Replaying", len(recording) if recording else None) as on_rows:
            tally = _play(player, scorer, client, rate, stop_on_signal(), on_rows)
    _report(tally, scorer, as_json)


def _sparing_live_scopes(
    app: App, kafka: KafkaSettings, recordings: Iterable[Any]
) -> Iterator[Any]:
    """A file may happen to name a scope that serves a real network, and would train it."""
    from semiblind.admin import scopes_with_models

    advice = "Choose where to play with --scope, which may name a live one"
    try:
        live, player = scopes_with_models(kafka, app.contract.name), app.player([], "")
    except UserError as error:
        raise UserError(f"cannot tell which scopes have a model: {error}. {advice}") from None
    for recording in recordings:
        if recording and (named := live.intersection(player.scopes(recording))):
            raise UserError(f"{min(named)!r} has a model, which this would train. {advice}")
        yield recording


def _play(
    player: "Player[Any]",
    scorer: "Scorer[Any]",
    client: "Client[Any]",
    rate: float,
    stop: Event,
    on_rows: Callable[[int], None],
) -> dict[str, Any]:
    from semiblind.producers.driver import Driver

    tally: dict[str, Any] = {"answers": 0, "model_version": 0, "refused": {}}
    for answers, refused, unanswered in Driver(player, client, rate).run():
        if unanswered:
            raise UserError(client.no_answer(f"row {_row(unanswered[0])}"))
        if player.finished or stop.is_set():
            break
        scorer.add(answers)
        on_rows(len(answers) + sum(player.give_up(each) is not None for each in refused))
        tally["refused"] |= {_row(each): reason for each, reason in refused.items()}
        tally["answers"] += len(answers)
        for answer in answers:
            tally["model_version"] = max(tally["model_version"], answer["model_version"])
    return tally | {"rows": player.played}


def _row(question_id: str) -> int:
    return int(question_id.rpartition(":")[2]) + 1


def _report(tally: dict[str, Any], scorer: "Scorer[Any]", as_json: bool) -> None:
    try:
        result: Any = scorer.evaluation()
        figures = result.model_dump()
    except UserError as error:
        result, figures = f"No score: {error}.", {"accuracy": None, "notes": [str(error)]}
    if as_json:
        show_json(figures | tally)
    else:
        show(
            f"{tally['answers']:,} of {tally['rows']:,} rows answered, up to model version "
            f"{tally['model_version']}.\n"
        )
        show_result(result)
    if refused := tally["refused"]:
        row = min(refused)
        raise UserError(f"the app refused {len(refused):,} rows; data row {row}: {refused[row]}")


commands = for_each_app(
    replay,
    requests=lambda app: app.wishes,
    scoring=lambda app: some_fields(app.settings, app.scored_by),
)
