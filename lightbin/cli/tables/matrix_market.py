"""Matrix Market files: the entry in row i and column j is the weight from peer i to peer j."""

import io
import re

import numpy as np

from lightbin.cli.layouts import EdgeLayout
from lightbin.errors import InputError
from lightbin.trust import EdgeList

MAX_PEERS_WITHOUT_EDGES = 1_000_000

_VALUES = {
    "pattern": [],
    "integer": [rb"-?\d++"],
    "real": [rb"-?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?"],
}
_THROUGH_THE_SIZES = re.compile(rb"(?:[ \t]*+(?:%.*+)?\n)*+.*+\n")


def read_matrix_market(content: bytes, layout: EdgeLayout) -> tuple[EdgeList[str], bool]:
    """The edges, and whether they already go both ways."""
    from scipy import io as scipy_io
    from scipy.sparse import coo_array

    if layout.weight_column:
        raise InputError("it is Matrix Market, which has no --weight-column")
    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\n"
    try:
        size, columns, entries, form, field, symmetry = scipy_io.mminfo(io.BytesIO(content))
        if size != columns or field not in _VALUES:
            raise InputError("a graph is a square matrix, whose field is real, integer or pattern")
        if form == "array" and symmetry != "general":
            entries = size * (size + (-1 if symmetry == "skew-symmetric" else 1)) // 2
        _check_entries(content, entries, [rb"\d++"] * 2 * (form != "array") + _VALUES[field])
        if size > 2 * entries + MAX_PEERS_WITHOUT_EDGES:
            raise InputError(f"over {MAX_PEERS_WITHOUT_EDGES:,} of its peers have no edge")
        matrix = coo_array(scipy_io.mmread(io.BytesIO(content), spmatrix=False))
    except (ValueError, OverflowError) as error:
        raise InputError(str(error)) from None
    weights = np.ones(matrix.nnz) if layout.unweighted else matrix.data
    edges = np.column_stack([matrix.row, matrix.col, weights]).astype(np.float64)
    return EdgeList(list(map(str, range(1, size + 1))), edges), symmetry != "general"


def _check_entries(content: bytes, entries: int, cells: list[bytes]) -> None:
    """scipy reads `0,5` as 0, can crash on other such text, and trusts the declared size."""
    head = _THROUGH_THE_SIZES.match(content)
    start = head.end() if head else 0
    entry = rb"[ \t]++".join(cells)
    if wrong := re.compile(rb"^(?![ \t]*+(?:%b[ \t]*+)?$)" % entry, re.M).search(content, start):
        line = content.count(b"\n", 0, wrong.start()) + 1
        raise InputError(f"line {line} is not the kind of entry that line 1 declares")
    found = sum(1 for _ in re.compile(rb"\S.*").finditer(content, start))
    if found != entries:
        raise InputError(f"it has {found:,} entries, but declares {entries:,}")
