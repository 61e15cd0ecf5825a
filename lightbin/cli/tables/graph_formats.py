"""GraphML, GEXF and networkx's edge lists by networkx, and Matrix Market by scipy.

Both libraries pass over much that is wrong in a file, so each file is checked as well.
"""

import io
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np

from lightbin.cli.layouts import EdgeLayout
from lightbin.cli.tables.cells import given_column, usual_column
from lightbin.cli.tables.files import check_length, lines_of
from lightbin.cli.tables.graph_xml import inspect_xml
from lightbin.cli.tables.matrix_market import read_matrix_market
from lightbin.cli.tables.names import EmptyNameError, Numbering
from lightbin.cli.tables.parsing import is_marked
from lightbin.cli.tables.rows import format_of
from lightbin.cli.tables.weights import WEIGHT_HEADINGS, Weights, is_weight
from lightbin.errors import InputError
from lightbin.protocol.names import canonical
from lightbin.trust import EdgeList

# networkx holds all of a graph as Python objects.
MAX_NETWORKX_BYTES = 2**26

_LONGEST_EDGE_CHARS = 2**16
_EDGE_WITH_ATTRIBUTES = re.compile(r"[^{]+?([ \t,;|])\{(?:['\"].*)?\}")
_NAMESPACE = re.compile(rb"""xmlns=("[^"]*"|'[^']*')""")
_KNOWN_NAMESPACES = {
    "graphml": b'xmlns="http://graphml.graphdrawing.org/xmlns"',
    "gexf": b'xmlns="http://www.gexf.net/1.2draft"',
}
_NEVER_WEIGHTS = ("id", "key", "label", "Edge Id", "Edge Label")
_NAME_ATTRIBUTES = ("name", "label")


def read_graph_format(
    content: bytes, layout: EdgeLayout, viewer: str
) -> tuple[EdgeList[str], bool] | None:
    """The edges, and whether each goes just one way; or `None` for a table."""
    kind = format_of(content)
    names_columns = bool(layout.source_column or layout.target_column)
    if kind and names_columns:
        raise InputError(f"it is {kind}, which has no --source-column or --target-column")
    if kind == "Matrix Market":
        listed, is_symmetric = read_matrix_market(content, layout)
        return listed, is_symmetric or not layout.undirected
    if kind == "XML or HTML":
        graph = _read_xml(content)
    elif not (kind or names_columns) and (delimiter := _edge_list_delimiter(content)):
        graph = _read_edge_list(content, delimiter)
    else:
        return None
    return _listed(graph, layout, viewer), graph.is_directed() and not layout.undirected


def _read_xml(content: bytes) -> Any:
    import networkx as nx

    check_length(len(content), MAX_NETWORKX_BYTES)
    kind, edge_count = inspect_xml(content)
    # networkx knows few of the namespaces in use, which differ in nothing that is read here.
    file = io.BytesIO(_NAMESPACE.sub(_KNOWN_NAMESPACES[kind], content, count=1))
    try:
        with warnings.catch_warnings(action="ignore"):
            if kind == "gexf":
                graph = nx.read_gexf(file)
            else:
                graph = nx.read_graphml(file, edge_key_type=str, force_multigraph=True)
    except Exception as error:
        # A bad value raises whatever its conversion does.
        raise InputError(f"networkx cannot read it: {str(error)[:200]}") from None
    if graph.number_of_edges() != edge_count:
        raise InputError("some edges share an id, or stand in the wrong place")
    return graph


def _edge_lines(content: bytes) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(map(str.strip, lines_of(content)), 1):
        if line and not is_marked(line):
            yield number, line


def _edge_list_delimiter(content: bytes) -> str | None:
    """What parts the cells, if the first edge is such as `ann bob {'weight': 3}`."""
    _, line = next(_edge_lines(content), (0, ""))
    if not (found := _EDGE_WITH_ATTRIBUTES.fullmatch(line)):
        return None
    is_a_row = found[1] != " " and line[: found.start(1)].count(found[1]) != 1
    return None if is_a_row else found[1]


def _read_edge_list(content: bytes, delimiter: str) -> Any:
    import networkx as nx

    check_length(len(content), MAX_NETWORKX_BYTES)
    number = 0

    def not_an_edge(line: int) -> InputError:
        return InputError(f"line {line} is not an edge such as `ann bob {{'weight': 3}}`")

    def lines() -> Iterator[str]:
        nonlocal number
        for number, line in _edge_lines(content):
            if delimiter not in line or len(line) > _LONGEST_EDGE_CHARS:
                raise not_an_edge(number)
            yield line

    parting = None if delimiter == " " else delimiter
    try:
        return nx.parse_edgelist(lines(), None, parting, create_using=nx.MultiDiGraph)
    except TypeError:
        raise not_an_edge(number) from None


def _listed(graph: Any, layout: EdgeLayout, viewer: str) -> EdgeList[str]:
    peers = Numbering()
    try:
        numbers = {node: peers[name] for node, name in _names(graph, viewer).items()}
    except EmptyNameError:
        raise InputError("a peer lacks its id") from None
    edges = list(graph.edges(data=True))
    defaults = graph.graph.get("edge_default", {})
    attribute = None
    if not layout.unweighted:
        attribute = _weight_attribute([defaults, *(data for _, _, data in edges)], layout)
    # GEXF and networkx give 1 to an edge that has no `weight`.
    default = defaults.get(attribute, 1 if attribute in (None, "weight") else "")
    weights, table = Weights(), np.empty((len(edges), 3))
    for row, (source, target, data) in enumerate(edges):
        try:
            weight = weights[str(data.get(attribute, default))]
        except ValueError as error:
            raise InputError(f"from {source!r} to {target!r}, the weight {error}") from None
        table[row] = numbers[source], numbers[target], weight
    return EdgeList(peers.names, table)


def _names(graph: Any, viewer: str) -> dict[str, str]:
    """The nodes' ids; or their labels if the viewer is among those, as in igraph's files."""
    viewer = canonical(viewer)
    if viewer not in map(canonical, graph):
        for attribute in _NAME_ATTRIBUTES:
            labels = {node: str(label or node) for node, label in graph.nodes(data=attribute)}
            distinct = {canonical(label.strip()) for label in labels.values()}
            if viewer in distinct and len(distinct) == len(labels):
                return labels
    return {node: node for node in graph}


def _weight_attribute(edges: list[dict[Any, Any]], layout: EdgeLayout) -> str | None:
    examples = {str(name): value for data in edges for name, value in data.items()}
    names, option = list(examples), "--weight-column"
    if layout.weight_column:
        return names[given_column(names, layout.weight_column, option, is_header=True)]
    if (column := usual_column(names, WEIGHT_HEADINGS, option)) is not None:
        return names[column]
    for name, value in examples.items():
        if name not in _NEVER_WEIGHTS and is_weight(str(value)):
            raise InputError(
                f"{name[:40]!r} may be the weight: name it with {option}, or give --unweighted"
            )
    return None
