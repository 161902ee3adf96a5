"""What is installed, and what imports what."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDERS = ["models", "producers", "stream_apps"]


def loaded_by(code):
    script = f"import atexit, sys; atexit.register(lambda: print(*sys.modules)); {code}"
    output = subprocess.check_output([sys.executable, "-P", "-c", script], text=True)
    return {name.split(".")[0] for name in output.splitlines()[-1].split()}


def test_help_loads_no_heavy_library():
    loaded = loaded_by("from semiblind.cli.main import main; sys.argv[1:] = ['--help']; main()")
    assert "typer" in loaded
    heavy = "aiohttp aiokafka confluent_kafka faust matplotlib numpy pandas plotly scipy sklearn"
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
