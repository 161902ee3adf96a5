"""Flags, variables and the config file, through commands that only keep what they are given."""

import os

import pytest
import typer

from semiblind.apps import App
from semiblind.cli.options import ByScope, as_variables, with_settings
from semiblind.cli.per_app import for_each_app
from semiblind.config.kafka import kafka_settings
from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings
from semiblind.measurements.settings import FileSettings
from semiblind.models.settings import LearnerSettings

CONFIG = """\
topic_prefix = "lab."
accuracy_window = 100

[decoupling]
accuracy_window = 300
training_samples = 400

[decoupling.cluster."north.1"]
training_samples = 500

[beams.site.mast]
accuracy_window = 50
"""


@pytest.fixture
def given(tmp_path, monkeypatch):
    """What a command receives, by parameter."""
    for name in [name for name in os.environ if name.startswith("SEMIBLIND_")]:
        monkeypatch.delenv(name)
    received, root = {}, typer.Typer()

    def run(app: App, settings_for: ByScope[LearnerSettings], kafka: KafkaSettings):
        received.update(settings_for=settings_for, kafka=kafka)

    @root.command()
    @with_settings
    def read(file_settings: FileSettings, kafka: KafkaSettings):
        received.update(files=file_settings, kafka=kafka)

    root.add_typer(for_each_app(run), name="run")

    def call(*args, config=None, **variables):
        if config is not None:
            path = tmp_path / "lab.toml"
            path.write_bytes(config if isinstance(config, bytes) else config.encode())
            variables["SEMIBLIND_CONFIG"] = str(path)
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, value)
            root(list(args), standalone_mode=False)
        return received

    return call


def test_a_scope_lies_over_its_app_which_lies_over_the_top_of_the_file(given):
    settings_for = given("run", "decoupling", config=CONFIG)["settings_for"]
    assert settings_for("north.1").training_samples == 500
    assert settings_for("north.1").accuracy_window == 300
    assert settings_for("other").training_samples == 400
    beams = given("run", "beams", config=CONFIG)
    assert beams["settings_for"]("mast").accuracy_window == 50
    assert beams["settings_for"]("north.1").accuracy_window == 100
    assert beams["kafka"].topic_prefix == "lab."


def test_flags_and_variables_win_over_the_whole_file(given, caplog):
    def samples(*flags, **variables):
        settings_for = given("run", "decoupling", *flags, config=CONFIG, **variables)
        return settings_for["settings_for"]("north.1").training_samples

    assert samples(SEMIBLIND_TRAINING_SAMPLES="600") == 600
    assert 'decoupling.cluster."north.1".training_samples' in caplog.text
    assert samples("--training-samples=350", SEMIBLIND_TRAINING_SAMPLES="600") == 350


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("topic_prefx = 'a'", "lab.toml: topic_prefx: no such setting here; did you mean topic_p"),
        ("[kafka]\ntopic_prefix = 'a'", "kafka: no such setting"),
        ("[beams]\ntraining_samples = 20", "beams.training_samples: "),
        ("[beams]\ntopic_prefix = 'a'", "beams.topic_prefix: this setting belongs above"),
        ("[decoupling]\ntraining_samples = 3", "decoupling.training_samples: Input should be"),
        ("[decoupling]\ntraining_samples = 30.5", "decoupling.training_samples: "),
        ("seed = true", "seed: this setting is not true or false"),
        ("[decoupling.cluster.a]\naudit_share = 0.9", 'cluster."a".audit_share: audit_share'),
        ("[decoupling.cluster.a.b]\nseed = 1", "a name with a dot needs quotes"),
        ("[decoupling.site.a]\nseed = 1", "decoupling.site: no such setting"),
        ("[decoupling.cluster]\nseed = 1", "expected a table"),
        ("topic-prefix = 'a'\ntopic_prefix = 'b'", "given twice"),
        ("sasl_password = horse", "not valid TOML: Invalid value (at line 1"),
        ("sasl_password = ['horse']", "sasl_password: Input should be a valid string"),
        ("seed = 1".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_fault_in_the_file_is_named_by_its_key(given, config, words):
    with pytest.raises(UserError) as error:
        given("run", "decoupling", config=config)
    assert words in str(error.value)
    assert "horse" not in str(error.value)


def test_a_file_may_be_saved_on_windows_and_spelled_like_flags(given, tmp_path):
    (tmp_path / "ca.pem").touch()
    config = "\ufeffSecurity-Protocol = 'ssl'\r\nSEMIBLIND_SSL_CA_FILE = 'ca.pem'\r\n"
    kafka = given("read", config=config)["kafka"]
    assert (kafka.security_protocol, kafka.ssl_ca_file) == ("SSL", tmp_path / "ca.pem")


def test_lists_and_tables_are_repeatable_flags(given):
    flags = ["--column", "ue = My IMSI", "--column=time=t", "--not-heard=0", "--not-heard", "-999"]
    from_flags = given("read", *flags)["files"]
    assert from_flags.columns == {"ue": "My IMSI", "time": "t"}
    assert [float(value) for value in from_flags.not_heard] == [0, -999]
    config = "not_heard = [0, -999]\n[columns]\nue = 'My IMSI'\ntime = 't'"
    assert given("read", config=config)["files"] == from_flags
    with pytest.raises(UserError, match=r'--column .* is "ue"'):
        given("read", "--column=ue")


def test_settings_survive_the_way_to_a_child_process(given):
    config = """
        security_protocol = "SASL_PLAINTEXT"
        sasl_username = "ran"
        sasl_password = "a horse"
        topic_config = {retention.ms = 1000, "preallocate" = true}
    """
    kafka = given("read", config=config)["kafka"]
    assert kafka.topic_config == {"retention.ms": "1000", "preallocate": "true"}
    assert given("read", **as_variables(kafka))["kafka"] == kafka


def test_a_program_takes_keywords_over_variables_over_the_file(tmp_path, monkeypatch):
    (path := tmp_path / "lab.toml").write_text(f"partitions = 2\nreplication_factor = 2\n{CONFIG}")
    monkeypatch.setenv("SEMIBLIND_CONFIG", str(path))
    monkeypatch.setenv("SEMIBLIND_PARTITIONS", "3")
    monkeypatch.setenv("SEMIBLIND_REPLICATION_FACTOR", "3")
    monkeypatch.setenv("SEMIBLIND_TOPIC_CONFIG", "a=1 b=2")
    kafka = kafka_settings({"partitions": 4, "security_protocol": "ssl", "topic_prefix": None})
    assert (kafka.topic_prefix, kafka.replication_factor, kafka.partitions) == ("lab.", 3, 4)
    assert (kafka.security_protocol, kafka.topic_config) == ("SSL", {"a": "1", "b": "2"})
    with pytest.raises(UserError, match=r"bootstrap_server: .*did you mean bootstrap_servers"):
        kafka_settings({"bootstrap_server": "kafka:9092"})
