"""Requests and feedback in, candidate beams out, with one learner for each serving site."""

from operator import itemgetter

from semiblind.messages.beams import FEEDBACK, REQUEST
from semiblind.models.beams.learner import BeamLearner
from semiblind.models.beams.settings import BeamSettings
from semiblind.stream_apps.runtime.app import FeedbackInput, Input, StreamApp


def beams_app(settings: BeamSettings) -> StreamApp:
    """The app that `semiblind run beams` runs."""
    return StreamApp(
        name="beams",
        new_learner=lambda site: BeamLearner(site, settings),
        questions=Input(REQUEST, itemgetter("site")),
        label=lambda answer: next(iter(answer["beams"]), ""),
        fit_library="sklearn.ensemble",
        feedback=FeedbackInput(FEEDBACK, lambda each: each["request"]["site"], BeamLearner.learn),
    )
