"""Runs programs, on loopback only, and renders the chart."""

import contextlib
import socket
import subprocess
import time
import urllib.error
import urllib.request
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm/gemmd"
ALERTS = CHART / "monitoring/alerts.yaml"
DASHBOARD = CHART / "monitoring/dashboard.json"

LEAST_VALUES = {"image": {"repository": "gemmd"}, "insecure": True}
FULL_VALUES_FILE = Path(__file__).with_name("full-values.yaml")
FULL_VALUES = yaml.safe_load(FULL_VALUES_FILE.read_text())


class Failed(Exception):
    """A program's exit status was not 0. The message is its output."""


def run(*command, stdin=""):
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=120, check=False)
    if done.returncode != 0:
        raise Failed(done.stdout + done.stderr)
    return done.stdout


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.kill()


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"127.0.0.1:{listener.getsockname()[1]}"


def fetch(url):
    """The body of a reply with status 200."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url, timeout=10) as reply:
        return reply.read().decode()


def http_status(url):
    """The reply's status, or None if nothing listens."""
    try:
        fetch(url)
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return None
    return 200


def wait_until(condition, seconds=90):
    """Waits for `condition` to return something true. A program that fails in it counts as false."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with contextlib.suppress(Failed):
            if condition():
                return
        time.sleep(0.1)
    assert condition()


def make_certificate(folder):
    """Writes a self-signed certificate for loopback, named as in a TLS Secret. Returns it and its key."""
    folder.mkdir(exist_ok=True)
    certificate, key = folder / "tls.crt", folder / "tls.key"
    flags = "-x509 -newkey rsa:2048 -noenc -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    run("openssl", "req", *flags.split(), "-out", certificate, "-keyout", key)
    return certificate, key


def render(values):
    """The objects of a release named gemmd in the namespace ml, by kind/name."""
    text = run("helm", "template", "gemmd", CHART, "--namespace=ml", "--values=-", stdin=yaml.dump(values))
    return {f"{item['kind']}/{item['metadata']['name']}": item for item in yaml.safe_load_all(text)}


def on_loopback(arguments):
    """Moves gemmd's listeners to loopback. Returns the new arguments, and the addresses by old port."""
    moved, addresses = [], {}
    for argument in arguments:
        flag, found, port = argument.partition("=0.0.0.0:")
        moved.append(f"{flag}={addresses.setdefault(int(port), free_address())}" if found else argument)
    return moved, addresses
