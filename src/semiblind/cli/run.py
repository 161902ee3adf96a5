"""`semiblind run`: one worker."""

import sys

from semiblind.apps import App
from semiblind.cli.options import ByScope
from semiblind.cli.per_app import for_each_app
from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings
from semiblind.models.settings import LearnerSettings
from semiblind.stream_apps.runtime.settings import WorkerSettings


def run(
    app: App, settings_for: ByScope[LearnerSettings], worker: WorkerSettings, kafka: KafkaSettings
) -> None:
    """Run one worker. Start more to share the load."""
    require_posix()

    from semiblind.stream_apps.runtime.process import run_worker

    run_worker(app.stream_app(settings_for), kafka, worker)


def require_posix() -> None:
    """A worker needs signals that Windows lacks, to stop in time and to save as it does."""
    if sys.platform == "win32":
        raise UserError("a worker does not run on Windows; use WSL or `docker compose up`")


commands = for_each_app(run, describe=lambda app: app.summary)
