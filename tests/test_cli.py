import json
import re
from pathlib import Path
from types import SimpleNamespace

import pytest
import typer
from rich.console import Console

from semiblind.apps import APPS
from semiblind.cli.main import app, main
from semiblind.cli.options import as_variables
from semiblind.cli.output import table
from semiblind.kafka.topics import home_partition, prepare_topics
from semiblind.kafka.writer import Writer
from tools.local_kafka import free_port

OAUTH = [
    "--security-protocol=SASL_SSL",
    "--sasl-mechanism=OAUTHBEARER",
    "--sasl-username=ran",
    "--sasl-password=horse",
]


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
    drive = tmp_path / "drive.csv.gz"
    small = ["--warmup-sweeps=20", "--trees=3"] if app == "beams" else []
    assert run("emulate", app, "--record", drive, "--rows=500")[0] == 0
    status, output = run("evaluate", app, drive, "--json", *small)
    assert status == 0
    assert json.loads(output).keys() >= keys
    assert "of 500 rows" in run("evaluate", app, drive, *small)[1]


def test_a_flag_wins_over_a_variable_which_wins_over_the_default(run, tmp_path):
    run("emulate", "decoupling", "--record", drive := tmp_path / "drive.csv", "--rows=500")

    def scored(*flags, **variables):
        output = run("evaluate", "decoupling", drive, "--json", *flags, **variables)[1]
        return json.loads(output)["scored_rows"]

    assert scored() == 150
    assert scored(SEMIBLIND_TRAINING_SAMPLES="300") == 200
    assert scored("--training-samples=380") == 120


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["run", "beams", "--trees=0"], "--trees (SEMIBLIND_TREES)"),
        (["run", "decoupling", "--audit-share=0.5"], "exceeds mmwave_budget"),
        (["run", "decoupling", "--uplink-k-db=nan"], "finite"),
        (["watch", "metrics", "--bootstrap-servers=http://x"], "host:port"),
        (["watch", "metrics", "--sasl-username=a", "--sasl-password=horse"], "security_protocol"),
        (["watch", "metrics", "--security-protocol=sasl_ssl"], "needs sasl_username"),
        (["schema", "--oauth-scope=kafka"], "needs a SASL protocol and sasl_mechanism OAUTHBEARER"),
        (["schema", *OAUTH], "either oauth_token_url or oauth_token_file"),
        (["schema", *OAUTH, "--oauth-token-url=http://id.example.org"], "needs https"),
        (["schema", *OAUTH, "--oauth-token-url=https://a:horse@id.example.org"], "no login in it"),
        (["schema", "--state-topic-config=cleanup.policy=delete"], "models expire"),
        (["schema", "--config=absent.toml"], "absent.toml"),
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


@pytest.mark.parametrize("command", [["run", "beams"], ["demo"]])
def test_a_worker_refuses_to_run_on_windows(run, monkeypatch, command):
    monkeypatch.setattr("semiblind.cli.run.sys", SimpleNamespace(platform="win32"))
    assert "does not run on Windows" in run(*command)[0]


def test_every_command_takes_a_config_file():
    def commands(group):
        for command in group.commands.values():
            yield from commands(command) if hasattr(command, "commands") else [command]

    for command in commands(typer.main.get_command(app)):
        assert any("--config" in each.opts for each in command.params), command.name


def test_the_documented_config_file_reaches_its_scope_in_evaluate(run, tmp_path):
    page = (Path(__file__).parents[1] / "docs/operations.md").read_text()
    documented = re.search("```toml\n(.*?)```", page, re.DOTALL)[1]
    config = tmp_path / "lab.toml"
    config.write_text(f"{documented}\n[decoupling.cluster.centre]\ntraining_samples = 300")
    run("emulate", "decoupling", "--record", drive := tmp_path / "drive.csv", "--rows=400")
    output = run("evaluate", "decoupling", drive, "--json", "--config", config)[1]
    assert json.loads(output)["scored_rows"] == 100


@pytest.mark.parametrize(
    ("topic", "record"),
    [
        ("decoupling.decisions", lambda scope: {"cluster": scope, "ue": "a"}),
        ("beams.feedback", lambda scope: {"request": {"site": scope}}),
        ("metrics", lambda scope: {"scope": scope}),
        (
            "dead-letters",
            lambda scope: {"topic": "x.beams.requests", "value": json.dumps({"site": scope})},
        ),
        ("dead-letters", lambda scope: {"topic": "x.beams.requests", "value": "{", "key": scope}),
    ],
)
def test_watch_shows_only_the_scopes_asked_for(run, kafka, topic, record):
    for each in APPS.values():
        prepare_topics(kafka, each.contract, 60)
    writer = Writer(kafka)
    for value in (b"{", b"[]", None, *(json.dumps(record(s)).encode() for s in ("ab", "a", "東"))):
        writer.send(kafka.topic(topic), "one key", value)
    writer.confirm()
    flags = ["--scope=a", "--scope=東", "--from-beginning", "--count=2"]
    _, output = run("watch", topic.split(".")[-1], *flags, **as_variables(kafka))
    assert [json.loads(line) for line in output.splitlines()] == [record("a"), record("東")]


def test_a_scope_lives_on_the_partition_that_java_gives_its_key():
    # The hashes are those of Apache Kafka's own Utils.murmur2.
    hashes = {"21": -973932308, "foobar": -790332482, "a-little-bit-long-string": -985981536}
    for key, hashed in hashes.items():
        assert home_partition(key, 997) == (hashed & 0x7FFFFFFF) % 997
