"""What is installed, and what imports what."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

import semiblind
from semiblind.apps import APPS

ROOT = Path(__file__).parents[1]
FOLDERS = ["models", "producers", "stream_apps"]


def loaded_by(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    output = subprocess.check_output([sys.executable, "-P", "-c", script], text=True)
    return {name.split(".")[0] for name in output.splitlines()[-1].split()}


def test_help_loads_no_heavy_library():
    loaded = loaded_by("from semiblind.cli.main import main; sys.argv[1:] = ['--help']; main()")
    assert "typer" in loaded
    heavy = (
        "aiohttp aiokafka confluent_kafka faust matplotlib numba numpy pandas plotly scipy sklearn"
    )
    assert not loaded & set(heavy.split())


def test_the_wheel_holds_every_source_file(tmp_path):
    source, litter = tmp_path / "source", shutil.ignore_patterns("__pycache__", "*.egg-info")
    for folder in [*FOLDERS, "src"]:
        shutil.copytree(ROOT / folder, source / folder, symlinks=True, ignore=litter)
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    places = {source / name: f"semiblind/{name}" for name in FOLDERS}
    places[source / "src/semiblind"] = "semiblind"
    expected = {
        f"{place}/{path.relative_to(folder)}"
        for folder, place in places.items()
        for path in folder.rglob("*")
        if path.is_file()
    }
    build = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, source]
    subprocess.run(build, check=True, capture_output=True)
    [wheel] = tmp_path.glob("*.whl")
    assert {
        name for name in zipfile.ZipFile(wheel).namelist() if "dist-info" not in name
    } == expected


def test_importing_the_package_loads_nothing_else():
    assert loaded_by("import semiblind") - loaded_by("import importlib, typing") == {"semiblind"}


def test_every_public_name_is_there_and_documented():
    page = (ROOT / "docs/library.md").read_text()
    for name in semiblind.__all__:
        assert getattr(semiblind, name).__doc__
        assert f"`{name}`" in page


@pytest.mark.parametrize("app", APPS)
def test_a_worker_loads_nothing_that_only_files_and_fits_need(app):
    loaded = loaded_by(
        "import semiblind.cli.main, semiblind.stream_apps.runtime.process; "
        f"from semiblind.apps import APPS; APPS['{app}'].stream_app(None)"
    )
    assert "faust" in loaded
    assert not loaded & {"matplotlib", "pandas", "sklearn"}
