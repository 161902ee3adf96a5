"""`semiblind study decoupling`."""

from typing import Annotated

import typer

from semiblind.cli.file_options import Columns, Sheet, parse_columns
from semiblind.cli.options import AsJson, with_settings
from semiblind.cli.study_options import File, Out, ScenarioName, check_source
from semiblind.studies.decoupling.settings import StudySettings


@with_settings
def decoupling(
    file: File = None,
    *,
    out: Out,
    study: StudySettings,
    sheet: Sheet = None,
    columns: Columns = None,
    scenario: ScenarioName = None,
    cluster: Annotated[
        str | None, typer.Option(help="The cluster to study. By default, the largest.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Chergui et al.'s two algorithms and figures, and our learner in stream order."""
    from semiblind.measurements.decoupling import read_decoupling
    from semiblind.producers.recording import record_decoupling
    from semiblind.producers.scenario import load_decoupling_scenario
    from semiblind.studies.decoupling.page import build_report, summary_table
    from semiblind.studies.decoupling.results import run_experiments
    from semiblind.studies.decoupling.subject import choose_subject
    from semiblind.studies.progress import show_progress
    from semiblind.studies.report import prepare_folder, table_text, write_report

    check_source(file, scenario, sheet, columns)
    if file is None:
        emulated = load_decoupling_scenario(scenario)
        emulated = emulated.with_overrides(seed=emulated.seed + study.seed)
        log = record_decoupling(emulated, study.rows)
    else:
        emulated, log = None, read_decoupling(file, sheet, parse_columns(columns))
    subject = choose_subject(log, cluster, study.learner())
    prepare_folder(out)
    results = run_experiments(subject, study, show_progress)
    report = build_report(subject, results, study, emulated)
    page = write_report(report, out)
    if as_json:
        typer.echo(results.model_dump_json())
    else:
        typer.echo("\n".join(f"{name}: {fact}" for name, fact in report.facts.items()))
        typer.echo(f"\n{table_text(summary_table(results))}\n")
    typer.echo(f"Report: {page}", err=as_json)
