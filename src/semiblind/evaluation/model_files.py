"""Models of learners in this process, as the files that `semiblind model import` takes."""

import time
from collections.abc import Collection
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from semiblind.contracts.limits import MAX_MODEL_BYTES
from semiblind.errors import UserError
from semiblind.models.learner import Learner
from semiblind.producers.loop import Learners, refit
from semiblind.stream_apps.state.npz import model_for, pack_model


def choose_scope(scopes: Collection[str], scope: str | None) -> str:
    """The one that is named, or else the only one."""
    if scope is None and len(scopes) == 1:
        return next(iter(scopes))
    if scope is None or scope not in scopes:
        some = ", ".join(map(repr, list(scopes)[:10])) or "none yet"
        raise UserError(f"name the cluster or site whose model to save; there are: {some}")
    return scope


def save_model(learners: Learners, path: str | PathLike[str], scope: str | None) -> None:
    """The model after one more fit, so that it has seen the latest samples."""
    learner = learners[choose_scope(learners, scope)]
    refit(learner)
    try:
        model = learner.models().get("model")
    except ValueError as error:
        raise UserError(str(error)) from None
    if model is None:
        raise UserError(
            f"{learner.scope!r} has no model to save: its samples were too few or too much alike, "
            "or no model did as well as the simple rules"
        )
    try:
        # The learner knows only its messages' clock, which may be a simulator's.
        Path(path).write_bytes(pack_model(model | {"made_at": np.array(time.time())}))
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from None


def load_model(learner: Learner[Any, Any], path: str | PathLike[str]) -> None:
    """Put a saved model in force."""
    try:
        with Path(path).open("rb") as file:
            learner.install(model_for(learner, file.read(MAX_MODEL_BYTES + 1)))
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise UserError(f"{path}: {error}") from None
