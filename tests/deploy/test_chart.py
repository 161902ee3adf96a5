"""The Helm chart, as far as it can be checked without a cluster."""

import json
import re
import subprocess
import sys
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from semiblind.apps import APPS
from semiblind.kafka.settings import KafkaSettings
from tests.deploy.programs import DEPLOY, needs
from tests.support.secured import PASSWORD, secured_kafka
from tests.support.system import System, http_get, until
from tools.local_kafka import free_port

pytestmark = needs("helm")

REQUIRED = {"image": "registry.example.org/semiblind:1", "bootstrapServers": "kafka:9092"}
PROXY = {"podSelector": {"matchLabels": {"app": "login-proxy"}}}
AWKWARD = '1e3: "a"\n---\n{{ .Release.Name }} $(HOME) $$ # <東京>'


def helm(*words, values):
    command = ["helm", *words, DEPLOY / "helm/semiblind", "--values=-"]
    return subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)


def render(**values):
    """Each manifest, by kind and name."""
    done = helm("template", "lab", values=REQUIRED | values)
    assert done.returncode == 0, done.stderr
    manifests = filter(None, yaml.safe_load_all(done.stdout))
    return {(each["kind"], each["metadata"]["name"]): each for each in manifests}


def container_of(manifests, component):
    [container] = manifests["Deployment", f"lab-{component}"]["spec"]["template"]["spec"][
        "containers"
    ]
    return container


def environment(container, secrets):
    """As the kubelet makes it."""

    def value(entry):
        if reference := entry.get("valueFrom", {}).get("secretKeyRef"):
            return secrets[reference["name"]][reference["key"]]
        return re.sub(r"\$\$|\$\(\w+\)", lambda m: "$" if m[0] == "$$" else "?", entry["value"])

    return {entry["name"]: value(entry) for entry in container["env"]}


def test_helm_lint_passes():
    done = helm("lint", "--strict", values=REQUIRED)
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("version", ["1.27", "1.35"])
def test_the_manifests_match_the_schemas_of_kubernetes(version):
    manifests = render(
        login={"username": "ran", "passwordSecret": "login"},
        fileSecrets=["ca"],
        imagePullSecrets=["registry"],
        tolerations=[{"key": "ran", "operator": "Exists"}],
        dashboard={"allowFrom": [PROXY]},
    )
    assert {name for kind, name in manifests if kind == "PodDisruptionBudget"} == {
        f"lab-{app}" for app in APPS
    }
    for manifest in manifests.values():
        kubernetes_validate.validate(manifest, version, strict=True)


def test_what_users_give_stays_text():
    own = {"login": {"username": "007", "passwordSecret": "true"}}
    manifests = render(config=AWKWARD, login={"username": AWKWARD}, dashboard=own)
    assert manifests["ConfigMap", "lab-config"]["data"] == {"semiblind.toml": AWKWARD}
    assert environment(container_of(manifests, "beams"), {})["SEMIBLIND_SASL_USERNAME"] == AWKWARD
    dashboard = environment(container_of(manifests, "dashboard"), {"true": {"password": "horse"}})
    assert dashboard["SEMIBLIND_SASL_USERNAME"] == "007"
    assert dashboard["SEMIBLIND_SASL_PASSWORD"] == "horse"


def test_no_pod_reaches_the_dashboard_unless_it_is_named():
    manifests, policy = render(), ("NetworkPolicy", "lab-dashboard")
    labels = manifests["Deployment", "lab-dashboard"]["spec"]["template"]["metadata"]["labels"]
    closed = {"podSelector": {"matchLabels": labels}, "policyTypes": ["Ingress"]}
    assert manifests[policy]["spec"] == closed
    opened = render(dashboard={"allowFrom": [PROXY]})[policy]["spec"]
    assert opened == closed | {"ingress": [{"from": [PROXY], "ports": [{"port": "http"}]}]}
    assert policy not in render(dashboard={"networkPolicy": False})


@pytest.mark.parametrize(
    ("values", "ids"),
    [
        ({}, [10001, 10001, 10001]),
        ({"user": 1000660000, "group": 5}, [1000660000, 5, 5]),
        ({"user": None, "group": None}, [None, None, None]),
    ],
)
def test_the_user_the_group_and_the_address_can_be_set(values, ids):
    manifests = render(listenAddress="::", **values)
    for component, variable in [("dashboard", "DASHBOARD_HOST"), ("beams", "HTTP_HOST")]:
        pod = manifests["Deployment", f"lab-{component}"]["spec"]["template"]["spec"]
        context = pod["securityContext"]
        assert [context.get(key) for key in ("runAsUser", "runAsGroup", "fsGroup")] == ids
        assert context["runAsNonRoot"]
        assert environment(*pod["containers"], {})[f"SEMIBLIND_{variable}"] == "::"


def test_a_component_with_no_replicas_is_left_out():
    manifests = render(workers={"beams": {"replicas": 0}}, dashboard={"replicas": 0})
    assert {name for _, name in manifests} == {"lab-config", "lab-decoupling"}


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"image": ""}, "set image"),
        ({"bootstrapServers": ""}, "set bootstrapServers"),
        ({"bootstrapServer": "kafka:9092"}, "bootstrapServer"),
        ({"config": 'seed = 1\nsasl_password = "horse"'}, "login.passwordSecret"),
    ],
)
def test_a_mistake_is_named(values, words):
    done = helm("template", "lab", values=REQUIRED | values)
    assert done.returncode != 0
    assert words in done.stderr
    assert "horse" not in done.stderr


@pytest.mark.slow_fault
def test_the_rendered_commands_run_and_stay_alive_through_a_broker_outage(tmp_path):
    (volume := tmp_path / "volume").mkdir()
    with System(KafkaSettings(), tmp_path) as pods:
        with secured_kafka(tmp_path) as broker:
            way = broker.ways["SCRAM-SHA-512"]
            manifests = render(
                bootstrapServers=way["bootstrap_servers"],
                config='security_protocol = "SASL_SSL"\nsasl_mechanism = "SCRAM-SHA-512"\n'
                'ssl_ca_file = "ca.crt"\n[decoupling.cluster.centre]\ntraining_samples = 20\n',
                login={"username": "ran", "passwordSecret": "login"},
                fileSecrets=["ca"],
            )
            (volume / "ca.crt").write_text(way["ssl_ca_file"].read_text())
            for name, text in manifests["ConfigMap", "lab-config"]["data"].items():
                (volume / name).write_text(text)
            probes = [start(pods, manifests, name, volume) for name in ("dashboard", *APPS)]
            for probe in probes:
                until(lambda probe=probe: status(probe["readinessProbe"]) == 200)
            assert json.loads(pods.run("emulate", "decoupling", "--duration=3", "--json").stdout)
            series = http_get(probes[1]["livenessProbe"].replace("livez", "metrics"))[1]
            alerts = (DEPLOY / "prometheus/alerts.yml").read_text()
            assert set(re.findall(r"(?:semiblind|process)_\w+", alerts)) <= set(series.split())

        for probe in probes[1:]:
            until(lambda probe=probe: status(probe["readinessProbe"]) == 503)
        # The page stays in its Service, to say that Kafka is down.
        assert status(probes[0]["readinessProbe"]) == 200
        assert [status(probe["livenessProbe"]) for probe in probes] == [200] * len(probes)


def start(pods, manifests, component, volume):
    """A pod as a local process. Returns the address of each probe."""
    container, port = container_of(manifests, component), free_port()
    [http] = container["ports"]
    here = {
        "0.0.0.0": "127.0.0.1",
        str(http["containerPort"]): str(port),
        "/etc/semiblind/semiblind.toml": str(volume / "semiblind.toml"),
        "/tmp/numba": str(volume.parent / "numba"),
    }
    variables = environment(container, {"login": {"password": PASSWORD}})
    pods.env = {name: value for name, value in pods.env.items() if "SEMIBLIND_" not in name}
    pods.env |= {name: here.get(value, value) for name, value in variables.items()}
    program, *arguments = container["command"]
    pods.start(*arguments, program=[Path(sys.executable).with_name(program)])
    return {
        probe: f"http://127.0.0.1:{port}{container[probe]['httpGet']['path']}"
        for probe in ("livenessProbe", "readinessProbe")
    }


def status(url):
    try:
        return http_get(url)[0]
    except OSError:
        return None
