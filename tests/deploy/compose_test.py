"""The Compose files, as Compose itself reads them. No container is started."""

import json
import re
from pathlib import Path

import yaml
from support import ALERTS, DASHBOARD, DEPLOY, http_status, on_loopback, run, running, wait_until

ENTRYPOINT = json.loads(re.search("^ENTRYPOINT (.*)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)[1])


def services(*overlays):
    files = [f"--file={DEPLOY / 'compose' / name}" for name in ("compose.yaml", *overlays)]
    return json.loads(run("docker-compose", *files, "config", "--format=json"))["services"]


def mounts(service):
    """The repository's files, by where the service sees them."""
    return {
        Path(mount["target"]): Path(mount["source"])
        for mount in service["volumes"]
        if mount["type"] == "bind"
    }


def read(path):
    return yaml.safe_load(path.read_text())


def test_publishes_ports_on_loopback_only():
    assert {port["host_ip"] for service in services().values() for port in service["ports"]} == {"127.0.0.1"}


def test_takes_a_gpu_unless_told_not_to():
    [device] = services()["gemmd"]["deploy"]["resources"]["reservations"]["devices"]
    assert (device["capabilities"], device["count"]) == (["gpu"], 1)
    assert "deploy" not in services("cpu.yaml")["gemmd"]


def test_prometheus_finds_its_rules_and_the_server():
    files = mounts(services()["prometheus"])
    path = Path("/etc/prometheus/prometheus.yml")
    config = read(files[path])
    assert [files[path.parent / name] for name in config["rule_files"]] == [ALERTS]

    [target] = config["scrape_configs"][0]["static_configs"][0]["targets"]
    host, port = target.split(":")
    command, addresses = on_loopback(ENTRYPOINT + services("cpu.yaml")[host]["command"])
    with running(*command):
        wait_until(lambda: http_status(f"http://{addresses[int(port)]}/metrics") == 200)


def test_grafana_finds_prometheus_and_the_dashboard():
    stack = services()
    files = mounts(stack["grafana"])
    provisioning = Path("/etc/grafana/provisioning")
    [source] = read(files[provisioning / "datasources/gemmd.yaml"])["datasources"]
    assert source["url"] == f"http://prometheus:{stack['prometheus']['ports'][0]['target']}"
    [provider] = read(files[provisioning / "dashboards/gemmd.yaml"])["providers"]
    home = Path(stack["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert (files[home], home.parent) == (DASHBOARD, Path(provider["options"]["path"]))
