import pytest

from tests.runtime.tally import TALLY
from tests.runtime.world import World


@pytest.fixture
def app():
    return TALLY


@pytest.fixture
def world(app, monkeypatch, caplog):
    world = World(app, monkeypatch)
    yield world
    with caplog.at_level("CRITICAL", logger="faust"):
        world.close()
