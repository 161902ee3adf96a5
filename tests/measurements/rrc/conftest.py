import shutil
import subprocess

import pytest


@pytest.fixture
def saved(tmp_path):
    """Saves pieces of text or bytes as one file, and returns its path."""

    def save(*pieces, name="gnb.log"):
        path = tmp_path / name
        path.write_bytes(b"".join(p if isinstance(p, bytes) else p.encode() for p in pieces))
        return path

    return save


@pytest.fixture
def wireshark():
    """Runs one of Wireshark's programs, and returns what it prints."""
    if shutil.which("tshark") is None:
        pytest.skip("tshark is not installed, so there is no second decoder to compare with")

    def run(*command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    return run
