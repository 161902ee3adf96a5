"""`semiblind study beams`."""

import typer

from semiblind.cli.file_options import Columns, Sheet, parse_columns
from semiblind.cli.options import AsJson, with_settings
from semiblind.cli.study_options import File, Out, ScenarioName, check_source
from semiblind.studies.beams.settings import StudySettings


@with_settings
def beams(
    file: File = None,
    *,
    out: Out,
    study: StudySettings,
    sheet: Sheet = None,
    columns: Columns = None,
    scenario: ScenarioName = None,
    as_json: AsJson = False,
) -> None:
    """Ekman's forests, baselines and features, compared on rows split by time."""
    from semiblind.measurements.beams import read_beams
    from semiblind.producers.recording import record_beams
    from semiblind.producers.scenario import load_beam_scenario
    from semiblind.studies.beams.page import build_report, summary_table, verdict
    from semiblind.studies.beams.results import run_experiments
    from semiblind.studies.beams.subject import choose_subject
    from semiblind.studies.progress import show_progress
    from semiblind.studies.report import prepare_folder, table_text, write_report

    check_source(file, scenario, sheet, columns)
    if file is None:
        emulated = load_beam_scenario(scenario)
        log = record_beams(emulated.with_overrides(seed=emulated.seed + study.seed), study.rows)
    else:
        log = read_beams(file, sheet, parse_columns(columns))
    subject = choose_subject(log, study)
    prepare_folder(out)
    results = run_experiments(subject, study, show_progress)
    report = build_report(subject, results, study)
    page = write_report(report, out)
    if as_json:
        typer.echo(results.model_dump_json())
    else:
        typer.echo("\n".join(f"{name}: {fact}" for name, fact in report.facts.items()))
        typer.echo(f"\n{table_text(summary_table(results))}\n\n{verdict(results)}\n")
    typer.echo(f"Report: {page}", err=as_json)
