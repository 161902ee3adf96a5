"""The pace at which models take effect when there is no Kafka and no clock."""

from typing import Any

from semiblind.models.learner import Learner

SWAP_EVERY_ROWS = 5
"""A new model takes effect at the next multiple of this many rows, never at once."""


def refit(learner: Learner[Any, Any]) -> None:
    """Run the learner's due fit, if any, in this process."""
    if (fit := learner.next_fit()) is not None:
        learner.adopt(fit, fit.run())
