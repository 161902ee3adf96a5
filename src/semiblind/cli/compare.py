"""`semiblind compare`: accuracy against the share measured, over a grid of settings."""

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

    check_outputs(files, plot)
    trials = Trials(app, _parse_grid(grid or []), seeds, accuracy, given)
    recording = app.read(files, file_settings)
    result = trials.run(recording)
    if as_json:
        cheapest = None if accuracy is None else result.cheapest()
        show_json(vars(result) | {"cheapest": cheapest})
    else:
        show_result(result)
    save_plot(result, plot)


def _parse_grid(entries: list[str]) -> dict[str, list[str]]:
    grid: dict[str, list[str]] = {}
    for entry in entries:
        name, _, values = entry.partition("=")
        if not values:
            raise UserError(f'--grid is "{entry}"; expected SETTING=A,B,C, such as seed=1,2')
        setting = name.strip(" -").lower().replace("-", "_")
        grid.setdefault(setting, []).extend(value.strip() for value in values.split(","))
    return grid


commands = for_each_app(compare, loop=lambda app: app.play, requests=offline_wishes)
