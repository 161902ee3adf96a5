import pytest

from tests.dashboard.browser import NAMES, Browser, find_chromium


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    if find_chromium() is None:
        pytest.skip(f"no browser is on the path; looked for {', '.join(NAMES)}")
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()
