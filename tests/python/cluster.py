"""Servers that can be stopped and started again, and callers that check every answer."""

import concurrent.futures
import contextlib
import re
import signal
import subprocess
import time
import urllib.request

import gemmd


def wait_until(condition, seconds=60):
    limit = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < limit, "it never happened"
        time.sleep(0.01)


class Replica:
    """gemmd on a loopback address of its own, where nothing else takes its ports while it is down."""

    def __init__(self, index, *flags, port=0):
        self.address, self.metrics = f"127.0.0.{index + 2}:{port}", f"127.0.0.{index + 2}:0"
        self._flags = flags
        self.start()

    def start(self):
        command = ["gemmd", f"--listen={self.address}", f"--metrics-listen={self.metrics}", "--device=cpu"]
        self._process = subprocess.Popen([*command, *self._flags], stdout=subprocess.PIPE, text=True)
        self.address, self.metrics = re.findall(r"127[\d.]+:\d+", self._process.stdout.readline())

    def stop(self, how=signal.SIGKILL):
        with self._process:
            self._process.send_signal(how)
        return self._process.returncode

    def restart(self, how=signal.SIGKILL):
        assert self.stop(how) == (0 if how == signal.SIGTERM else -how)
        self.start()

    def names(self):
        with gemmd.Client(self.address) as client:
            return [tensor.name for tensor in client.tensors()]

    def products(self):
        """How many it has computed since it started."""
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.metrics}/metrics", timeout=30) as page:
            counts = re.findall(r"^gemmd_products_total\S* (\S+)", page.read().decode(), re.MULTILINE)
        return sum(map(float, counts))


@contextlib.contextmanager
def running_replicas(count, *flags, same_port=False):
    with contextlib.ExitStack() as stack:
        replicas = []
        for index in range(count):
            port = replicas[0].address.split(":")[1] if same_port and replicas else 0
            replicas.append(Replica(index, *flags, port=port))
            stack.callback(replicas[-1].stop)
        yield replicas


@contextlib.contextmanager
def repeating(*checks, most=100_000):
    """Repeats each check on a thread of its own, until the block ends. Gives how often each has passed."""
    counts, running = [0] * len(checks), True

    def repeat(index):
        while running and counts[index] < most:
            checks[index]()
            counts[index] += 1
            time.sleep(0.005)

    with concurrent.futures.ThreadPoolExecutor(len(checks)) as pool:
        threads = [pool.submit(repeat, index) for index in range(len(checks))]
        try:
            yield counts
        finally:
            running = False
            for thread in threads:
                thread.result()
    assert all(0 < count < most for count in counts)
