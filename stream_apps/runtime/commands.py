"""Carries out an operator's commands on the scope's own partition."""

from semiblind.contracts.commands import Command
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.scopes import Partition
from semiblind.stream_apps.state.npz import unpack_model


def obey(command: Command, model_file: bytes, partition: Partition, app: StreamApp) -> None:
    """Act, and queue the event that tells the operator how it went."""
    name, action = command["scope"], command["action"]
    try:
        if action == "forget":
            _forget(name, partition)
        elif name in partition.quarantined:
            raise ValueError(partition.quarantined[name].reason)
        elif action == "import":
            _import(name, model_file, partition, app)
        else:
            _retrain(name, partition)
    except ValueError as error:
        partition.note(name, "command_refused", id=command["id"], action=action, reason=str(error))
    else:
        partition.note(name, "command_done", id=command["id"], action=action)


def _import(name: str, model_file: bytes, partition: Partition, app: StreamApp) -> None:
    scope = partition.scopes.get(name)
    learner = scope.learner if scope else app.new_learner(name)
    learner.install(unpack_model(model_file))
    partition.touch(scope or partition.add(learner))


def _retrain(name: str, partition: Partition) -> None:
    if name not in partition.scopes:
        raise _unknown(name)
    partition.scopes[name].learner.reopen("an operator asked")
    partition.touch(partition.scopes[name])


def _forget(name: str, partition: Partition) -> None:
    held = partition.scopes.pop(name, None) or partition.quarantined.pop(name, None)
    if held is None:
        raise _unknown(name)
    partition.erasures.append(held.footprint.erase())


def _unknown(name: str) -> ValueError:
    return ValueError(f"there is no scope {name!r}; `semiblind model list` shows those that exist")
