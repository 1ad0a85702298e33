#!/usr/bin/python3
"""What serving costs, on fake GPUs and loopback, beside node_exporter serving the same text. Prints Markdown tables.

Needs wrk, prometheus-node-exporter and 'make fakes'."""
import argparse
import contextlib
import http.client
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from harness import Daemon, Node, wait_for  # noqa: E402 (needs the path above)

GPU_COUNTS = 1, 8, 64
FORMS = {"plain": ("/metrics", "identity"), "gzip": ("/metrics", "gzip"), "JSON": ("/metrics.json", "identity")}
# As many as by default, and so as many series, but quick to fake.
SIZES = "--vector_add.sizes=2^10,2^11,2^12,2^13,auto"
CACHE_SECONDS = 1.05


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def head(*names: str) -> None:
    print()
    row(*names)
    print("|" + "---|" * len(names))


def rss_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Rss:")[1].split()[0])


def cpu_seconds(pid: int) -> float:
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def fetch(port: int, form: str) -> bytes:
    path, encoding = FORMS[form]
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", path, headers={"Accept-Encoding": encoding})
        response = connection.getresponse()
        assert response.status == 200
        return response.read()


def load(port: int, form: str, seconds: int) -> tuple[float, float]:
    """Scrapes per second, and the 99th percentile in ms."""
    path, encoding = FORMS[form]
    output = subprocess.check_output(["wrk", "-t1", "-c4", f"-d{seconds}s", "--timeout=10s", "--latency", "-H",
                                      f"Accept-Encoding: {encoding}", f"http://127.0.0.1:{port}{path}"], text=True)
    figures = re.search(r"99% +([\d.]+)(\w+).*Requests/sec: +([\d.]+)", output, re.S)
    assert figures and "Non-2xx" not in output and "Socket errors" not in output, output
    return float(figures[3]), float(figures[1]) * {"us": 1e-3, "ms": 1, "s": 1e3}[figures[2]]


def lone_scrape_ms(pid: int, port: int, form: str) -> float:
    """The server's CPU time for a scrape that finds nothing cached, as Prometheus' scrapes do."""
    times = []
    for _ in range(7):
        time.sleep(CACHE_SECONDS)
        before = cpu_seconds(pid)
        fetch(port, form)
        time.sleep(0.02)  # the kernel brings the count up to date when the process sleeps
        times.append(cpu_seconds(pid) - before)
    return 1e3 * statistics.median(times)


def set_interval(node: Node, interval: str) -> None:
    (node.path / "gpupulse.conf").write_text(f"[probe]\ninterval = {interval}\ntimeout = 1h\n")


@contextlib.contextmanager
def settled(gpus: int, interval: str) -> Iterator[tuple[Node, Daemon]]:
    """A daemon that has learned its baselines, and so has all its series."""
    with Node(gpus, noise=0.002) as node:
        set_interval(node, "10ms")
        daemon = node.serve(f"--config.file={node.path}/gpupulse.conf", "--web.listen-address=127.0.0.1:0", SIZES)
        while not daemon.metrics().all("gpu_baseline_ratio", gpu=gpus - 1):
            time.sleep(0.5)
        set_interval(node, interval)
        daemon.reload()
        time.sleep(1 + gpus / 20)  # for the running round to end
        yield node, daemon


@contextlib.contextmanager
def node_exporter(directory: Path, text: bytes) -> Iterator[tuple[int, int]]:
    """Its process id and port."""
    (directory / "same.prom").write_bytes(text)
    log = directory / "node_exporter.log"
    with log.open("w") as output, subprocess.Popen(
            ["prometheus-node-exporter", "--web.listen-address=127.0.0.1:0", "--web.disable-exporter-metrics",
             "--collector.disable-defaults", "--collector.textfile", f"--collector.textfile.directory={directory}"],
            stderr=output) as process:
        try:
            port = int(wait_for(lambda: re.search(r'"Listening on".* address=\S+:(\d+)', log.read_text()))[1])
            assert fetch(port, "plain").count(b"\ngpupulse_") == text.count(b"\ngpupulse_")
            yield process.pid, port
        finally:
            process.kill()


def throughput(options: argparse.Namespace) -> None:
    head("GPUs", "form", "scrapes/s", "p99, ms", "node_exporter scrapes/s", "its p99, ms", "ratio")
    for gpus in GPU_COUNTS:
        with settled(gpus, "60s") as (node, daemon), node_exporter(node.path, fetch(daemon.port, "plain")) as (_, port):
            theirs = {form: load(port, form, options.seconds) for form in ("plain", "gzip")}

            def compare(form: str, note: str = "") -> None:
                rate, p99 = load(daemon.port, form, options.seconds)
                their_rate, their_p99 = theirs.get(form, theirs["plain"])
                row(gpus, form + note, f"{rate:,.0f}", f"{p99:.2f}", f"{their_rate:,.0f}", f"{their_p99:.0f}",
                    f"{rate / their_rate:,.0f}")

            for form in FORMS:
                compare(form)
            if gpus == 8:
                node.set(3, cuCtxSetFlags="hang")
                set_interval(node, "10ms")
                daemon.reload()
                wait_for(lambda: node.calls("hang"))
                for form in FORMS:
                    compare(form, ", one GPU hung")


def size(options: argparse.Namespace) -> None:
    head("GPUs", "series", "KiB: plain", "gzip", "JSON", "CPU ms: plain", "gzip", "JSON", "RSS, MiB",
         "node_exporter CPU ms: gzip", "its RSS, MiB")
    for gpus in GPU_COUNTS:
        with settled(gpus, "1h") as (node, daemon), node_exporter(node.path, fetch(daemon.port, "plain")) as peer:
            row(gpus, sum(map(len, daemon.metrics().series.values())),
                *(f"{len(fetch(daemon.port, form)) / 1024:.1f}" for form in FORMS),
                *(f"{lone_scrape_ms(daemon.pid, daemon.port, form):.2f}" for form in FORMS),
                f"{rss_kib(daemon.pid) / 1024:.1f}", f"{lone_scrape_ms(*peer, 'gzip'):.1f}",
                f"{rss_kib(peer[0]) / 1024:.1f}")


def idle(options: argparse.Namespace) -> None:
    head("8 GPUs, 60 s, without workers", "daemon CPU, % of a core")
    for name, interval, scrapes in ("no round, no scrape", "1h", 0), ("one round and one gzip scrape", "60s", 1):
        with settled(8, interval) as (_, daemon):
            before = cpu_seconds(daemon.pid)
            for _ in range(scrapes):
                fetch(daemon.port, "gzip")
            time.sleep(60)
            row(name, f"{100 * (cpu_seconds(daemon.pid) - before) / 60:.4f}")


def endurance(options: argparse.Namespace) -> None:
    head("rounds of 8 GPUs", "RSS, KiB: least", "most", "growth from the first tenth to the last")
    with Node(8, noise=0.002, leak=1) as node:
        daemon = node.serve("--probe.interval=10ms", SIZES)
        samples = []
        rounds = 0.0
        # The first 120 rounds fill the history.
        while rounds < 120 + options.rounds:
            time.sleep(1)
            rounds = daemon.metrics().rounds()
            for form in FORMS:
                fetch(daemon.port, form)
            if rounds >= 120:
                samples.append(rss_kib(daemon.pid))
        tenth = max(1, len(samples) // 10)
        row(f"{options.rounds:,}", f"{min(samples):,}", f"{max(samples):,}",
            f"{statistics.median(samples[-tenth:]) - statistics.median(samples[:tenth]):.0f}")


def main() -> None:
    parts = {part.__name__: part for part in (throughput, size, idle, endurance)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=parts, help="run only this part; may be repeated")
    parser.add_argument("--seconds", type=int, default=5, help="of each run of wrk (default 5)")
    parser.add_argument("--rounds", type=int, default=10_000, help="of the endurance part (default 10,000)")
    options = parser.parse_args()
    print(f"{os.cpu_count()} CPUs; load average {os.getloadavg()[0]:.2f} at the start.")
    for name in options.only or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
