import pytest


@pytest.fixture
def scenario_file(tmp_path):
    """Saves TOML text, and returns its path."""

    def save(text):
        path = tmp_path / "mine.toml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return str(path)

    return save
