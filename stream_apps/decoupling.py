"""Reports in, band decisions out, with one learner for each cluster."""

from collections.abc import Callable

from semiblind.contracts.decoupling import CONTRACT
from semiblind.models.decoupling.learner import new_learner, warm_up
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.stream_apps.runtime.app import StreamApp


def decoupling_app(settings_for: Callable[[str], DecouplingSettings]) -> StreamApp:
    """The app that `semiblind run decoupling` runs."""
    return StreamApp(
        CONTRACT,
        new_learner=lambda cluster: new_learner(cluster, settings_for(cluster)),
        label=lambda decision: str(decision["decoupling_class"]),
        fit_modules=["sklearn.svm", "semiblind.models.decoupling.fitting"],
        warm_up=warm_up,
        http_port=8061,
    )
