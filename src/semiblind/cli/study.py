"""`semiblind study`. An app's study is the package `semiblind.studies.<app>`."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from semiblind.apps import BEAMS, App
from semiblind.cli.file_options import OptionalFiles
from semiblind.cli.options import AsJson
from semiblind.cli.per_app import for_each_app
from semiblind.errors import UserError
from semiblind.measurements.settings import FileSettings
from semiblind.studies.beams.settings import StudySettings as BeamStudySettings
from semiblind.studies.decoupling.settings import StudySettings as DecouplingStudySettings

Out = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="Folder for the report, pictures and numbers.")
]
ScenarioName = Annotated[
    str | None,
    typer.Option(
        "--scenario",
        help="What to emulate without a FILE: paper (the default), demo or a TOML file.",
    ),
]


def run_study(
    app: App,
    files: OptionalFiles = None,
    *,
    out: Out,
    study: Any,
    file_settings: FileSettings,
    scenario: ScenarioName = None,
    as_json: AsJson = False,
) -> None:
    """Run a paper's experiments, and write a report."""
    from semiblind.studies.beams.study import Study as BeamStudy
    from semiblind.studies.decoupling.study import Study as DecouplingStudy
    from semiblind.studies.writing import prepare_folder, summary_text, write_report

    if files and scenario is not None:
        raise UserError("--scenario is for the emulator; give either it or a FILE")
    if not files and file_settings != FileSettings():
        raise UserError("options such as --sheet and --column describe a FILE, and none was given")
    if files:
        emulated, recording = None, app.read(files, file_settings)
    else:
        emulated = app.scenario(scenario)
        emulated = emulated.with_overrides(seed=emulated.seed + study.seed)
        recording = app.record(emulated, study.rows)
    study_of: Callable[..., BeamStudy | DecouplingStudy] = (
        BeamStudy if app is BEAMS else DecouplingStudy
    )
    prepared = study_of(recording, study, emulated)
    prepare_folder(out)
    results, report = prepared.run()
    page = write_report(report, out)
    typer.echo(results.model_dump_json() if as_json else summary_text(report))
    typer.echo(f"Report: {page}", err=as_json)


def _settings(app: App) -> type:
    return BeamStudySettings if app is BEAMS else DecouplingStudySettings


commands = for_each_app(
    run_study, lambda app: inspect.getdoc(_settings(app)) or "", study=_settings
)
