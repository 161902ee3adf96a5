"""The alert rules, run by Prometheus's own engine."""

import json
import subprocess

import pytest
import yaml

from tests.deploy.programs import DEPLOY, needs

pytestmark = needs("promtool")

RULES_FILE = DEPLOY / "prometheus/alerts.yml"
RULES = [
    rule for each in yaml.safe_load(RULES_FILE.read_text())["groups"] for rule in each["rules"]
]

# A value a minute for 90 minutes, in promtool's notation.
HEALTHY = {
    "semiblind_healthy{}": "0 1x89",
    "process_start_time_seconds{}": "1x80 2x9",
    "semiblind_input_lag_seconds{}": "0x88 60",
    'semiblind_inputs_total{topic="requests"}': "0+3000x90",
    'semiblind_inputs_total{topic="feedback"}': "0+3000x90",
    "semiblind_dead_letters_total{}": "0+50x90",
    'semiblind_fits_total{result="done"}': "0+9x90",
    'semiblind_fits_total{result="failed"}': "0x80 1x9",
    "semiblind_learner_failures_total{}": "0x20 1x69",
    "semiblind_accuracy_ratio{}": "0.83x90",
    "semiblind_worst_scope_accuracy_ratio{}": "0.8x84 0.5x5",
    "semiblind_worst_scope_lead_ratio{}": "-0.02x90",
    "semiblind_worst_scope_reopenings{}": "1x90",
    "semiblind_worst_scope_ignored_audits_ratio{}": "0.1x90",
    "semiblind_scopes_withheld{}": "0x70 1x19",
    'semiblind_scopes{phase="blind"}': "24x90",
    'semiblind_scopes{phase="quarantined"}': "0x90",
}
FAULTS = {
    "SemiblindNoWorker": {"semiblind_healthy{}": "1x70 stale"},
    "SemiblindWorkerUnhealthy": {"semiblind_healthy{}": "1x84 0x5"},
    "SemiblindWorkerRestarting": {"process_start_time_seconds{}": "1x80 2+1x9"},
    "SemiblindInputLag": {"semiblind_input_lag_seconds{}": "0x84 40x5"},
    "SemiblindDeadLetters": {"semiblind_dead_letters_total{}": "0+70x90"},
    "SemiblindFitsFailing": {'semiblind_fits_total{result="failed"}': "0x80 1+1x9"},
    "SemiblindScopeInaccurate": {"semiblind_worst_scope_accuracy_ratio{}": "0.4x90"},
    "SemiblindRivalAhead": {"semiblind_worst_scope_lead_ratio{}": "-0.1x90"},
    "SemiblindScopeThrashing": {"semiblind_worst_scope_reopenings{}": "6x90"},
    "SemiblindAuditsIgnored": {"semiblind_worst_scope_ignored_audits_ratio{}": "0.9x90"},
    "SemiblindAccuracyUnknown": {"semiblind_scopes_withheld{}": "1x90"},
    "SemiblindLearnerFailing": {"semiblind_learner_failures_total{}": "0x80 1x9"},
    "SemiblindStateUnusable": {'semiblind_scopes{phase="quarantined"}': "0x88 1x1"},
}


@pytest.mark.parametrize("alert", [None, *(rule["alert"] for rule in RULES)])
def test_each_fault_fires_its_alert_alone_and_a_passing_one_none(alert, tmp_path):
    series = [
        {"series": name.replace("{", '{app="beams",job="j",instance="i",'), "values": values}
        for name, values in (HEALTHY | (FAULTS[alert] if alert else {})).items()
    ]
    firing = {
        "expr": 'count by (alertname, app) (ALERTS{alertstate="firing"})',
        "eval_time": "90m",
        "exp_samples": [{"labels": f'{{alertname="{alert}",app="beams"}}', "value": 1}]
        * bool(alert),
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    (path := tmp_path / "case.json").write_text(
        json.dumps({"rule_files": [str(RULES_FILE)], "tests": [case]})
    )
    done = subprocess.run(["promtool", "test", "rules", path], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_troubleshooting_page_has_every_alert():
    page = (DEPLOY.parent / "docs/troubleshooting.md").read_text()
    assert [rule["alert"] for rule in RULES if f"`{rule['alert']}`" not in page] == []
