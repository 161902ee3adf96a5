"""Runs the tests with the lowest version of each dependency that pyproject.toml allows.

Arguments go to pytest. The environment is built afresh in a temporary folder.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def main() -> int:
    """pytest's exit status."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    del extras["sionna"]  # It needs a later matplotlib and SciPy than we do.
    tools, product = extras.pop("dev"), f".[{','.join(extras)}]"
    with tempfile.TemporaryDirectory(prefix="semiblind-lowest-") as folder:
        python, pins = str(Path(folder, "bin", "python")), Path(folder, "lowest.txt")
        _uv("venv", "--python", sys.executable, folder)
        _uv("pip", "install", "--python", python, "--resolution=lowest-direct", "-e", product)
        lowest = _uv("pip", "freeze", "--python", python, "--exclude-editable")
        print(*lowest.split(), flush=True)
        # The tools for development have no lower bounds, so they come second, at their latest.
        pins.write_text(lowest)
        _uv("pip", "install", "--python", python, "--constraints", str(pins), *tools)
        path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
        tests = [
            python,
            "-m",
            "pytest",
            "-m",
            "not slow_fault",
            "--ignore=tests/chaos",
            *sys.argv[1:],
        ]
        return subprocess.run(tests, cwd=ROOT, env=os.environ | {"PATH": path}).returncode


def _uv(*arguments: str) -> str:
    command = [sys.executable, "-m", "uv", "--quiet", *arguments]
    return subprocess.check_output(command, cwd=ROOT, text=True)


if __name__ == "__main__":
    sys.exit(main())
