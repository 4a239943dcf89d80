"""The dashboard's, alerts' and autoscaler's queries, on a real Prometheus that scrapes a loaded gemmd."""

import json
import math
import re
import time
import urllib.parse
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from support import (
    ALERTS,
    DASHBOARD,
    DEPLOY,
    FULL_VALUES,
    ROOT,
    Failed,
    fetch,
    free_address,
    http_status,
    render,
    run,
    running,
    wait_until,
)

BOARD = json.loads(DASHBOARD.read_text())
TARGETS = {
    f"{panel['title']} {target['refId']}": target
    for panel in BOARD["panels"]
    for target in panel.get("targets", [])
}
RULES = {rule["alert"]: rule for rule in yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]}
RULE_TESTS = Path(__file__).with_name("alerts_test.yaml")
[ADAPTER_RULE] = yaml.safe_load((DEPLOY / "helm/prometheus-adapter.yaml").read_text())["rules"]["custom"]


@dataclass
class Prometheus:
    address: str

    def api(self, path, **parameters):
        url = f"http://{self.address}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        return json.loads(fetch(url))["data"]

    def query(self, expression):
        """Each series' labels and value."""
        return [
            (row["metric"], float(row["value"][1])) for row in self.api("query", query=expression)["result"]
        ]

    def values(self, expression):
        return [value for _, value in self.query(expression)]

    def wait_for_scrape(self):
        """Waits until each server that is up has been scraped once more."""
        now = time.time()
        wait_until(lambda: self.query(f"count(timestamp(gemmd_ready) > {now}) == 2"))


def make_config(folder, targets):
    """Compose's configuration, made faster, with `targets` labelled as pods are."""
    config = yaml.safe_load((DEPLOY / "compose/prometheus.yaml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["rule_files"] = [str(ALERTS)]
    config["scrape_configs"][0]["static_configs"] = [
        {"targets": [address], "labels": {"namespace": "ml", "pod": pod}} for pod, address in targets.items()
    ]
    (folder / "prometheus.yaml").write_text(yaml.dump(config))
    return folder / "prometheus.yaml"


def gemmd(address, metrics):
    return running(
        "gemmd", "--device=cpu", f"--listen={address}", f"--metrics-listen={metrics}", "--store-bytes=1MiB"
    )


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    """It scrapes three replicas: one that was loaded and refused some uploads, one idle and one gone."""
    folder = tmp_path_factory.mktemp("prometheus")
    address = free_address()
    targets = {pod: free_address() for pod in ("loaded", "idle", "gone")}
    prometheus = Prometheus(free_address())
    flags = [
        f"--config.file={make_config(folder, targets)}",
        f"--storage.tsdb.path={folder}/data",
        f"--web.listen-address={prometheus.address}",
    ]
    with (
        gemmd(address, targets["loaded"]),
        gemmd(free_address(), targets["idle"]),
        running("prometheus", *flags),
    ):
        wait_until(lambda: http_status(f"http://{prometheus.address}/-/ready") == 200)
        wait_until(lambda: prometheus.values("gemmd_ready") == [1, 1])
        gemmctl = ["gemmctl", f"--server={address}"]
        run(*gemmctl, "put", ROOT / "tests/tensor/data/plain.npy")
        for _ in range(2):  # A counter appears with its first count, so only the second has a rate.
            run(*gemmctl, "load", "--shape=256x256", "--rate=200", "--seconds=1")
            for _ in range(15):  # Well over the 1% of requests that raises an alert.
                with pytest.raises(Failed, match="RESOURCE_EXHAUSTED"):
                    run(*gemmctl, "load", "--shape=1024x1024")
            prometheus.wait_for_scrape()
        yield prometheus


def as_grafana(expression):
    for variable, value in {"$job": "gemmd", "$instance": ".+", "$__rate_interval": "5m"}.items():
        expression = expression.replace(variable, value)
    return expression


@pytest.mark.parametrize("name", TARGETS)
def test_a_panel_has_data_and_the_labels_of_its_legend(prometheus, name):
    series = prometheus.query(as_grafana(TARGETS[name]["expr"]))
    assert any(math.isfinite(value) for _, value in series)
    legend = set(re.findall(r"{{(\w+)}}", TARGETS[name].get("legendFormat", "")))
    assert len({tuple(labels[label] for label in legend) for labels, _ in series}) == len(series)
    if name == "Pooled buffers A":  # An idle CPU server empties its pools, so look back to the load.
        series = prometheus.query(f"max_over_time(({as_grafana(TARGETS[name]['expr'])})[5m:500ms])")
    if name not in ("Dropped kernels A", "Open requests A"):
        assert any(value > 0 for _, value in series)


def test_the_dashboards_variables_have_choices(prometheus):
    counts = {}
    for variable in BOARD["templating"]["list"]:
        if variable["type"] == "query":
            selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            choices = prometheus.api(f"label/{label}/values", **{"match[]": as_grafana(selector)})
            counts[variable["name"]] = len(choices)
    assert counts == {"job": 1, "instance": 2}


@pytest.mark.parametrize("name", RULES)
def test_an_alert_has_something_to_compare_with_its_threshold(prometheus, name):
    measure = re.fullmatch(r"(.*) (?:>|==) [\d.]+\s*", RULES[name]["expr"], re.DOTALL)[1]
    measure = re.sub(r'code=~".*?"', 'code="OK"', measure)  # A healthy server has no series for its faults.
    series = prometheus.query(measure)
    assert any(math.isfinite(value) for _, value in series)
    for label in re.findall(r"\$labels\.(\w+)", RULES[name]["annotations"]["summary"]):
        assert all(label in labels for labels, _ in series)


def test_only_what_went_wrong_raises_alerts(prometheus):
    def raised():
        return {alert["labels"]["alertname"] for alert in prometheus.api("alerts")["alerts"]}

    wait_until(lambda: "GemmdRefusingRequests" in raised())
    # A busy test machine may really have a slow queue.
    assert raised() - {"GemmdQueueSlow"} == {"GemmdRefusingRequests", "GemmdReplicaDown"}
    assert [rule["health"] for rule in prometheus.api("rules")["groups"][0]["rules"]] == ["ok"] * len(RULES)


def test_every_alert_fires_when_it_should_and_not_before():
    run("promtool", "check", "config", DEPLOY / "compose/prometheus.yaml", "--syntax-only")
    run("promtool", "test", "rules", RULE_TESTS)
    checks = [
        check for test in yaml.safe_load(RULE_TESTS.read_text())["tests"] for check in test["alert_rule_test"]
    ]
    assert {check["alertname"] for check in checks if "exp_alerts" in check} == set(RULES)
    assert {check["alertname"] for check in checks if "exp_alerts" not in check} == set(RULES)


def test_metrics_follow_prometheuss_conventions(prometheus):
    [(labels, _)] = prometheus.query('up{pod="loaded"}')
    run("promtool", "check", "metrics", stdin=fetch(f"http://{labels['instance']}/metrics"))


def test_the_autoscaler_sees_queue_time_and_zero_for_an_idle_pod(prometheus):
    [metric] = render(FULL_VALUES)["HorizontalPodAutoscaler/gemmd"]["spec"]["metrics"]
    assert metric["pods"]["metric"]["name"] == ADAPTER_RULE["name"]["as"]
    assert len(prometheus.query(ADAPTER_RULE["seriesQuery"])) == 2

    query = ADAPTER_RULE["metricsQuery"].replace("<<.GroupBy>>", "pod")
    query = query.replace("<<.LabelMatchers>>", 'namespace="ml",pod=~"loaded|idle"')
    milliseconds = {labels["pod"]: value for labels, value in prometheus.query(query)}
    queue = '{stage="queue", pod="loaded"}'
    [seconds] = prometheus.values(f"gemmd_stage_seconds_sum{queue} / gemmd_stage_seconds_count{queue}")
    assert seconds > 0
    assert milliseconds == {"loaded": pytest.approx(1000 * seconds), "idle": 0}
