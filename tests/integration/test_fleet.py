"""A real Prometheus, with the shipped rules and the dashboard's queries, over 16 daemons of 8 fake GPUs."""
import json
import re
import string

from harness import SOURCE
from prometheus_server import instance, scraping

NODES, GPUS = 16, 8
SHOWN, SLOW, SLUGGISH = 0, 5, 9


def dashboard_queries(prometheus, daemon, uuid):
    """Every panel's queries, with each variable set to a value that its own query offers."""
    dashboard = json.loads((SOURCE / "etc/grafana/gpupulse.json").read_text())
    chosen = {"instance": instance(daemon), "uuid": uuid}
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            query = string.Template(variable["query"]).substitute(chosen)
            selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
            assert chosen[variable["name"]] in prometheus.api(f"label/{label}/values", **{"match[]": selector})
    return [(string.Template(target["expr"]).substitute(chosen), target.get("legendFormat", ""))
            for panel in dashboard["panels"] if panel["type"] != "row" for target in panel["targets"]]


def test_exactly_the_slow_nodes_gpus_alert_and_the_dashboard_has_data(make_node, tmp_path):
    nodes = [make_node(GPUS, node=number, noise=0.002, wait_usec=30) for number in range(NODES)]
    nodes[SLOW].set(speed=0.95)
    nodes[SLUGGISH].set(wait_usec=600)
    nodes[SHOWN].set(3, ecc_errors=1)  # a finding that changes no verdict
    daemons = [node.serve("--probe.interval=1h") for node in nodes[SHOWN + 1:]]
    for daemon in daemons:
        daemon.wait(lambda m: m.get("node_round_duration_seconds"), 120)
    daemons.insert(SHOWN, nodes[SHOWN].serve("--probe.interval=500ms"))

    with scraping(tmp_path, daemons) as prometheus:
        prometheus.wait("gpupulse_gpu_baseline_ratio")
        prometheus.wait(f"count(gpu_check:gpupulse_rate:fleet_ratio) == {4 * NODES * GPUS}")
        prometheus.wait('count(ALERTS{alertname="GpupulseGpuSlowerThanFleet"}) >= 8')
        prometheus.wait('ALERTS{alertname="GpupulseHostLaunchSlow"}')

        # Each daemon sees only equals, so none has noticed.
        assert prometheus.query('sum(gpupulse_gpu_health{state="ok"})')[0][1] == NODES * GPUS
        alerts = {(row["alertname"], row["alertstate"], row["instance"], row.get("UUID"))
                  for row, _ in prometheus.query("ALERTS")}
        assert alerts == {
            ("GpupulseHostLaunchSlow", "firing", instance(daemons[SLUGGISH]), None),
            *(("GpupulseGpuSlowerThanFleet", "firing", instance(daemons[SLOW]), nodes[SLOW].uuid(gpu))
              for gpu in range(GPUS))}
        assert {rule["health"] for group in prometheus.api("rules")["groups"] for rule in group["rules"]} == {"ok"}

        queries = dashboard_queries(prometheus, daemons[SHOWN], nodes[SHOWN].uuid(1))
        assert len(queries) > 20
        for expression, legend in queries:
            rows = prometheus.query(expression)
            assert rows and all(name in rows[0][0] for name in re.findall(r"{{(\w+)}}", legend)), expression
