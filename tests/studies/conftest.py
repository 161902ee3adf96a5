from tests.dashboard.conftest import browser as browser
