"""The shipped Prometheus rules, on made-up series, through `promtool test rules`."""
import re
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
ETC = ROOT / "etc/prometheus"
ALERTS = yaml.safe_load((ETC / "alerts.yml").read_text())["groups"][0]["rules"]
MINUTES = 100


def promtool(*arguments):
    result = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def series(name, node, gpu=None, **labels):
    labels.update(job="gpupulse", instance=node)
    if gpu is not None:
        labels.update(gpu=gpu, UUID=f"{node}-{gpu}")
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in sorted(labels.items())) + "}"


def of_gpu(name, value, node="a", gpu=0, **labels):
    return {series("gpupulse_" + name, node, gpu, **labels): value}


def of_node(name, value, node="a"):
    return {series(name, node): value}


def health(state, **where):
    return {key: value for other in ("ok", "degraded", "failed", "unknown")
            for key, value in of_gpu("gpu_health", int(other == state), state=other, **where).items()}


def healthy_gpu(model="H100", tensor=900, **where):
    return {
        **health("ok", **where), **of_gpu("gpu_info", 1, model=model, **where), **of_gpu("gpu_disturbed", 0, **where),
        **of_gpu("gpu_skipped", 0, reason="busy", **where),
        **of_gpu("last_success_timestamp_seconds", f"0+60x{MINUTES}", **where),
        **of_gpu("gpu_limit_ratio", 0.9, check="memory", **where),
        **of_gpu("fma_flops_per_second", 60, precision="fp32", **where),
        **of_gpu("fma_flops_per_second", 30, precision="fp64", **where),
        **of_gpu("tensor_flops_per_second", tensor, **where), **of_gpu("launch_round_trip_seconds", 0.00001, **where),
    }


def healthy_fleet():
    fleet = {}
    for node in "abc":
        for name, value in {"up": 1, "gpupulse_driver_up": 1, "gpupulse_gpus_missing": 0,
                            "gpupulse_probe_interval_seconds": 60, "process_start_time_seconds": 0}.items():
            fleet |= of_node(name, value, node)
        for gpu in range(3):
            fleet |= healthy_gpu(node=node, gpu=gpu)
    return fleet


def finding(check):
    return of_gpu("gpu_finding", 1, check=check)


def tensor(values):
    return of_gpu("tensor_flops_per_second", values)


def launch(gpus):
    return {series("gpupulse_launch_round_trip_seconds", "a", gpu): 0.00003 for gpu in gpus}


def last_success(value):
    return of_gpu("last_success_timestamp_seconds", value)


FAILED = health("failed") | last_success(0)
BUSY = of_gpu("gpu_skipped", 1, reason="busy")
SLOWER = ("GpuSlowerThanFleet", 0)

# What differs from a healthy fleet, and by minute the one alert that fires on node "a", with its GPU.
CASES = {
    "healthy": ({}, {0: None, 90: None}),
    "wrong result": (FAILED | finding("wrong_result"), {0: ("WrongResult", 0), 90: ("WrongResult", 0)}),
    "lost": (FAILED | finding("lost") | of_node("gpupulse_gpus_missing", 1), {1: None, 90: ("GpuLost", 0)}),
    "missing from the start": (of_node("gpupulse_gpus_missing", 1), {1: None, 2: ("GpusMissing", None)}),
    "failed": (FAILED | finding("timeout"), {1: None, 2: ("GpuFailed", 0), 90: ("GpuFailed", 0)}),
    "driver down": (FAILED | of_node("gpupulse_driver_up", 0), {4: None, 90: ("DriverDown", None)}),
    "degraded": (health("degraded") | tensor(700), {1: None, 2: ("GpuDegraded", 0), 90: ("GpuDegraded", 0)}),
    "slow tensor": (tensor(855), {8: None, 10: SLOWER}),
    "slow memory": (of_gpu("gpu_limit_ratio", 0.85, check="memory"), {10: SLOWER}),
    "slow fp64": (of_gpu("fma_flops_per_second", 28, precision="fp64"), {10: SLOWER}),
    "within the margin": (tensor(882), {90: None}),
    "repaired": (tensor("855x20 900x80"), {20: SLOWER, 22: None}),
    "slow, then busy": (tensor("855x20 stale"), {60: SLOWER, 90: None}),
    "one bad round between jobs": (tensor("700x3 stale"), {3: None, 30: None}),
    "capped": (tensor(700) | finding("power_cap"), {90: None}),
    "disturbed": (tensor(700) | of_gpu("gpu_disturbed", 1), {90: None}),
    "another model": (healthy_gpu("A100", 300, gpu=3), {90: None}),
    "driver upgrade": (tensor(855) | of_gpu("gpu_info", 1, model="H100", driver_version="2"), {10: SLOWER}),
    "slow host": (launch(range(3)), {8: None, 10: ("HostLaunchSlow", None)}),
    "one slow launch": (launch([0]), {90: None}),
    "not probed": (last_success(0), {29: None, 33: ("GpuNotProbed", 0)}),
    "never probed": (last_success("_"), {29: None, 33: ("GpuNotProbed", 0)}),
    "busy": (last_success(0) | BUSY, {90: None}),
    "busy for a week": (last_success(600 - 7 * 86400) | BUSY, {9: None, 12: ("GpuSkippedTooLong", 0)}),
    "silent": (of_node("up", 0), {4: None, 5: ("Down", None)}),
}


def firing(minute, alert):
    labels = alert and {"alertname": "Gpupulse" + alert[0], "instance": "a", "gpu": alert[1]}
    shown = ",".join(f'{key}="{value}"' for key, value in (labels or {}).items() if value is not None)
    return {"expr": 'count by (alertname, instance, gpu) (ALERTS{alertstate="firing"})', "eval_time": f"{minute}m",
            "exp_samples": [{"labels": "{" + shown + "}", "value": 1}] if alert else []}


def run_rules(tmp_path, changes, **expectations):
    inputs = [{"series": name, "values": values if isinstance(values, str) else f"{values:f}+0x{MINUTES}"}
              for name, values in (healthy_fleet() | changes).items()]
    (tmp_path / "test.yml").write_text(yaml.safe_dump({
        "rule_files": [str(ETC / "recording.yml"), str(ETC / "alerts.yml")],
        "group_eval_order": ["gpupulse-fleet", "gpupulse-alerts"],
        "tests": [{"interval": "1m", "input_series": inputs, **expectations}]}))
    promtool("test", "rules", tmp_path / "test.yml")


@pytest.mark.parametrize("case", CASES)
def test_exactly_the_right_alert_fires(tmp_path, case):
    changes, timeline = CASES[case]
    run_rules(tmp_path, changes, promql_expr_test=[firing(*moment) for moment in timeline.items()])


def test_the_summary_names_the_gpu_and_its_shortfall(tmp_path):
    run_rules(tmp_path, tensor(855), alert_rule_test=[{
        "eval_time": "10m", "alertname": "GpupulseGpuSlowerThanFleet", "exp_alerts": [{
            "exp_labels": {"job": "gpupulse", "instance": "a", "gpu": "0", "UUID": "a-0", "model": "H100",
                           "severity": "warning"},
            "exp_annotations": {"summary": "GPU 0 of a reaches 95% of the median H100.",
                                "runbook": "docs/runbook.md#gpupulsegpuslowerthanfleet"}}]}])


def test_the_configuration_is_valid():
    promtool("check", "config", "--lint-fatal", ETC / "prometheus.yml")


def test_every_alert_has_a_case_and_a_runbook_entry():
    names = [rule["alert"] for rule in ALERTS]
    assert {"Gpupulse" + alert[0] for _, timeline in CASES.values() for alert in timeline.values() if alert} == {*names}
    assert re.findall(r"^## (.+)", (ROOT / "docs/runbook.md").read_text(), re.M) == names
    assert [rule["annotations"]["runbook"] for rule in ALERTS] == [f"docs/runbook.md#{name.lower()}" for name in names]
