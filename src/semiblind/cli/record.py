"""`semiblind record`: live traffic into a measurement file."""

import logging
import math
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ValidationError

from semiblind.apps import App
from semiblind.cli.interrupts import stop_on_signal
from semiblind.cli.options import FromBeginning, OnlyScopes
from semiblind.cli.output import show
from semiblind.cli.per_app import for_each_app
from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings

if TYPE_CHECKING:
    from semiblind.kafka.reader import Reader
    from semiblind.measurements.saving.growing import GrowingTable
    from semiblind.measurements.tables.messages import Collector

log = logging.getLogger(__name__)

_SUFFIXES = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
_FLUSH_EVERY_S = 1.0


def record(
    app: App,
    file: Annotated[Path, typer.Argument(help=f"The file to write: {', '.join(_SUFFIXES)}.")],
    kafka: KafkaSettings,
    scope: OnlyScopes = None,
    duration: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop after this long.")
    ] = None,
    rows: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
    from_beginning: FromBeginning = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the file if it is there.")
    ] = False,
) -> None:
    """Save live traffic for `evaluate` and `study`, until Ctrl-C or a limit."""
    from semiblind.kafka.connection import PATIENCE_S, connect
    from semiblind.kafka.reader import Reader
    from semiblind.kafka.topics import exists
    from semiblind.measurements.saving.formats import check_writable
    from semiblind.measurements.saving.growing import GrowingTable
    from semiblind.measurements.tables.messages import COLLECTORS

    # A workbook cannot be written bit by bit.
    if not file.name.lower().endswith(_SUFFIXES):
        raise UserError(f"cannot write {file}: expected a name ending in {', '.join(_SUFFIXES)}")
    check_writable(file)
    if file.exists() and not overwrite:
        raise UserError(f"{file} is there already; choose another name, or give --overwrite")
    collector, table = COLLECTORS[app.name](), GrowingTable(file, overwrite)
    topic = kafka.topic(collector.channel.topic)
    if not exists(connect(kafka, PATIENCE_S)[0], topic):
        raise UserError(f"there is no topic {topic}; start a worker, or check --topic-prefix")
    with Reader(kafka) as reader:
        reader.follow([topic], since=0 if from_beginning else None)
        stop = stop_on_signal()
        log.info("recording %s to %s; Ctrl-C stops", topic, file)
        end = time.monotonic() + (math.inf if duration is None else duration)

        def is_over() -> bool:
            return stop.is_set() or time.monotonic() >= end

        try:
            collect(reader, collector, table, scope or (), rows or math.inf, is_over)
        finally:
            # Also after an error, so that what has arrived is kept.
            table.flush()
    if not table.rows:
        about = f" about {', '.join(scope)}" if scope else ""
        hint = "" if from_beginning else "; --from-beginning takes what it already holds"
        raise UserError(f"nothing{about} arrived on {topic}, so no file was written{hint}")
    show(f"Wrote {table.rows:,} row(s) to {table.path}.")


def collect(
    reader: "Reader",
    collector: "Collector",
    table: "GrowingTable",
    scopes: Collection[str],
    rows: float,
    is_over: Callable[[], bool],
) -> None:
    """Until it is over, or the table has `rows` or is full."""
    from semiblind.progress import progress_bar

    channel, invalid, flush_at = collector.channel, 0, 0.0
    with progress_bar("Recording", None if math.isinf(rows) else int(rows)) as on_rows:
        while table.rows < rows and not table.limit and not is_over():
            before = table.rows
            for record in reader.poll(0.2):
                try:
                    message = channel.schema.validate_json(record.value() or b"null")
                except ValidationError:
                    invalid += 1
                    continue
                is_wanted = table.rows < rows and (not scopes or channel.key_of(message) in scopes)
                if is_wanted and (row := collector.row(message)):
                    table.add(row)
            on_rows(table.rows - before)
            if time.monotonic() >= flush_at or not before:
                table.flush()
                flush_at = time.monotonic() + _FLUSH_EVERY_S
            if table.rows > before == 0:
                log.info("the first row has arrived")
    if invalid:
        log.warning("left out %d record(s) that were no valid %s", invalid, channel.message)
    if collector.repeats:
        log.warning("left out %d record(s) that repeated an id", collector.repeats)
    if table.limit:
        log.warning("stopped at the limit of %s in a file; --scope takes fewer", table.limit)


commands = for_each_app(record)
