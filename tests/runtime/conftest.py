import pytest

from tests.runtime.tally import TALLY
from tests.runtime.world import World


@pytest.fixture
def app():
    return TALLY


@pytest.fixture
def world(app, monkeypatch):
    with World(app, monkeypatch) as world:
        yield world
