"""Slow and wrong GPUs, as an operator meets them."""
import pytest

from harness import MINIMAL

THERMAL, POWER_CAP, CLOCK_SETTING, POWER_BRAKE = 0x20, 0x4, 0x2, 0x80


def findings(report, gpu=0):
    return {finding["check"]: finding for finding in report["gpus"][gpu]["findings"]}


def test_three_times_slower_from_the_first_round(node):
    node.set(speed=1 / 3)
    code, report = node.check()
    assert (code, report["gpus"][0]["rounds_total"]["ok"]) == (1, 3)
    assert "below the device's limit" in findings(report)["fp32"]["text"]
    assert "memory" in findings(report)


@pytest.mark.parametrize("speed, expected", [(0.975, ["ok", "degraded", "ok", "ok"]), (0.99, ["ok"] * 4)])
def test_the_slow_sibling_is_blamed_whatever_the_order_of_cuda(make_node, speed, expected):
    node = make_node(4, reversed=1)
    node.set(1, memory_speed=speed)
    _, report = node.check()
    assert [(gpu["uuid"], gpu["health"]) for gpu in report["gpus"]] == list(zip(map(node.uuid, range(4)), expected))


def test_other_models_are_no_siblings(make_node):
    node = make_node(3)
    node.set(0, speed=0.9, model="Smaller GPU")
    assert node.run("check").returncode == 0


def test_a_fall_from_the_baseline_shows_everywhere_and_clears(node):
    daemon = node.serve("--probe.interval=10ms", *MINIMAL)
    daemon.wait(lambda m: m.get("gpu_baseline_ratio", check="memory"))
    node.set(memory_speed=0.975)
    metrics = daemon.wait(lambda m: m.health() == "degraded")
    assert metrics.which("gpu_finding", "check") == {"memory"}
    words = "2.5% below its own baseline"
    assert words in findings(daemon.json())["memory"]["text"]
    for command in ["status"], ["check", *MINIMAL]:
        done = node.run(*command)
        assert done.returncode == 1 and words in done.stdout and "Next step" in done.stdout
    daemon.wait_rounds(3)
    assert daemon.log.count(words) == 1

    node.set(memory_speed=None)
    daemon.wait(lambda m: m.health() == "ok" and not m.all("gpu_finding"))


@pytest.mark.parametrize("script, check, cause", [
    ({"megahertz": 600, "throttle": THERMAL, "celsius": 91}, "fp32", "Thermal throttling, at 91 C"),
    ({"megahertz": 600, "throttle": POWER_BRAKE}, "fp32", "power brake"),
    ({"megahertz": 600}, "fp32", "600 of 1000 MHz"),
    ({"odd_sm": 2, "odd_sm_speed": 0.5}, "fp32", "SM 2 takes"),
    ({"link_speed": 0.2}, "h2d", "PCIe link"),
    ({"link_width": 8}, "pcie_link", "trained down"),
    ({"link_generation": 2}, "pcie_link", "trained down"),
])
def test_the_likely_cause_is_named(node, script, check, cause):
    node.set(**script)
    code, report = node.check()
    assert code == 1 and cause in findings(report)[check]["cause"]


def test_an_idle_link_at_generation_one_is_fine(node):
    code, report = node.check()
    assert (code, report["gpus"][0]["probes"]["copy"]["link_generation"]["current"]["value"]) == (0, 4)


@pytest.mark.parametrize("script, check", [
    ({"throttle": POWER_CAP, "power_limit": 150}, "power_cap"), ({"throttle": CLOCK_SETTING}, "clock_cap"),
])
def test_a_cap_is_reported_as_a_cap_and_hides_no_slow_unit(make_node, script, check):
    node = make_node(3)
    node.set(0, megahertz=600, **script)
    code, report = node.check()
    assert (code, list(findings(report))) == (0, [check])
    node.set(0, speed=0.9)
    code, report = node.check()
    assert code == 1 and "fp32_per_cycle" in findings(report)


def test_memory_errors_are_noted(node):
    node.set(ecc_errors=2, remap_pending=1)
    assert findings(node.check()[1])["memory_errors"]["text"] == "2 uncorrected ECC errors, and a row remap is pending"


@pytest.mark.parametrize("kernel", ["busy_loop", "clock_span", "launch_echo", "latency_chase", "integer_multiplier",
                                    "integer_plain", "fma_fp32", "fma_fp64", "tensor", "vector_add", "cuMemcpyAsync"])
def test_one_wrong_bit_fails_the_gpu(node, kernel):
    node.set(odd_sm=3, **{kernel: "wrong"})
    code, report = node.check()
    words = "1 wrong element" if kernel in ("vector_add", "cuMemcpyAsync") else "wrong result on SM 3"
    assert code == 2 and findings(report)["wrong_result"]["text"].endswith(words)


def test_a_wrong_result_is_remembered_for_ten_clean_rounds(node):
    node.set(fma_fp32="wrong")
    daemon = node.serve()
    daemon.wait_rounds(outcome="failed")
    node.set(fma_fp32=None)
    seen = {}

    def forgiven(metrics):
        seen[metrics.rounds()] = metrics.health()
        return metrics.health() == "ok"
    daemon.wait(forgiven)
    assert {health for rounds, health in seen.items() if rounds <= 10} == {"failed"}
    assert max(seen) < 20
