"""`semiblind run`: one worker."""

import typer

from semiblind.cli.options import with_settings
from semiblind.kafka.settings import KafkaSettings
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.stream_apps.runtime.settings import WorkerSettings

app = typer.Typer(help="Run one worker. Start more to share the load.", no_args_is_help=True)


@app.command()
@with_settings
def decoupling(learner: DecouplingSettings, worker: WorkerSettings, kafka: KafkaSettings) -> None:
    """Answer each measurement report with a band and an AP for both links."""
    from semiblind.stream_apps.decoupling import decoupling_app
    from semiblind.stream_apps.runtime.process import run_worker

    run_worker(decoupling_app(learner), kafka, worker)


@app.command()
@with_settings
def beams(learner: BeamSettings, worker: WorkerSettings, kafka: KafkaSettings) -> None:
    """Answer each request with candidate beams, and learn from the feedback."""
    from semiblind.stream_apps.beams import beams_app
    from semiblind.stream_apps.runtime.process import run_worker

    run_worker(beams_app(learner), kafka, worker)
