"""The decoupling study, as `semiblind study` runs it."""

from semiblind.measurements.recordings import DecouplingRecording
from semiblind.producers.scenario import DecouplingScenario
from semiblind.studies.decoupling.page import build_report
from semiblind.studies.decoupling.results import Results, run_experiments
from semiblind.studies.decoupling.settings import StudySettings
from semiblind.studies.decoupling.subject import choose_subject
from semiblind.studies.progress import Progress
from semiblind.studies.report import Report


class Study:
    def __init__(
        self,
        recording: DecouplingRecording,
        settings: StudySettings,
        scenario: DecouplingScenario | None,
    ) -> None:
        self._subject = choose_subject(recording, settings.cluster, settings.learner())
        self._settings, self._scenario = settings, scenario

    def run(self, progress: Progress) -> tuple[Results, Report]:
        results = run_experiments(self._subject, self._settings, progress)
        return results, build_report(self._subject, results, self._settings, self._scenario)
