"""Carries out an operator's commands on the scope's own partition."""

from semiblind.contracts.commands import Command
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.scopes import Partition, Scope
from semiblind.stream_apps.state.npz import model_for


def obey(command: Command, model_file: bytes, partition: Partition, app: StreamApp) -> None:
    """Act, and queue the event that tells the operator how it went."""
    name, action = command["scope"], command["action"]
    try:
        if action == "forget":
            _forget(name, partition)
        elif name in partition.quarantined:
            raise ValueError(partition.quarantined[name].reason)
        elif action in ("import", "rollback"):
            _install(command, model_file, partition, app)
        elif action == "retrain":
            _retrain(_scope(name, partition), partition)
        else:
            _pin(_scope(name, partition), partition, pinned=action == "pin")
    except ValueError as error:
        partition.note(name, "command_refused", id=command["id"], action=action, reason=str(error))
    else:
        partition.note(name, "command_done", id=command["id"], action=action)


def _install(command: Command, model_file: bytes, partition: Partition, app: StreamApp) -> None:
    name, is_rollback = command["scope"], command["action"] == "rollback"
    scope = _scope(name, partition) if is_rollback else partition.scopes.get(name)
    learner = scope.learner if scope else app.new_learner(name)
    learner.install(model_for(learner, model_file))
    scope = scope or partition.add(learner)
    scope.footprint.coming = (
        ("rollback", command.get("version")) if is_rollback else ("import", None)
    )
    partition.touch(scope, urgent=True)
    if is_rollback:
        partition.note(name, "model_rolled_back", to_version=command.get("version"))
    if command.get("pin"):
        _pin(scope, partition, pinned=True)


def _retrain(scope: Scope, partition: Partition) -> None:
    if scope.learner.pinned:
        raise ValueError(
            f"the model of {scope.learner.scope!r} is pinned; run `semiblind model unpin` first"
        )
    scope.learner.reopen("an operator asked")
    partition.touch(scope, urgent=True)


def _pin(scope: Scope, partition: Partition, pinned: bool) -> None:
    learner = scope.learner
    if pinned and "model" not in learner.models():
        raise ValueError(f"{learner.scope!r} has no model yet")
    if learner.pinned != pinned:
        learner.pinned = pinned
        scope.footprint.history.mark()
        partition.touch(scope, urgent=True)
        partition.note(learner.scope, "model_pinned" if pinned else "model_unpinned")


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
