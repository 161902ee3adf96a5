"""`semiblind evaluate`: the closed loop on measurement files, without Kafka."""

from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from semiblind.apps import App
from semiblind.cli.file_options import Files
from semiblind.cli.options import AsJson, ByScope
from semiblind.cli.output import show_json
from semiblind.cli.per_app import for_each_app
from semiblind.cli.results import PlotFile, check_outputs, save_plot, show_result
from semiblind.errors import UserError
from semiblind.evaluation.settings import offline_wishes
from semiblind.measurements.settings import FileSettings
from semiblind.models.settings import LearnerSettings
from semiblind.producers.wishes import PlaySettings


def evaluate(
    app: App,
    files: Files,
    settings_for: ByScope[LearnerSettings],
    loop: PlaySettings,
    requests: BaseModel,
    file_settings: FileSettings,
    predictions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write each row's answer: .csv, .tsv or .xlsx."),
    ] = None,
    plot: PlotFile = None,
    save_model: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the last model, for `semiblind model import`."),
    ] = None,
    save_scope: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose model, if there are several clusters or sites."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a learner on measurements, in row order and beside simple rules."""
    from semiblind.evaluation.model_files import choose_scope
    from semiblind.evaluation.run import score
    from semiblind.measurements.saving.formats import check_writable, write_table
    from semiblind.progress import progress_bar

    if save_scope is not None and save_model is None:
        raise UserError("--save-scope says whose model --save-model writes; give that too")
    check_outputs([*files, *filter(None, [loop.load_model])], plot, predictions, save_model)
    recording = app.read(files, file_settings)
    if predictions:
        check_writable(predictions, len(recording))
    if save_model:
        try:
            choose_scope(dict.fromkeys(getattr(recording, app.contract.scope)), save_scope)
        except UserError as error:
            raise UserError(f"--save-scope: {error}") from None
    with progress_bar("Evaluating", len(recording)) as on_rows:
        result = score(app, recording, settings_for, loop, dict(requests), on_rows=on_rows)
    if as_json:
        show_json(result.model_dump())
    else:
        show_result(result)
    if predictions:
        write_table(result.predictions.map(_cell, na_action="ignore"), predictions)
    save_plot(result, plot)
    if save_model:
        result.save_model(save_model, save_scope)


def _cell(value: Any) -> Any:
    return " ".join(value) if isinstance(value, list) else value


commands = for_each_app(evaluate, loop=lambda app: app.play, requests=offline_wishes)
