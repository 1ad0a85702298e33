"""The status page in headless Chromium. With GPUPULSE_SCREENSHOTS set to a directory, pictures are saved there."""
import os
import shutil
import signal

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from harness import MINIMAL, wait_for
from web_secrets import PASSWORD, USERS, Site

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
ONE_ROUND = "--probe.interval=1h"

# The least contrast ratio, as WCAG defines it, of any text on the page against the background it stands on.
CONTRAST = """
const luminance = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(value => value / 255)
    .map(value => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4)
    .reduce((sum, value, i) => sum + value * [0.2126, 0.7152, 0.0722][i], 0.05);
const background = element => luminance(getComputedStyle(element.closest("section, body")).backgroundColor);
const ratios = [...document.querySelectorAll("h1, h2, h3, p, a, span, th, td")]
    .map(element => luminance(getComputedStyle(element).color) / background(element));
return [background(document.body), Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)))];
"""


class Page:
    def __init__(self, browser):
        self.browser = browser

    def look(self, scheme="light", width=1140):
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                     {"features": [{"name": "prefers-color-scheme", "value": scheme}]})
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                     {"width": width, "height": 1300, "deviceScaleFactor": 1, "mobile": False})

    def open(self, url):
        self.look()
        self.browser.get_log("browser")
        self.browser.get(url)
        wait_for(lambda: self.texts("#verdicts"), describe=self.errors)

    def show(self, daemon):
        daemon.wait(lambda m: m.get("node_round_duration_seconds"))
        self.open(daemon.url)

    def errors(self):
        return [entry["message"] for entry in self.browser.get_log("browser")]

    def texts(self, selector):
        """Of the visible elements, read in one step since the page redraws itself."""
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].filter(element => element.checkVisibility())"
            ".map(element => element.innerText ?? '')", selector)

    def rows(self, table):
        return {cells[0]: cells[1:] for cells in (row.split("\t") for row in self.texts(table + " tr")[1:])}

    def review(self, name):
        """What must hold of every page, in light and dark, and on a phone."""
        for scheme, width in ("light", 1140), ("dark", 1140), ("light", 400):
            self.look(scheme, width)
            background, contrast = self.browser.execute_script(CONTRAST)
            assert (background < 0.2) == (scheme == "dark") and contrast >= 4.5
            assert self.browser.execute_script("return document.documentElement.scrollWidth") <= width
            if directory := os.environ.get("GPUPULSE_SCREENSHOTS"):
                self.browser.save_screenshot(f"{directory}/{name}-{scheme}-{width}.png")
        self.look()
        markup = self.browser.execute_script("return document.querySelector('main').outerHTML")
        assert not any(word in markup for word in ("NaN", "undefined", "null", "Infinity"))


@pytest.fixture(scope="module")
def page():
    if not (shutil.which("chromium") and shutil.which("chromedriver")):
        pytest.skip("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "WARNING"})
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
        yield Page(browser)


def test_without_a_gpu_it_says_why_and_shows_the_host(page, make_node):
    page.show(make_node(0).serve(ONE_ROUND))
    verdicts, = page.texts("#verdicts")
    assert "No GPU is being probed" in verdicts and "Next step: Install driver 535" in verdicts
    assert page.texts("h3 span") == ["● CPU"] and len(page.texts(".curves circle")) == 1
    page.review("no-gpu")
    assert page.errors() == []


def test_one_gpu_shows_its_rates_history_flags_and_curves(page, node):
    daemon = node.serve("--vector_add.sizes=2^10,2^14,auto")
    daemon.wait_rounds(3)
    page.show(daemon)
    assert page.browser.title == "ok · gpupulse" and page.texts("#siblings") == []
    rate, of_limit, of_siblings = page.rows("#detail > table")["memory bandwidth"][:3]
    metrics = daemon.metrics()
    assert of_limit == f'{metrics.get("gpu_limit_ratio", check="memory"):.1%}' and of_siblings == "–"
    largest = max(metrics.all("vector_add_bytes_per_second"), key=lambda row: int(row[0]["elements"]))[1]
    assert rate == f"{largest / 1e9:#.4g} GB/s"
    assert len(page.texts(".spark")) == 9
    flags = page.rows("#schedules")
    assert list(flags) == ["auto", "spin", "yield", "blocking", "blocking_event"] and "–" not in sum(flags.values(), [])
    assert page.texts("h3 span") == ["● GPU", "● CPU"] and len(page.texts(".curves circle.first")) == 3
    page.review("one-gpu")
    loaded = page.browser.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert set(loaded) == {daemon.url + "/metrics.json", daemon.url + "/history.json"} and page.errors() == []


def test_eight_gpus_show_verdicts_first_and_the_worst_in_detail(page, make_node):
    node = make_node(8, noise=0.002)
    node.set(2, job_mib=9000)
    node.set(5, speed=0.9)
    daemon = node.serve()
    daemon.wait(lambda m: m.health(5) == "degraded")
    page.show(daemon)
    assert page.texts(".verdict .badge") == ["ok", "ok", "unknown", "ok", "ok", "degraded", "ok", "ok"]
    assert page.texts(".verdict:nth-child(3) .note") == ["skipped: a job is using it"]
    assert "below the node's other GPUs of this model" in page.texts("section:first-child .finding")[0]
    rates = page.rows("#siblings")
    assert rates["GPU 2"] == ["–"] * 6 and float(rates["GPU 5"][0].split("/s")[1][:-1]) == pytest.approx(90, abs=1)
    assert page.texts("#detail h2")[0].startswith("GPU 5")
    page.review("eight-gpus")

    page.browser.execute_script("document.querySelectorAll('.verdict a')[2].click()")
    wait_for(lambda: page.texts("#detail h2")[0].startswith("GPU 2"))
    assert page.texts("#detail p") == ["No current readings."] and page.errors() == []


def test_a_gpu_that_fails_loses_its_rates_without_a_reload(page, node):
    page.show(node.serve(*MINIMAL))
    node.set(cuInit=999)
    wait_for(lambda: page.texts(".verdict .badge") == ["failed"])
    assert page.rows("#detail > table")["memory bandwidth"][:4] == ["–"] * 4
    assert page.browser.title == "failed · gpupulse"
    page.review("failed")


def test_it_says_when_the_daemon_stops_answering(page, node):
    daemon = node.serve(ONE_ROUND)
    page.show(daemon)
    assert page.texts("#silence") == []
    daemon.process.send_signal(signal.SIGSTOP)
    try:
        assert "has not answered since" in wait_for(lambda: page.texts("#silence"))[0]
    finally:
        daemon.process.send_signal(signal.SIGCONT)
    wait_for(lambda: not page.texts("#silence"))
    daemon.stop()
    wait_for(lambda: page.texts("#silence"))
    assert page.browser.title == "no answer · gpupulse"
    page.review("silent")


def test_hostile_text_from_the_driver_stays_text(page, make_node):
    names = ["<img src=x onerror=document.title=1>", "</script><b>bold</b> &amp; \"'", "W" * 60]
    node = make_node(len(names), driver="<i>580</i>", error_text="<u>error</u>")
    for gpu, name in enumerate(names):
        node.set(gpu, model=name)
    node.set(0, nvmlDeviceGetComputeMode=999)
    page.show(node.serve(*MINIMAL, ONE_ROUND))
    assert page.texts(".model") == names
    assert "<i>580</i>" in page.texts("#summary")[0] and "<u>error</u>" in page.texts(".finding")[0]
    assert page.browser.execute_script("return document.querySelector('img, b, i, u')") is None
    page.review("hostile")
    assert page.errors() == []


def test_it_works_behind_a_password(page, make_node):
    daemon = Site(make_node(0)).serve(USERS)
    page.open(daemon.url.replace("//", f"//prometheus:{PASSWORD.replace(' ', '%20')}@"))
    assert page.texts("#summary .badge") == ["unknown"]
