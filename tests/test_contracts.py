import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft7Validator, Draft202012Validator
from pydantic import ValidationError

from semiblind.apps import CONTRACTS
from semiblind.contracts.asyncapi import Deployment, asyncapi, json_schema, messages

MESSAGES = messages(CONTRACTS)
LOCAL = Deployment(["127.0.0.1:9092"], "semiblind.", uses_tls=False)
ROOT = Path(__file__).parents[1]
PUBLIC_TOPICS = {
    "decoupling.reports",
    "decoupling.decisions",
    "beams.requests",
    "beams.candidates",
    "beams.feedback",
    "metrics",
    "dead-letters",
}
PAGE = "".join(
    page.read_text() for page in [ROOT / "docs/topics.md", *ROOT.glob("docs/messages-*.md")]
)
DOCUMENTED = {
    name: json.loads(text) for name, text in re.findall(r"```json (\S+)\n(.*?)```", PAGE, re.DOTALL)
}


def schema_command(*arguments):
    command = [sys.executable, "-m", "semiblind", "schema", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def parse(document):
    if not (shutil.which("node") and (ROOT / "tools" / "node_modules").is_dir()):
        pytest.skip(
            "needs Node and `npm install --prefix tools --no-package-lock --ignore-scripts`"
        )
    command = ["node", ROOT / "tools" / "check_asyncapi.mjs"]
    return json.loads(subprocess.check_output(command, input=document, text=True, timeout=120))


def verdicts(name, message):
    """Whether the worker, the JSON Schema and the AsyncAPI document each accept a message."""
    try:
        accepted = bool(MESSAGES[name].validate_json(json.dumps(message)))
    except ValidationError:
        accepted = False
    components = asyncapi(CONTRACTS, LOCAL)["components"]
    embedded = components["messages"][name]["payload"] | {"components": components}
    return (
        accepted,
        Draft202012Validator(json_schema(MESSAGES[name])).is_valid(message),
        Draft7Validator(embedded).is_valid(message),
    )


def test_the_committed_contracts_are_current(tmp_path):
    assert schema_command("--out", tmp_path).returncode == 0
    committed, current = (
        {path.name: path.read_text() for path in folder.iterdir()}
        for folder in (ROOT / "docs" / "contracts", tmp_path)
    )
    assert committed == current, "run `semiblind schema --out docs/contracts`"


def test_asyncapi_s_own_parser_accepts_the_printed_document():
    result = parse(schema_command("--topic-prefix", "lab.").stdout)
    assert result["faults"] == []
    assert set(result["topics"]) == {f"lab.{name}" for name in PUBLIC_TOPICS}


def test_that_parser_would_notice_a_broken_schema():
    document = asyncapi(CONTRACTS, LOCAL)
    document["components"]["schemas"]["Link"]["type"] = "thing"
    assert parse(json.dumps(document))["faults"]


def test_a_login_is_never_written_into_a_contract():
    login = ["--security-protocol=SASL_SSL", "--sasl-username=zoe", "--sasl-password=hush"]
    text = subprocess.check_output([sys.executable, "-m", "semiblind", "schema", *login], text=True)
    assert "kafka-secure" in text
    assert "zoe" not in text
    assert "hush" not in text


def test_one_schema_is_printed_by_name_and_a_wrong_name_lists_the_right_ones():
    assert json.loads(schema_command("report").stdout)["title"] == "Report"
    refused = schema_command("reports")
    assert refused.returncode == 1
    assert "expected one of report, decision" in refused.stderr


@pytest.mark.parametrize("name", MESSAGES)
def test_each_schema_is_valid_and_the_reference_page_names_all_its_fields(name):
    schema = json_schema(MESSAGES[name])
    Draft202012Validator.check_schema(schema)
    assert [field for field in schema["properties"] if f"`{field}`" not in PAGE] == []


@pytest.mark.parametrize("name", ["report", "decision", "request", "candidates", "event"])
def test_the_documented_messages_are_valid_even_with_an_unknown_field(name):
    assert verdicts(name, DOCUMENTED[name] | {"vendor": 1}) == (True, True, True)


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("report", {"id": ""}),
        ("report", {"time": "now"}),
        ("report", {"sub6": {"rsrp_dbm": []}}),
        ("report", {"measured_for": "fun"}),
        ("request", {"serving_beam": "5"}),
        ("request", {"max_candidates": 0}),
        ("decision", {"decoupling_class": 5}),
    ],
)
def test_the_schemas_refuse_what_the_worker_refuses(name, fault):
    assert verdicts(name, DOCUMENTED[name] | fault) == (False, False, False)


@pytest.mark.parametrize(("beam", "valid"), [("s1/4", True), ("4", False)])
def test_feedback_is_keyed_by_full_beam_ids(beam, valid):
    feedback = {name: DOCUMENTED[name] for name in ("request", "candidates")}
    assert verdicts("feedback", feedback | {"rsrp_dbm": {beam: -91.0}}) == (valid,) * 3
