import threading

import pytest

from semiblind.dashboard import server
from semiblind.dashboard.board import Board
from tests.dashboard.browser import NAMES, Browser, find_chromium
from tests.dashboard.records import NOW


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    if find_chromium() is None:
        pytest.skip(f"no browser is on the path; looked for {', '.join(NAMES)}")
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


class Stage:
    """A served board whose clock stands still, so that a slow machine changes no age."""

    def __init__(self):
        self.board, self.now, self.address = Board(), NOW, None
        self.board.problem = None
        self.letters = []
        self.board.letters.read_topic = self.letters.copy
        self.awake = threading.Event()
        """While it is clear, the server is as if suspended."""
        self.awake.set()

    def time(self):
        self.awake.wait()
        return self.now

    def add(self, *records):
        for record in records:
            self.board.add_metric(record, self.now)

    def add_letters(self, *letters):
        self.letters += letters
        for letter in letters:
            self.board.add_dead_letter(letter, self.now)


@pytest.fixture
def stage(monkeypatch):
    stage = Stage()
    monkeypatch.setattr(server, "time", stage)
    with server.serving(stage.board, "127.0.0.1", 0) as stage.address:
        yield stage
        stage.awake.set()
