import pytest
from typer.testing import CliRunner

from semiblind.apps import APPS
from semiblind.cli.main import app as command
from semiblind.errors import UserError


@pytest.mark.parametrize("app", APPS)
@pytest.mark.parametrize("flags", [[], ["--not-heard=0", "--not-heard=-999", "--empty=not-heard"]])
def test_each_small_export_is_refused_by_name(data, tmp_path, app, flags):
    files = [file for file in (data.parent / "files").iterdir() if file.suffix != ".md"]
    assert len(files) > 20
    for file in files:
        arguments = ["study", app, str(file), "--out", str(tmp_path / "out"), *flags]
        with pytest.raises(UserError, match=file.stem):
            CliRunner().invoke(command, arguments, catch_exceptions=False)
    assert not (tmp_path / "out").exists()
