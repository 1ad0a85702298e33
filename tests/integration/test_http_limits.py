"""Clients that are too many, too slow or malformed."""
import contextlib
import resource
import time
from pathlib import Path

import pytest

from harness import wait_for
from web_client import ask, ask_once, connect, read_to_end, readable, send

CONNECTIONS_MAX = 256
REQUEST = b"GET /metrics HTTP/1.1\r\nHost: a\r\n"


@pytest.fixture
def daemon(make_node):
    daemon = make_node(0).serve("--probe.interval=1h")
    daemon.wait(lambda m: m.get("node_round_duration_seconds"))
    return daemon


@pytest.fixture
def crowd(daemon):
    """Opens connections that each send some bytes and then stay."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        yield lambda count, data: [stack.enter_context(send(daemon, data)) for _ in range(count)]


@pytest.mark.parametrize("data", [b"", b"GET /met", REQUEST, REQUEST + b"\r\n"],
                         ids=["silent", "in the first line", "in the headers", "never reading"])
def test_a_new_scrape_is_answered_beside_2000_connections(daemon, crowd, data):
    crowd(2000, data)
    started = time.monotonic()
    assert ask_once(daemon).status == 200
    assert time.monotonic() - started < 1
    daemon.wait(lambda m: m.get("process_open_fds") < CONNECTIONS_MAX + 32)


def test_the_idlest_stranger_is_dropped_and_not_the_scraper(daemon, crowd):
    with connect(daemon) as scraper:
        assert ask(scraper).status == 200
        strangers = crowd(CONNECTIONS_MAX + 9, b"GET")
        wait_for(lambda: readable(strangers[9]))
        assert [readable(client) for client in strangers] == [True] * 10 + [False] * (CONNECTIONS_MAX - 1)
        assert ask(scraper).status == 200


def test_a_scrape_is_answered_when_descriptors_run_out(daemon, crowd):
    resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (64, 64))
    crowd(200, b"")
    assert ask_once(daemon).status == 200


def test_a_trickled_request_is_cut_off_but_a_kept_connection_is_not(daemon):
    def trickle():
        with contextlib.suppress(ConnectionError):
            slow.send(b"a")
        return readable(slow)

    with connect(daemon) as scraper:
        assert ask(scraper).status == 200
        started = time.monotonic()
        slow, silent = send(daemon, REQUEST + b"Slow: "), send(daemon, b"")
        wait_for(trickle)
        assert time.monotonic() - started >= 10
        assert read_to_end(slow) == read_to_end(silent) == b""
        assert ask(scraper).status == 200


def test_a_reader_that_falls_behind_gets_every_byte(daemon):
    page = ask_once(daemon, "/").body
    request = b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"
    behind = send(daemon, request * 999 + b"GET / HTTP/1.0\r\n\r\n")
    wait_for(lambda: readable(behind) and "(sleeping)" in Path(f"/proc/{daemon.pid}/status").read_text())
    assert ask_once(daemon).status == 200
    assert read_to_end(behind).count(page) == 1000


def test_headers_may_have_8_kib(daemon):
    def status(size):
        head = REQUEST + b"Connection: close\r\nPad: "
        return read_to_end(send(daemon, head.ljust(size - 4, b"a") + b"\r\n\r\n"))[9:12]

    assert [status(8192), status(8193)] == [b"200", b"431"]
    assert status(100_000) in (b"431", b"")


def test_malformed_requests_get_no_metrics_and_no_log_line(daemon):
    log = daemon.log
    for data in (b"\x16\x03\x01\x02\x00\r\n\r\n", b"GET /metrics HTTP/9.9\r\n\r\n", REQUEST + b"no colon\r\n\r\n",
                 b"GET /" + b"a" * 20000 + b" HTTP/1.1\r\n\r\n", REQUEST + b"Content-Length: -1\r\n\r\n",
                 REQUEST + b"Content-Length: 4\r\n\r\nbody", REQUEST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n"):
        assert b"gpupulse_" not in read_to_end(send(daemon, data)), data
    assert ask_once(daemon).status == 200 and daemon.log == log
