"""Reports in, band decisions out, with one learner for each cluster."""

from operator import itemgetter

from semiblind.messages.decoupling import REPORT
from semiblind.models.decoupling.learner import DecouplingLearner
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.stream_apps.runtime.app import Input, StreamApp


def decoupling_app(settings: DecouplingSettings) -> StreamApp:
    """The app that `semiblind run decoupling` runs."""
    return StreamApp(
        name="decoupling",
        new_learner=lambda cluster: DecouplingLearner(cluster, settings),
        questions=Input(REPORT, itemgetter("cluster")),
        label=lambda decision: str(decision["decoupling_class"]),
        fit_library="sklearn.svm",
    )
