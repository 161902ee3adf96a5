"""5G band and beam decisions from few measurements, streamed over Kafka.

Each name loads its libraries on first use, so that importing this package takes no time.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from semiblind.errors import UserError
    from semiblind.evaluation.beam_result import BeamEvaluation
    from semiblind.evaluation.comparison import Comparison, compare
    from semiblind.evaluation.decoupling import DecouplingEvaluation
    from semiblind.evaluation.run import evaluate
    from semiblind.library.client import Client
    from semiblind.library.learner import Learner

    __version__: str

__all__ = [
    "BeamEvaluation",
    "Client",
    "Comparison",
    "DecouplingEvaluation",
    "Learner",
    "UserError",
    "compare",
    "evaluate",
]

_HOMES = {
    "BeamEvaluation": "evaluation.beam_result",
    "Client": "library.client",
    "Comparison": "evaluation.comparison",
    "DecouplingEvaluation": "evaluation.decoupling",
    "Learner": "library.learner",
    "UserError": "errors",
    "compare": "evaluation.comparison",
    "evaluate": "evaluation.run",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version(__name__)
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
