"""The beam study, as `semiblind study` runs it."""

from semiblind.measurements.recordings import BeamRecording
from semiblind.studies.beams.page import build_report
from semiblind.studies.beams.results import Results, run_experiments
from semiblind.studies.beams.settings import StudySettings
from semiblind.studies.beams.subject import choose_subject
from semiblind.studies.progress import Progress
from semiblind.studies.report import Report


class Study:
    def __init__(self, recording: BeamRecording, settings: StudySettings, scenario: object) -> None:
        self._subject, self._settings = choose_subject(recording, settings), settings

    def run(self, progress: Progress) -> tuple[Results, Report]:
        results = run_experiments(self._subject, self._settings, progress)
        return results, build_report(self._subject, results, self._settings)
