"""`semiblind evaluate` and `compare`: the closed loop on measurement files, without Kafka."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from semiblind.apps import App
from semiblind.cli.file_options import Files
from semiblind.cli.options import AsJson, ByScope
from semiblind.cli.output import show_json, show_result
from semiblind.cli.per_app import for_each_app
from semiblind.errors import UserError
from semiblind.evaluation.settings import offline_wishes
from semiblind.measurements.settings import FileSettings
from semiblind.models.settings import LearnerSettings
from semiblind.producers.wishes import PlaySettings

_PICTURES = (".png", ".svg", ".pdf")

PlotFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help=f"Draw the result: {', '.join(_PICTURES)}.")
]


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
    _check_outputs([*files, *filter(None, [loop.load_model])], plot, predictions, save_model)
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
    _save_plot(result, plot)
    if save_model:
        result.save_model(save_model, save_scope)


def compare(
    app: App,
    files: Files,
    settings_for: ByScope[LearnerSettings],
    loop: PlaySettings,
    requests: BaseModel,
    file_settings: FileSettings,
    grid: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SETTING=A,B,C",
            help="Values to try, as in mmwave-budget=0.02,0.1. Repeatable. Unset: the app's cost.",
        ),
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each setting.")] = 3,
    accuracy: Annotated[
        float | None, typer.Option(help="Name the cheapest setting that reaches this.")
    ] = None,
    plot: PlotFile = None,
    as_json: AsJson = False,
) -> None:
    """See what measuring buys: evaluate a grid of settings, beside simple rules."""
    from semiblind.evaluation.comparison import Trials

    def given(scope: str | None) -> dict[str, Any]:
        learner = settings_for.common if scope is None else settings_for(scope)
        return {**dict(learner), **dict(loop), **dict(requests)}

    _check_outputs(files, plot)
    trials = Trials(app, _parse_grid(grid or []), seeds, accuracy, given)
    recording = app.read(files, file_settings)
    result = trials.run(recording)
    if as_json:
        cheapest = None if accuracy is None else result.cheapest()
        show_json(vars(result) | {"cheapest": cheapest})
    else:
        show_result(result)
    _save_plot(result, plot)


def _parse_grid(entries: list[str]) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for entry in entries:
        name, _, values = entry.partition("=")
        if not values:
            raise UserError(f'--grid is "{entry}"; expected SETTING=A,B,C, such as seed=1,2')
        setting = name.strip(" -").lower().replace("-", "_")
        grid.setdefault(setting, []).extend(value.strip() for value in values.split(","))
    return grid


def _check_outputs(inputs: Sequence[Path], plot: Path | None, *others: Path | None) -> None:
    """Refuses before a long run what would fail after it, or would replace an input."""
    if plot and plot.suffix.lower() not in _PICTURES:
        raise UserError(f"cannot draw {plot}: expected a name ending in {', '.join(_PICTURES)}")
    taken = {path.resolve() for path in inputs}
    for path in filter(None, (plot, *others)):
        if path.resolve() in taken:
            raise UserError(f"cannot write {path}: this command reads or writes it already")
        if path.is_dir() or not path.parent.is_dir():
            raise UserError(f"cannot write {path}: expected a file in a directory that exists")
        taken.add(path.resolve())


def _save_plot(result: Any, path: Path | None) -> None:
    """Draw a result's plot, if one is wanted."""
    if path is not None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4), layout="constrained")
        result.plot(figure.add_subplot())
        try:
            figure.savefig(path, dpi=130)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None


def _cell(value: Any) -> Any:
    return " ".join(value) if isinstance(value, list) else value


evaluate_commands = for_each_app(evaluate, loop=lambda app: app.play, requests=offline_wishes)
compare_commands = for_each_app(compare, loop=lambda app: app.play, requests=offline_wishes)
