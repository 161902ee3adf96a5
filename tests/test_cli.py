import json

import pytest
from rich.console import Console

from semiblind.cli.main import main
from semiblind.cli.output import table
from tools.local_kafka import free_port


@pytest.fixture
def run(monkeypatch, capsys):
    """The exit status or error line, and standard output."""

    def call(*args, **variables):
        monkeypatch.setattr("sys.argv", ["semiblind", *map(str, args)])
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, capsys.readouterr().out

    return call


@pytest.mark.parametrize(
    ("app", "keys"),
    [
        ("decoupling", {"rows", "accuracy", "baseline_accuracy", "mmwave_share"}),
        ("beams", {"rows", "hit_rate", "rsrp_loss_db", "beams_measured", "baselines"}),
    ],
)
def test_a_recording_can_be_evaluated(run, tmp_path, app, keys):
    log = tmp_path / "drive.csv.gz"
    small = ["--warmup-sweeps=20", "--trees=3"] if app == "beams" else []
    assert run("emulate", app, "--record", log, "--rows=500")[0] == 0
    status, output = run("evaluate", app, log, "--json", *small)
    assert status == 0
    assert json.loads(output).keys() >= keys
    assert "of 500 rows" in run("evaluate", app, log, *small)[1]


def test_a_flag_wins_over_a_variable_which_wins_over_the_default(run, tmp_path):
    run("emulate", "decoupling", "--record", log := tmp_path / "drive.csv", "--rows=400")

    def scored(*flags, **variables):
        output = run("evaluate", "decoupling", log, "--json", *flags, **variables)[1]
        return json.loads(output)["scored_rows"]

    assert scored() == 50
    assert scored(SEMIBLIND_TRAINING_SAMPLES="300") == 100
    assert scored("--training-samples=380") == 20


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["run", "beams", "--trees=0"], "--trees (SEMIBLIND_TREES)"),
        (["run", "decoupling", "--audit-share=0.5"], "exceeds mmwave_budget"),
        (["run", "decoupling", "--uplink-k-db=nan"], "finite"),
        (["watch", "metrics", "--bootstrap-servers=http://x"], "host:port"),
        (["watch", "metrics", "--sasl-username=a", "--sasl-password=horse"], "security_protocol"),
        (["watch", "metrics", "--security-protocol=sasl_ssl"], "needs sasl_username"),
        (["evaluate", "beams", "absent.csv"], "absent.csv"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(run, args, words):
    message, _ = run(*args)
    assert message.startswith("error: ")
    assert words in message
    assert "horse" not in message


def test_a_command_gives_up_on_an_absent_broker(run, monkeypatch):
    monkeypatch.setattr("semiblind.kafka.connection.PATIENCE_S", 0)
    address = f"127.0.0.1:{free_port()}"
    message, _ = run("watch", "metrics", "--bootstrap-servers", address)
    assert f"Kafka at {address} does not answer" in message


def test_names_in_a_table_stay_text():
    console = Console(force_terminal=True, color_system=None, width=100)
    with console.capture() as captured:
        console.print(table(["scope"], [["[/red]\x1b[2J"]]))
    assert "[/red]\\u001b[2J" in captured.get()
