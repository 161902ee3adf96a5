"""`semiblind run`: one worker."""

from semiblind.apps import App
from semiblind.cli.per_app import for_each_app
from semiblind.kafka.settings import KafkaSettings
from semiblind.models.settings import LearnerSettings
from semiblind.stream_apps.runtime.settings import WorkerSettings


def run(app: App, learner: LearnerSettings, worker: WorkerSettings, kafka: KafkaSettings) -> None:
    """Run one worker. Start more to share the load."""
    from semiblind.stream_apps.runtime.process import run_worker

    run_worker(app.stream_app(learner), kafka, worker)


commands = for_each_app(run, describe=lambda app: app.summary)
