"""What commands do where an extra is not installed."""

import sys

import networkx as nx
import pytest
from results import rows_of

from lightbin.protocol.reputation import flow


@pytest.mark.parametrize(
    ("command", "table"),
    [
        ("sweep --peers 4 --objects 20 --seeds 2", "means.csv"),
        ("experiment scoring --only shares --seeds 1", "shares.csv"),
        (
            "experiment file-sharing --agents 6 --steps 2 --trials 2 --alphas 0 --malicious 0.2",
            "runs.csv",
        ),
    ],
)
def test_without_matplotlib_tables_are_written_and_the_extra_is_named(
    lightbin, tmp_path, monkeypatch, command, table
):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setattr("lightbin.testnet.experiments.scoring.LIAR_COUNTS", (2,))
    monkeypatch.setattr("lightbin.testnet.experiments.scoring._LIARS", ["hijack"])
    result = lightbin(*command.split(), "--jobs", 1, "--out", "out")
    assert result.status == 0
    assert "`plots` extra" in result.complaint
    assert rows_of(tmp_path / "out" / table)
    assert (tmp_path / "out/manifest.json").exists() == command.startswith("sweep")
    assert not list(tmp_path.glob("out/*.svg"))


def test_without_numba_a_large_graph_gets_its_maximum_flows(lightbin, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.delattr(flow, "_compiled")
    graph = nx.gnm_random_graph(flow._MOST_INTERPRETED_PEERS + 2, 600, seed=1, directed=True)
    nx.set_edge_attributes(graph, {(a, b): 1 + a * b % 5 for a, b in graph.edges}, "weight")
    nx.write_weighted_edgelist(graph, tmp_path / "edges.txt")
    result = lightbin("reputation", "edges.txt", "--from", 0, "--mechanism", "max-flow")
    scores = dict(line.split(",") for line in result.output.split()[1:])
    for peer in range(1, len(graph), 10):
        assert float(scores[str(peer)]) == nx.maximum_flow_value(graph, 0, peer, "weight")
