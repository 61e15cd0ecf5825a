"""Direction, and the formats of networkx, Gephi and scipy."""

import gzip
import io
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from scipy.io import mmwrite
from scipy.sparse import coo_array

from lightbin.cli.tables import graph_xml
from lightbin.errors import InputError

EDGES = [("1", "2", 3), ("2", "3", -0.5)]
BOTH_WAYS = sorted(EDGES + [(b, a, weight) for a, b, weight in EDGES])
MATRIX = "%%MatrixMarket matrix coordinate "


def written(write, graph):
    write(graph, file := io.BytesIO())
    return file.getvalue()


def graph_of(kind, edges=EDGES, attribute="weight"):
    return kind([(a, b, {attribute: float(weight)}) for a, b, weight in edges])


def graphml(body, keys=""):
    return f'<graphml>{keys}<graph edgedefault="directed">{body}</graph></graphml>'


def gexf(edges):
    graph = f'<graph defaultedgetype="directed"><edges>{edges}</edges></graph>'
    return f'<gexf xmlns="http://www.gexf.net/1.3">{graph}</gexf>'


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gexf, nx.write_edgelist])
def test_what_networkx_writes_is_read(edges_in, write):
    content = written(write, graph_of(nx.DiGraph))
    assert edges_in(content) == edges_in(gzip.compress(content)) == EDGES
    assert edges_in(content, undirected=True) == BOTH_WAYS
    assert edges_in(content, unweighted=True) == [("1", "2", 1), ("2", "3", 1)]
    assert edges_in(written(write, graph_of(nx.MultiDiGraph, EDGES * 2))) == sorted(EDGES * 2)

    content = written(write, graph_of(nx.DiGraph, attribute="amount"))
    assert edges_in(content, weight_column="amount") == EDGES
    with pytest.raises(InputError, match="'amount' may be the weight"):
        edges_in(content)


@pytest.mark.parametrize("form", [coo_array, np.array])
def test_what_scipy_writes_is_read(edges_in, form):
    matrix = np.array([[0, 3, 0], [0, 0, -0.5], [0, 0, 0]])
    for edges, cells in (EDGES, matrix), (BOTH_WAYS, matrix + matrix.T):
        assert edges_in(written(lambda m, file: mmwrite(file, m), form(cells))) == edges
    assert edges_in(MATRIX + "pattern general\r\n% a\r\n2 2 1\r\n2 1") == [("2", "1", 1)]


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize(
    "content",
    [
        "Source,Target,Type,Id,Weight\n1,2,Undirected,0,3\n2,3,Undirected,1,-0.5\n",
        "from,to,weight,directed\n1,2,3,false\n2,3,-0.5,FALSE\n",
        "# Undirected graph: a.txt\n# Nodes: 3\n1\t2\t3\n2\t3\t-0.5\n",
        "% sym signed\n% 2 3 3\n1 2 3\n2 3 -0.5\n",
        MATRIX + "real symmetric\n3 3 2\n2 1 3\n3 2 -.5\n",
        written(nx.write_graphml, graph_of(nx.Graph)),
        written(nx.write_gexf, graph_of(nx.Graph)),
    ],
    ids=range(7),
)
def test_a_graph_that_says_it_is_undirected_goes_both_ways_once(edges_in, content, undirected):
    assert edges_in(content, undirected=undirected) == BOTH_WAYS


def test_each_edge_may_have_its_own_direction(edges_in):
    edges = [("a", "b", 1), ("b", "c", 1), ("c", "b", 1)]
    assert edges_in("Source,Target,Type\na,b,Directed\nb,c,Undirected\n") == edges
    text = gexf('<edge source="a" target="b"/><edge source="b" target="c" type="mutual"/>')
    assert edges_in(text) == edges


def test_a_declared_default_is_the_weight(edges_in):
    key = '<key id="w" for="edge" attr.name="Trust" attr.type="int"><default>-2</default></key>'
    assert edges_in(graphml('<edge source="a" target="b"/>', key)) == [("a", "b", -2)]


def test_peers_go_by_their_labels_if_the_viewer_does(edges_in):
    graph = nx.DiGraph([("n0", "n1")])
    nx.set_node_attributes(graph, {"n0": "ann", "n1": "bob"}, "name")
    content = written(nx.write_graphml, graph)
    assert edges_in(content, viewer="bob") == [("ann", "bob", 1)]
    assert edges_in(content, viewer="n1") == [("n0", "n1", 1)]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ('<!DOCTYPE graphml [<!ENTITY a "ha">]>' + graphml('<node id="&a;"/>'), "DOCTYPE"),
        ('<!DOCTYPE graphml SYSTEM "absent.dtd">' + graphml(""), "DOCTYPE"),
        (graphml(f'<node id="a" xmlns:x="{"x" * 300}"/>'), "a namespace is over"),
        (graphml('<edge source="a" target="b"/>' * 1001), "over 1,000 edges"),
        (graphml('<edge id="0" source="a" target="b"/>' * 2), "share an id"),
        (graphml('<node id="a"><graph/></node>'), "a second graph"),
        (graphml('<edge source="a"/>'), "line 1: an edge lacks"),
        (graphml('<edge source="a" target="b" directed="false"/>'), "directed=false edge"),
        (graphml("", '<key id="w" attr.name="w"><default>2</default></key>'), 'for="edge"'),
        (graphml("<edge"), "not well-formed"),
        (graphml(""), "no edges"),
        ("<html></html>", "neither GraphML nor GEXF"),
        (gexf('<edge source="a" target="b" weight="nan"/>'), "not a plain, finite number"),
        ("a b {'weight': 1}\nc\n", "line 2 is not an edge"),
        ("Ann Lee bob {'weight': 1}\n", "line 1 is not an edge"),
        ("a b {'rating': 1}\nb c {}\n", "from 'b' to 'c', the weight ''"),
        (MATRIX + "real general\n2 2 1\n1 2 0,5\n", "line 3 is not"),
        (MATRIX + "real general\n2 2 1\n1 2 1x", "line 3 is not"),
        (MATRIX + "integer general\n2 2 1\n1 2 2.5\n", "line 3 is not"),
        (MATRIX + "pattern general\n2 2 1\n1 2 -7\n", "line 3 is not"),
        (MATRIX + "pattern general\n2 2 99999999999\n1 2\n", "but declares"),
        (MATRIX + "pattern general\n99999999999 99999999999 1\n1 2\n", "have no edge"),
        (MATRIX + "pattern general\n2 3 1\n1 2\n", "square"),
        (MATRIX + "pattern general\n2 2 1\n0 1\n", "out of bounds"),
    ],
    ids=lambda value: "" if "\n" in value or "<" in value else value,
)
def test_a_graph_that_would_be_misread_or_blow_up_is_refused(edges_in, content, complaint):
    with pytest.raises(InputError, match=complaint):
        edges_in(content)


def test_endless_xml_is_refused(edges_in, monkeypatch):
    monkeypatch.setattr(graph_xml, "MAX_ELEMENTS", 10)
    with pytest.raises(InputError, match="over 10 elements"):
        edges_in(graphml("<a/>" * 9))
    with pytest.raises(InputError, match="a tag is over"):
        edges_in(graphml(f'<node id="{"a" * 6 * 2**20}"/>'))


def test_a_table_needs_no_networkx(saved):
    program = f"""
import pathlib, sys
from lightbin.cli.tables.edges import read_edges
read_edges(pathlib.Path({str(saved("a,b"))!r}))
sys.exit("networkx" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
