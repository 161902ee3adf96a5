"""`semiblind evaluate`: the closed loop on a log, without Kafka."""

import typer

from semiblind.cli.file_options import Columns, Sheet, parse_columns
from semiblind.cli.options import AsJson, Confidence, LogFile, with_settings
from semiblind.cli.output import figure, row_progress, show, show_json, table
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.decoupling.settings import DecouplingSettings

app = typer.Typer(
    help="Score a learner on a log, in row order and without Kafka.", no_args_is_help=True
)


@app.command()
@with_settings
def decoupling(
    file: LogFile,
    learner: DecouplingSettings,
    sheet: Sheet = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Accuracy from 2.6 GHz alone, beside fixed thresholds, and what it cost in measurements."""
    from semiblind.evaluation.decoupling import evaluate_decoupling
    from semiblind.measurements.decoupling import read_decoupling

    log = read_decoupling(file, sheet, parse_columns(columns))
    with row_progress("Evaluating", len(log)) as tick:
        result = evaluate_decoupling(log, learner, tick)
    if as_json:
        return show_json(result.model_dump())
    rows = [
        ["accuracy", figure(result.accuracy)],
        ["accuracy of fixed thresholds", figure(result.baseline_accuracy)],
        ["share that measured 28 GHz", figure(result.mmwave_share)],
        *([f"recall of class {name}", figure(value)] for name, value in result.recall.items()),
        ["fits", f"{result.fits:,}"],
        ["windows reopened", str(result.windows_reopened)],
    ]
    return show(table([f"{result.scored_rows:,} of {result.rows:,} rows scored", ""], rows))


@app.command()
@with_settings
def beams(
    file: LogFile,
    learner: BeamSettings,
    confidence: Confidence = None,
    sheet: Sheet = None,
    columns: Columns = None,
    as_json: AsJson = False,
) -> None:
    """Hit rate and RSRP loss against the number of candidates, beside both baselines."""
    from semiblind.evaluation.beams import evaluate_beams
    from semiblind.measurements.beams import read_beams

    log = read_beams(file, sheet, parse_columns(columns))
    with row_progress("Evaluating", len(log)) as tick:
        result = evaluate_beams(log, learner, confidence, tick)
    if as_json:
        return show_json(result.model_dump())
    contenders = {"semiblind": result, **result.baselines}
    rows = [
        [k, *(f"{c.hit_rate[k]:.3f}  {c.rsrp_loss_db[k]:5.2f} dB" for c in contenders.values())]
        for k in result.hit_rate
    ]
    return show(
        f"Hit rate and mean RSRP loss with K candidates, on {result.scored_rows:,} of "
        f"{result.rows:,} rows:\n",
        table(["K", *contenders], rows),
        f"\nThe {result.beams_offered:.1f} beams offered held the best in {result.accuracy:.1%} "
        f"of requests.\nWith sweeps, {result.beams_measured:.1f} were measured per request.",
    )
