"""A trust graph, from a table of edges or any of the graph formats."""

from pathlib import Path

import numpy as np

from lightbin.cli.layouts import EdgeLayout
from lightbin.cli.tables.edge_table import read_edge_table
from lightbin.cli.tables.files import content_of
from lightbin.cli.tables.graph_formats import read_graph_format
from lightbin.errors import InputError
from lightbin.trust import EdgeList


def read_edges(path: Path, layout: EdgeLayout | None = None, viewer: str = "") -> EdgeList[str]:
    """`viewer` is known to be a peer, which settles some doubts."""
    layout = layout or EdgeLayout()
    if layout.unweighted and layout.weight_column:
        raise InputError("--unweighted takes no --weight-column")
    with content_of(path) as content:
        listed, is_directed = read_graph_format(content, layout, viewer) or read_edge_table(
            content, layout, viewer
        )
        if not len(listed.edges):
            raise InputError("there are no edges")
    if is_directed:
        return listed
    return EdgeList(listed.peers, np.concatenate([listed.edges, listed.edges[:, [1, 0, 2]]]))
