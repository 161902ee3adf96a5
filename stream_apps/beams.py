"""Requests and feedback in, candidate beams out, with one learner for each serving site."""

from collections.abc import Callable

from semiblind.contracts.beams import CONTRACT
from semiblind.models.beams.learner import BeamLearner, warm_up
from semiblind.models.beams.settings import BeamSettings
from semiblind.stream_apps.runtime.app import StreamApp


def beams_app(settings_for: Callable[[str], BeamSettings]) -> StreamApp:
    """The app that `semiblind run beams` runs."""
    return StreamApp(
        CONTRACT,
        new_learner=lambda site: BeamLearner(site, settings_for(site)),
        label=lambda answer: next(iter(answer["beams"]), ""),
        fit_modules=["sklearn.tree", "semiblind.models.beams.training"],
        warm_up=warm_up,
        http_port=8062,
    )
