"""What the chart renders, and a real gemmd started as its pod would be."""

import json
import re
import shutil
import time

import pytest
import yaml
from support import (
    CHART,
    DASHBOARD,
    FULL_VALUES,
    FULL_VALUES_FILE,
    LEAST_VALUES,
    ROOT,
    Failed,
    http_status,
    make_certificate,
    on_loopback,
    render,
    run,
    running,
    wait_until,
)

TOKEN = "0123456789abcdef" * 2


def pod_of(values):
    return render(values)["Deployment/gemmd"]["spec"]["template"]["spec"]


def test_lints():
    assert "0 chart(s) failed" in run("helm", "lint", "--strict", CHART, "--values", FULL_VALUES_FILE)


def test_names_the_servers_version():
    assert (
        yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == run("gemmd", "--version").strip()
    )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"image": {}}, "set image.repository"),
        ({"insecure": False}, "or set insecure=true"),
        ({"insecure": False, "tls": {"secret": "server"}}, "or set insecure=true"),
        ({"tokens": {"secret": "callers"}}, "need tls.secret"),
        ({"tls": {"clientCaSecret": "clients"}}, "need tls.secret"),
        ({"weights": {"path": "model"}}, "needs weights.volume"),
        ({"device": "cpu"}, "needs server.storeBytes"),
        ({"monitoring": {"alerts": True}}, "needs monitoring.serviceMonitor"),
        ({"device": "auto"}, "/device"),
        ({"insecure": "false"}, "/insecure"),
        ({"tokens": {"secretName": "callers"}}, "secretName"),
        ({"server": {"storeBytes": "lots"}}, "/server/storeBytes"),
        ({"server": {"drainSeconds": -1}}, "/server/drainSeconds"),
    ],
)
def test_refuses(change, message):
    with pytest.raises(Failed, match=message):
        render(LEAST_VALUES | change)


def test_takes_one_gpu_and_never_falls_back_to_the_cpu():
    [container] = pod_of(FULL_VALUES)["containers"]
    assert container["resources"]["limits"] == {"nvidia.com/gpu": 1, "memory": "16Gi"}
    assert "--device=cuda" in container["args"]
    [container] = pod_of(FULL_VALUES | {"device": "cpu"})["containers"]
    assert container["resources"]["limits"] == {"memory": "16Gi"}


def test_a_pod_can_write_nowhere():
    [container] = pod_of(FULL_VALUES)["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert [mount["readOnly"] for mount in container["volumeMounts"]] == [True] * 4


def test_a_pod_has_time_to_drain():
    pod = pod_of(LEAST_VALUES | {"server": {"drainDelaySeconds": 30, "drainSeconds": 100}})
    assert pod["terminationGracePeriodSeconds"] > 130


def test_leaves_the_replica_count_to_the_autoscaler():
    assert render(LEAST_VALUES)["Deployment/gemmd"]["spec"]["replicas"] == 2
    assert "replicas" not in render(FULL_VALUES)["Deployment/gemmd"]["spec"]


def test_monitors_each_pod_once_under_the_job_that_its_alerts_select():
    objects = render(FULL_VALUES)
    monitor = objects["ServiceMonitor/gemmd"]["spec"]
    [endpoint] = monitor["endpoints"]
    scraped = [
        name
        for name, item in objects.items()
        if item["kind"] == "Service"
        and monitor["selector"]["matchLabels"].items() <= item["metadata"]["labels"].items()
        and endpoint["port"] in [port["name"] for port in item["spec"]["ports"]]
    ]
    assert scraped == ["Service/gemmd-headless"]
    [group] = objects["PrometheusRule/gemmd"]["spec"]["groups"]
    for rule in group["rules"]:
        assert set(re.findall(r'job="(.*?)"', rule["expr"])) == {endpoint["relabelings"][0]["replacement"]}


def test_carries_the_dashboard():
    config = render(FULL_VALUES)["ConfigMap/gemmd"]
    assert config["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert json.loads(config["data"]["gemmd.json"]) == json.loads(DASHBOARD.read_text())


@pytest.fixture
def sources(tmp_path):
    """A folder for each Secret and claim that FULL_VALUES names."""
    make_certificate(tmp_path / "server")
    certificate, _ = make_certificate(tmp_path / "clients")
    shutil.copy(certificate, tmp_path / "clients/ca.crt")
    (tmp_path / "callers").mkdir()
    (tmp_path / "callers/tokens").write_text(f"compute {TOKEN}\n")
    (tmp_path / "models").symlink_to(ROOT / "tests/tensor/data/checkpoints")
    return tmp_path


def with_volumes(pod, sources):
    """The pod's command, with each mount's path changed to the folder in `sources` that its volume names."""
    [container] = pod["containers"]
    command = container["command"] + container["args"]
    for mount in container["volumeMounts"]:
        [volume] = [volume for volume in pod["volumes"] if volume["name"] == mount["name"]]
        name = (
            volume["secret"]["secretName"]
            if "secret" in volume
            else volume["persistentVolumeClaim"]["claimName"]
        )
        command = [word.replace(f"={mount['mountPath']}/", f"={sources / name}/") for word in command]
    return command


def test_the_pods_command_serves_passes_its_probes_and_drains(sources):
    pod = pod_of(FULL_VALUES | {"device": "cpu"})
    [container] = pod["containers"]
    command, moved = on_loopback(with_volumes(pod, sources))
    addresses = {port["name"]: moved[port["containerPort"]] for port in container["ports"]}
    certificate = ["-cert", sources / "clients/tls.crt", "-key", sources / "clients/tls.key"]
    token = ["-H", f"authorization: Bearer {TOKEN}"]

    def probe(kind):
        request = container[kind]["httpGet"]
        return http_status(f"http://{addresses[request['port']]}{request['path']}")

    def tensors(*credentials):
        schema = ["-import-path", ROOT / "proto", "-proto", "gemmd/v1/matmul.proto"]
        flags = [*schema, "-connect-timeout=2", "-cacert", sources / "server/tls.crt", *credentials]
        return json.loads(run("grpcurl", *flags, addresses["grpc"], "gemmd.v1.MatmulService/ListTensors"))

    with running(*command) as server:
        wait_until(lambda: probe("readinessProbe") == 200 or server.poll() is not None)
        assert probe("startupProbe") == probe("livenessProbe") == 200
        assert tensors(*certificate, *token)["tensors"]
        with pytest.raises(Failed, match="Unauthenticated"):
            tensors(*certificate)
        with pytest.raises(Failed, match="Failed to dial|Unavailable"):
            tensors(*token)

        stopped = time.monotonic()
        server.terminate()
        wait_until(lambda: probe("readinessProbe") != 200)
        assert probe("livenessProbe") == 200
        assert tensors(*certificate, *token)["tensors"]
        assert server.wait(pod["terminationGracePeriodSeconds"]) == 0
        assert time.monotonic() - stopped >= FULL_VALUES["server"]["drainDelaySeconds"]
