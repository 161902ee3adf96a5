"""Carries out an operator's commands on the scope's own partition."""

from functools import partial

from pydantic import JsonValue

from semiblind.contracts.commands import DEFAULT_TIMEOUT_S, Command
from semiblind.stream_apps.runtime.guard import alter, in_words
from semiblind.stream_apps.runtime.scopes import Partition, Scope
from semiblind.stream_apps.state.npz import model_for


def has_expired(command: Command, waited_s: float) -> bool:
    """Whether its sender has given up, and may no longer want it."""
    return waited_s > command.get("timeout_s", DEFAULT_TIMEOUT_S)


def obey(command: Command, model_file: bytes, waited_s: float, partition: Partition) -> None:
    """Act, and queue the event that tells the operator how it went."""
    name, action = command["scope"], command["action"]
    remarks: dict[str, JsonValue] = {}
    try:
        if has_expired(command, waited_s):
            raise ValueError(f"it has expired: no worker saw it for {waited_s:,.0f} s")
        if action == "forget":
            _forget(name, partition)
        elif name in partition.quarantined:
            raise ValueError(partition.quarantined[name].reason)
        elif action in ("import", "rollback"):
            remarks = _install(command, model_file, partition)
        elif action == "retrain":
            _retrain(_scope(name, partition), partition)
        else:
            _pin(_scope(name, partition), partition, pinned=action == "pin")
    except ValueError as error:
        partition.note(name, "command_refused", id=command["id"], action=action, reason=str(error))
    else:
        partition.note(name, "command_done", id=command["id"], action=action, **remarks)


def _install(command: Command, model_file: bytes, partition: Partition) -> dict[str, JsonValue]:
    name, is_rollback = command["scope"], command["action"] == "rollback"
    scope = _scope(name, partition) if is_rollback else partition.scopes.get(name)
    try:
        # A new learner tries it first, so that a bad file does not disturb the one that answers.
        learner = partition.app.new_learner(name)
        learner.install(model := model_for(learner, model_file))
        scope = scope or partition.add(partition.app.new_learner(name))
    except Exception as error:
        raise ValueError(in_words(error)) from error
    remarks = alter(partition, scope, partial(scope.learner.install, model))
    scope.footprint.coming = (
        ("rollback", command.get("version")) if is_rollback else ("import", None)
    )
    if is_rollback:
        partition.note(name, "model_rolled_back", to_version=command.get("version"))
    if command.get("pin"):
        _pin(scope, partition, pinned=True)
    return remarks


def _retrain(scope: Scope, partition: Partition) -> None:
    if scope.learner.pinned:
        raise ValueError(f"the model of {scope.name!r} is pinned; first `semiblind model unpin` it")
    alter(partition, scope, partial(scope.learner.reopen, "an operator asked"))


def _pin(scope: Scope, partition: Partition, pinned: bool) -> None:
    if pinned and not scope.learner.version:
        raise ValueError(f"{scope.name!r} has no model yet")
    if scope.learner.pinned != pinned:
        alter(partition, scope, partial(setattr, scope.learner, "pinned", pinned))
        scope.footprint.history.mark()
        partition.note(scope.name, "model_pinned" if pinned else "model_unpinned")


def _forget(name: str, partition: Partition) -> None:
    if name not in partition.quarantined:
        _scope(name, partition)
    partition.erase(name)


def _scope(name: str, partition: Partition) -> Scope:
    if name not in partition.scopes:
        raise ValueError(
            f"there is no scope {name!r}; `semiblind model list` shows those that exist"
        )
    return partition.scopes[name]
