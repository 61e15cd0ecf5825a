import hashlib
import json
import signal
import subprocess
import sys

import pytest
from results import SHORT, rows_of
from scipy import stats

GRID = ["--peers=6", "--objects=80", "--vary=budget=20,40", "--vary=data.clusters=1,2", "--seeds=3"]


def figures(folder):
    return [row | {"seconds": None} for row in rows_of(folder / "results.csv")]


def test_a_sweep_writes_a_row_a_run_intervals_plots_and_a_manifest(lightbin, tmp_path):
    assert lightbin("sweep", *GRID).status == 0
    folder = tmp_path / "lightbin-sweep"
    rows = rows_of(folder / "results.csv")
    assert [(row["budget"], row["data.clusters"], row["seed"]) for row in rows] == [
        (budget, clusters, seed) for budget in ("20", "40") for clusters in "12" for seed in "012"
    ]
    alone = lightbin("sim", "--peers=6", "--objects=80", "--budget=40", "--seed=2")
    assert float(rows[-1]["mean_error"]) == alone.summary["mean_error"]

    errors, mean = [float(row["mean_error"]) for row in rows[:3]], rows_of(folder / "means.csv")[0]
    interval = stats.ttest_1samp(errors, 0).confidence_interval()
    assert (float(mean["low"]), float(mean["high"])) == pytest.approx(tuple(interval))
    assert "data.clusters=2" in (folder / "plot.svg").read_text()
    assert (folder / "plot.pdf").read_bytes().startswith(b"%PDF")
    manifest = json.loads((folder / "manifest.json").read_text())
    assert {"lightbin", "python", "numpy"} <= manifest["versions"].keys()
    assert len(manifest["outputs_sha256"]) == 4
    for name, claimed in manifest["outputs_sha256"].items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == claimed


def test_an_interrupted_sweep_resumes_and_a_changed_input_is_run_again(lightbin, tmp_path):
    hang_after_the_first_run = "[ -e started ] && [ ! -e resumed ] && sleep 999; touch started; cat"
    (tmp_path / "liar.sh").write_text(hang_after_the_first_run)
    options = ["--peers=4", "--objects=20", "--seeds=3", "--jobs=1"]
    options += ["--byzantine=pipe=sh liar.sh:1", "--set=deadlines.program-ms=999000"]
    with subprocess.Popen(
        [sys.executable, "-m", "lightbin", "sweep", *options],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        assert any(line.startswith("1 of 3") for line in first.stdout)
        first.send_signal(signal.SIGINT)
        assert "results.csv (only 1 of 3 runs)" in first.stdout.read()
    assert first.returncode == 130
    assert len(figures(tmp_path / "lightbin-sweep")) == 1
    (tmp_path / "resumed").touch()
    resumed = lightbin("sweep", *options)
    assert (resumed.status, resumed.output.count(": ok")) == (0, 2)
    assert len(figures(tmp_path / "lightbin-sweep")) == 3

    (tmp_path / "liar.sh").write_text("exit 1")
    changed = lightbin("sweep", *options)
    assert changed.status == 1
    assert "3 of 3 runs failed" in changed.complaint
    assert "A check failed" in (tmp_path / changed.complaint.split()[-1]).read_text()


def test_a_sweep_that_a_bad_case_stops_writes_the_runs_that_it_finished(lightbin, tmp_path):
    (tmp_path / "liar.sh").write_text("echo >> liar.sh; exec cat")
    options = ["--peers=4", "--objects=20", "--seeds=2", "--jobs=1"]
    result = lightbin("sweep", *options, "--byzantine=pipe=sh liar.sh:1")
    assert result.status == 2
    assert result.complaint.startswith("lightbin: seed=1: ")
    folder = tmp_path / "lightbin-sweep"
    assert [row["seed"] for row in rows_of(folder / "results.csv")] == ["0"]
    assert json.loads((folder / "manifest.json").read_text())["missing_runs"] == [{"seed": 1}]


def test_a_dask_cluster_gives_the_same_results_and_runs_testnets_too(lightbin, tmp_path):
    distributed = pytest.importorskip("distributed", reason="Dask is not installed")
    shape = {"n_workers": 1, "threads_per_worker": 1, "scheduler_port": 0, "host": "127.0.0.1"}
    grid = [*GRID[:3], "--seeds=2"]
    with distributed.LocalCluster(**shape, dashboard_address="127.0.0.1:0") as cluster:
        remote = ["sweep", f"--scheduler={cluster.scheduler_address}"]
        assert lightbin(*remote, *grid, "--out=remote").status == 0
        network = ["--set=faults=[{do='delay', ms=1}]", "--transport=tls", "--seeds=1"]
        real = lightbin(*remote, "--peers=4", *SHORT, *network, "--out=real")
    assert (real.status, real.output.splitlines()[0]) == (0, "1 run by testnet; 0 already done")
    assert int(rows_of(tmp_path / "real" / "results.csv")[0]["bytes_sent"]) > 0
    assert lightbin("sweep", *grid, "--out=local").status == 0
    assert figures(tmp_path / "remote") == figures(tmp_path / "local")


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--vary budgets=1,2", "did you mean 'budget'?"),
        ("--vary peers=4,50000", "too many"),
        ("--vary peers=4,4", "values that differ"),
        ("--vary peers=4 --vary peers=5", "twice"),
        ("--vary seed=1,2", "--seeds"),
        ("--byzantine twin:1 --driver sim", "needs real links"),
    ],
)
def test_a_bad_case_stops_the_sweep_before_it_starts(lightbin, tmp_path, options, complaint):
    result = lightbin("sweep", *options.split())
    assert (result.status, result.output) == (2, "")
    assert complaint in result.complaint
    assert not (tmp_path / "lightbin-sweep").exists()


def test_a_key_of_the_network_is_not_varied_on_the_simulator(lightbin):
    result = lightbin("sweep", "--driver=sim", "--vary=topology.rings=1,3")
    assert result.status == 2
    assert "varying topology.rings would change nothing" in result.complaint


def test_a_comma_within_brackets_parts_no_values(lightbin, tmp_path):
    vary = "--vary=mechanism=pagerank,hybrid(pagerank, max-flow)"
    assert lightbin("sweep", *GRID[:2], vary, "--seeds=1", "--jobs=1").status == 0
    rows = rows_of(tmp_path / "lightbin-sweep/results.csv")
    assert [row["mechanism"] for row in rows] == ["pagerank", "hybrid(pagerank, max-flow)"]
