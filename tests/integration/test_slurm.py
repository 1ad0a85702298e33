"""The Slurm scripts against the real daemon, with the variables that slurmd 22.05 sets and a stand-in scontrol."""
import os
import re
import shlex
import subprocess

import pytest

from harness import MINIMAL, SOURCE

# A PATH is not among them.
JOB = {"SLURM_CONF": "/etc/slurm/slurm.conf", "SLURM_CLUSTER_NAME": "test", "SLURM_JOB_UID": "1000",
       "SLURM_JOB_USER": "user", "SLURM_JOB_PARTITION": "all", "SLURM_NODELIST": "gpu[01-02]"}
GPU_VARIABLES = ["SLURM_JOB_GPUS", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES"]


class Slurm:
    def __init__(self, node, directory):
        self.node, self.directory = node, directory
        (directory / "state").write_text("IDLE")
        binary, _, *flags = node.command("check", *MINIMAL)
        self.program("gpupulse", f'exec {shlex.quote(binary)} "$@" {shlex.join(flags)}')
        self.program("logger", f'echo "$*" >>{directory}/log')
        self.program("scontrol", f"""
            [ "$1" = show ] && exec echo "   State=$(cat {directory}/state) ThreadsPerCore=1"
            printf '%s\\n' "$@" >>{directory}/updates""")
        self.configure("")

    def program(self, name, body):
        (self.directory / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.directory / name).chmod(0o755)

    def configure(self, text):
        passed = {key: value for key, value in self.node.env.items()
                  if re.fullmatch("GPUPULSE_FAKE|LD_LIBRARY_PATH|.*SAN_OPTIONS", key)}
        exports = shlex.join(f"{key}={value}" for key, value in passed.items())
        (self.directory / "settings").write_text(
            f"PATH={self.directory}:$PATH\nDRIVER_GPUS={self.directory}/gpus\nexport {exports}\n{text}\n")

    def run(self, script, job=7, gpus=None):
        env = {"SLURMD_NODENAME": "gpu01", "GPUPULSE_SLURM_SETTINGS": str(self.directory / "settings")}
        if script != "healthcheck":
            env.update(JOB, SLURM_JOB_ID=str(job), SLURM_JOBID=str(job), SLURM_SCRIPT_CONTEXT=f"{script}_slurmd")
            env.update(dict.fromkeys(GPU_VARIABLES if gpus else [], gpus))
        # Through a link, as from a prolog.d, and with no standard input.
        link = self.directory / f"50-{script}"
        link.unlink(missing_ok=True)
        link.symlink_to(SOURCE / "etc/slurm" / script)
        done = subprocess.run([link], env=env, cwd="/", capture_output=True, preexec_fn=lambda: os.close(0),
                              timeout=120)
        assert (done.returncode, done.stderr) == (0, b"")

    def read(self, name):
        return (self.directory / name).read_text() if (self.directory / name).exists() else ""

    def drained(self):
        """The reason, or None."""
        if not self.read("updates"):
            return None
        *words, reason = self.read("updates").splitlines()
        assert words == ["update", "NodeName=gpu01", "State=DRAIN"]
        return reason.removeprefix("Reason=")

    def held(self):
        return {int(labels["gpu"]) for labels, value in self.daemon.metrics().all("gpu_skipped", reason="paused")
                if value}

    def serve(self, *arguments):
        """The daemon runs one round only, so that all later GPU work is the scripts'."""
        self.daemon = self.node.serve(*MINIMAL, "--probe.interval=1h", *arguments)
        self.daemon.wait(lambda metrics: metrics.get("node_round_duration_seconds"))
        self.calls_before = len(self.node.calls("cuCtxCreate_v2"))

    def checked(self):
        return {call.gpu for call in self.node.calls("cuCtxCreate_v2")[self.calls_before:]}


@pytest.fixture
def slurm(make_node, tmp_path):
    # CUDA counts the GPUs the other way round, so using CUDA_VISIBLE_DEVICES would pick the wrong ones.
    return Slurm(make_node(4, reversed=1), tmp_path)


def test_a_job_holds_its_gpus_and_they_are_checked_afterwards(slurm):
    slurm.serve()
    slurm.run("prolog", gpus="0,1")
    assert slurm.held() == {0, 1}
    assert re.search(r"Hold 'slurm-7' on \S+, for 604\d{3} s more", slurm.node.run("status").stdout)
    slurm.run("epilog", gpus="0,1")
    assert (slurm.held(), slurm.checked(), slurm.drained(), slurm.read("log")) == (set(), {0, 1}, None, "")


def test_a_gpu_that_another_job_holds_is_left_alone(slurm):
    slurm.serve()
    slurm.run("prolog", job=1, gpus="0,1")
    slurm.run("prolog", job=2, gpus="1")
    slurm.node.set(1, cuCtxCreate_v2=999)
    slurm.run("epilog", job=1, gpus="0,1")
    assert (slurm.held(), slurm.checked(), slurm.drained()) == ({1}, {0}, None)


def test_a_job_without_gpus_touches_none(slurm):
    slurm.serve()
    slurm.run("prolog")
    assert slurm.held() == set()
    slurm.run("epilog")
    assert slurm.checked() == set()


def test_where_device_files_are_in_another_order_both_readings_of_a_number_count(slurm):
    for bus, minor in ("07", 2), ("0f", 3), ("47", 0), ("b7", 1):
        information = slurm.directory / f"gpus/0000:{bus}:00.0/information"
        information.parent.mkdir(parents=True)
        information.write_text(f"Model: \t\t Fake\nBus Location: \t 0000:{bus}:00.0\nDevice Minor: \t {minor}\n")
    slurm.serve()
    slurm.run("prolog", gpus="1")
    assert slurm.held() == {1, 3}
    slurm.run("epilog", gpus="1")
    assert (slurm.held(), slurm.checked()) == (set(), {1, 3})


@pytest.mark.parametrize("settings, gpus", [("", "9"), ("WHOLE_NODE=yes", "1")])
def test_all_gpus_are_held_when_the_numbers_cannot_be_trusted(slurm, settings, gpus):
    slurm.configure(settings)
    slurm.serve()
    slurm.run("prolog", gpus=gpus)
    assert slurm.held() == {0, 1, 2, 3}
    slurm.run("epilog", gpus=gpus)
    assert (slurm.held(), slurm.drained()) == (set(), None)


@pytest.mark.parametrize("fault, reason", [({"cuCtxCreate_v2": 999}, "failed: GPU 2: .*cuCtxCreate"),
                                           ({"memory_speed": 0.3}, "degraded: GPU 2: .*% below")])
def test_the_epilog_drains_with_the_finding(slurm, fault, reason):
    slurm.serve()
    slurm.node.set(2, **fault)
    slurm.run("epilog", gpus="2,3")
    assert re.match("gpupulse: " + reason, slurm.drained())
    assert "drained gpu01" in slurm.read("log")


def test_the_health_check_drains_without_gpu_work_and_keeps_the_drivers_text_as_text(slurm):
    slurm.node.set(3, nvmlDeviceGetHandleByUUID=999)
    slurm.node.set(error_text='"$(echo x)" State=RESUME *')
    slurm.serve()
    slurm.run("healthcheck")
    assert re.match(r"gpupulse: failed: GPU 3: .*\$\(echo x\) State=RESUME \*", slurm.drained())
    assert slurm.checked() == set()


@pytest.mark.parametrize("state", ["IDLE+DRAIN", "DOWN+NOT_RESPONDING"])
def test_an_earlier_reason_is_kept(slurm, state):
    slurm.node.set(0, cuCtxCreate_v2=999)
    slurm.serve()
    (slurm.directory / "state").write_text(state)
    slurm.run("healthcheck")
    assert slurm.drained() is None


def test_a_site_can_drain_on_failures_only(slurm):
    slurm.configure("DRAIN_ON=failed")
    slurm.serve()
    slurm.node.set(0, memory_speed=0.3)
    slurm.run("epilog", gpus="0")
    assert slurm.drained() is None
    slurm.node.set(0, cuCtxCreate_v2=999)
    slurm.run("epilog", gpus="0")
    assert slurm.drained().startswith("gpupulse: failed")


@pytest.mark.parametrize("script", [{"job_mib": 9000}, {"mig": 1}, {"compute_mode": 3}, {"nvmlInit_v2": 18},
                                    {"cuInit": 304}, {"cuModuleLoadData": 209}], ids=str)
def test_a_skipped_gpu_or_a_fault_of_the_set_up_never_drains(slurm, script):
    slurm.node.set(**script)
    slurm.serve()
    assert slurm.node.run("status").returncode == 3
    for name in "prolog", "healthcheck", "epilog", "healthcheck":
        slurm.run(name, gpus="0,1")
    assert slurm.drained() is None


@pytest.mark.parametrize("trouble", ["stopped", "killed", "broken command"])
def test_a_daemon_that_is_gone_never_drains(slurm, trouble):
    slurm.node.set(cuCtxCreate_v2=999)
    slurm.serve()
    if trouble == "broken command":
        slurm.program("gpupulse", "echo 'error while loading shared libraries' >&2; exit 127")
    elif trouble == "killed":
        slurm.daemon.process.kill()
        slurm.daemon.process.wait()
    else:
        slurm.daemon.stop()
    for name in "prolog", "epilog", "healthcheck":
        slurm.run(name, gpus="0")
    assert (slurm.drained(), slurm.checked()) == (None, set())
    assert "gpupulse pause" in slurm.read("log")


def test_a_controller_that_does_not_answer_is_logged(slurm):
    slurm.node.set(0, cuCtxCreate_v2=999)
    slurm.serve()
    slurm.program("scontrol", "[ $1 = show ] || echo 'Unable to contact slurm controller' >&2; exit 1")
    slurm.run("epilog", gpus="0")
    assert "cannot drain gpu01 (Unable to contact slurm controller): failed: GPU 0" in slurm.read("log")
