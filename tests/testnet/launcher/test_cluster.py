"""One testnet on a Dask cluster with TLS, whose three workers have a network namespace each."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest
from daemons import Daemon
from groups import PATIENCE_S
from namespaces import network_namespaces
from orphans import SPAWNER, await_end_of, await_that, is_running
from results import PATIENT, SHORT, Result

distributed = pytest.importorskip("distributed", reason="Dask is not installed")

HOSTS = ("one", "two", "three")


@dataclass
class Cluster:
    folder: Path
    """The launcher's. Workers see it empty."""
    scratch: Path
    launcher: list[str]
    environment: dict[str, str]
    workers: list[Daemon]

    @contextmanager
    def run(self, *options):
        with subprocess.Popen(
            [*self.launcher, *options],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as launcher:
            try:
                yield launcher
            finally:
                launcher.kill()

    def result_of(self, launcher):
        output, complaint = launcher.communicate(timeout=PATIENCE_S)
        return Result(launcher.returncode, output, complaint, self.folder / "lightbin-run")

    def processes(self):
        workers = (psutil.Process(worker.process.pid) for worker in self.workers)
        return [process for worker in workers for process in worker.children(recursive=True)]


def tls_settings(folder):
    pem, security = folder / "cluster.pem", distributed.Security.temporary()
    pem.write_text(security.tls_client_key + security.tls_client_cert)
    keys = ["CA_FILE", "SCHEDULER__CERT", "WORKER__CERT", "CLIENT__CERT"]
    settings = {f"DASK_DISTRIBUTED__COMM__TLS__{key}": str(pem) for key in keys}
    return settings | {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, scratch = map(tmp_path_factory.mktemp, ("launcher", "workers"))
    environment = os.environ | tls_settings(scratch)
    with network_namespaces(HOSTS) as names, ExitStack() as stack:

        def start(host, label, *words):
            hide = ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', folder]
            command = ["ip", "netns", "exec", names[host], *hide, sys.executable, "-m", "dask"]
            command += [*words, "--protocol=tls", "--no-dashboard"]
            command += ["--dashboard-address=127.0.0.1:0"]
            daemon = Daemon(command, scratch / f"{label}.log", cwd=scratch, env=environment)
            stack.callback(daemon.stop, signal.SIGKILL)
            return daemon

        for name in names.values():
            # Not every kernel has netem.
            delay = f"tc -n {name} qdisc add dev eth0 root netem delay 5ms"
            subprocess.run(delay, shell=True, capture_output=True, timeout=30)
        scheduler = start("one", "scheduler", "scheduler", "--host=192.0.2.1", "--port=0")
        scheduler.until_it_says("Scheduler at")
        address = re.search(r"Scheduler at: +(\S+)", scheduler.log.read_text())[1]
        options = [address, "--no-nanny", "--nthreads=1", f"--local-directory={scratch}"]
        workers = [start(host, host, "worker", *options) for host in HOSTS]
        for worker in workers:
            worker.until_it_says("Registered to")
        launcher = ["ip", "netns", "exec", names["one"], sys.executable, "-m", "lightbin"]
        launcher += ["testnet", "run", "--transport=tls", f"--scheduler={address}"]
        yield Cluster(folder, scratch, launcher, environment, workers)


def test_peers_on_three_hosts_predict_what_the_simulator_does(
    cluster, lightbin, monkeypatch, tmp_path
):
    (cluster.folder / "liar.sh").write_text("test -s $LIGHTBIN_PLOT/plot.json && . ./flip.sh")
    (cluster.folder / "flip.sh").write_text(r"sed -u '/values/s/\[1,/[0,/'")
    options = ["--peers=5", "--objects=60", "--budget=30", "--flips=1", "--seed=3", *PATIENT]
    options += ["--byzantine=pipe=sh liar.sh:1"]
    with cluster.run(*options, "--set=faults=[{do='delay', ms=5}]") as launcher:
        real = cluster.result_of(launcher)
    assert (real.status, real.complaint) == (0, "")
    assert not cluster.processes()
    assert not list(cluster.scratch.glob("**/lightbin-*"))

    peers = real.summary["peers"]
    homes = sorted(real.folder.glob("peers/0*"))
    ips = [json.loads((home / "network.json").read_text())["listen"][:9] for home in homes]
    assert ips == [peer["worker"].removeprefix("tls://")[:9] for peer in peers]
    assert set(ips) == {"192.0.2.1", "192.0.2.2", "192.0.2.3"}
    assert all("finished" in (home / "peer.log").read_text() for home in homes)
    assert all(peer["probes"] and peer["cpu_s"] and peer["memory_bytes"] for peer in peers)
    assert lightbin("verify", real.folder).status == 0

    monkeypatch.chdir(cluster.folder)
    simulated = lightbin("sim", *options, f"--out={tmp_path / 'lightbin-run'}")
    assert real.predictions == simulated.predictions


def test_a_scheduler_with_tls_needs_a_certificate_and_earlier_results_stay(lightbin, monkeypatch):
    def refuse(*_, **__):
        raise TypeError("TLS expects a `ssl_context`")

    monkeypatch.setattr(distributed, "Client", refuse)
    simulated = lightbin("sim", "--peers=4", *SHORT)
    result = lightbin("testnet", "run", "--scheduler=tls://scheduler.invalid:1")
    assert result.status == 2
    assert "needs a certificate" in result.complaint
    assert simulated.summary["ok"]


@contextmanager
def run_under_way(cluster, *options, faults=""):
    """A pause holds it up, so that it cannot end before the test has had its way."""
    faults += '{do="pause", peers=[1, 2]}, {do="resume", seconds=3600}'
    with cluster.run("--peers=4", "--objects=20", f"--set=faults=[{faults}]", *options) as launcher:
        assert any("pause" in line for line in launcher.stdout)
        yield launcher


def test_after_kill_9_of_the_launcher_no_process_is_left_on_a_worker(cluster):
    liar = f"--byzantine=exec={SPAWNER} sleep 999:1"
    # By joining late, the mute one keeps nobody waiting.
    with run_under_way(cluster, liar, faults='{do="join", peers=[4]}, ') as launcher:
        await_that(lambda: any(file.read_text() for file in cluster.scratch.glob("**/orphans")))
        processes = cluster.processes()
        # Three fork servers and three nodes; a reaper, its command and the orphan.
        assert len(processes) >= 9
        launcher.kill()
        await_end_of(processes)
    await_that(lambda: not list(cluster.scratch.glob("**/lightbin-*")))


def test_a_lost_worker_is_the_crash_of_its_peers_and_takes_them_with_it(cluster):
    with run_under_way(cluster) as launcher:
        processes = cluster.processes()
        assert len(processes) == 3 + 4
        cluster.workers.pop(1).stop(signal.SIGKILL)
        result = cluster.result_of(launcher)
    assert (result.status, result.complaint.count("\n")) == (1, 1)
    assert "p0002 crashed with the loss of the worker tls://192.0.2.2:" in result.complaint
    assert "loss of the worker" in (result.folder / "report.html").read_text()
    assert result.failed_checks == ["finished"]
    await_that(lambda: not any(map(is_running, processes)))
