"""A table with a row for each rating of one peer by another."""

import re
from array import array
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lightbin.cli.layouts import EdgeLayout
from lightbin.cli.tables.cells import (
    count_filled,
    find_column,
    given_column,
    headings,
    is_named,
    is_usual,
    names_in,
    number_in,
    usual_column,
)
from lightbin.cli.tables.names import EmptyNameError, Numbering
from lightbin.cli.tables.parsing import Row
from lightbin.cli.tables.rows import Expected, Rows, read_rows
from lightbin.cli.tables.weights import WEIGHT_HEADINGS, Weights, is_weight
from lightbin.errors import InputError
from lightbin.protocol.names import canonical
from lightbin.protocol.reputation.arrays import Floats
from lightbin.trust import EdgeList

_SOURCES = headings("source", "from", "src", "fromnode", "truster", "trustor", "rater", "follower")
_TARGETS = headings("target", "to", "dst", "tonode", "trustee", "ratee", "followee")
_NEVER_WEIGHTS = ("id", "label", "timeset")
_IS_ONE_WAY = {"directed": True, "": True, "undirected": False, "mutual": False}
_IS_DIRECTED = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
# As SNAP and KONECT say it.
_UNDIRECTED = re.compile(r"(?i:undirected)\b|sym\b")
_WORDS = re.compile(r"[^\d@/]+\d?")
_DIGITS = re.compile(r"\d+")


@dataclass(frozen=True)
class _EdgeColumns:
    """A weight is its column less that of `bad`, or 1 if there is no such column."""

    has_header: bool
    source: int
    target: int
    weight: int | None
    bad: int | None
    direction: int | None


def read_edge_table(content: bytes, layout: EdgeLayout, viewer: str) -> tuple[EdgeList[str], bool]:
    """The edges, and whether each goes just one way."""
    rows = read_rows(content, layout, Expected(_names_its_columns, is_weight))
    if not rows.start:
        raise InputError("there are no edges")
    columns = _columns(rows.start, layout)
    is_directed = not (layout.undirected or any(map(_UNDIRECTED.match, rows.comments)))
    peers, edges = _edges(rows, columns, layout, is_directed)
    if arrow := next(filter(peers.has, ("->", "--")), None):
        raise InputError(f"`{arrow}` is no peer: write an edge as `ann,bob`")
    if layout.header is None and _is_first_row_in_doubt(rows, columns, peers, edges, viewer):
        raise InputError(
            f"line {rows.start[0][0]} may be a header or an edge: give --header or --no-header"
        )
    return EdgeList(peers.names, edges), is_directed


def _edges(
    rows: Rows, columns: _EdgeColumns, layout: EdgeLayout, is_directed: bool
) -> tuple[Numbering, Floats]:
    source, target, weight, bad = columns.source, columns.target, columns.weight, columns.bad
    direction = columns.direction if is_directed else None
    first = rows.start[0][1]
    # A cell that only later rows fill may be a weight.
    width = count_filled(first) if weight is None and not layout.unweighted else len(first)
    peers, weights, edges = Numbering(), Weights(), array("d")
    for line, cells in rows.after(columns.has_header):
        try:
            one, other = peers[cells[source]], peers[cells[target]]
            value = 1 if weight is None else weights[cells[weight]]
            if bad is not None:
                value -= weights[cells[bad]]
            if direction is not None and not _is_one_way(cells[direction], first[direction]):
                edges.fromlist([other, one, value])
        except IndexError:
            raise InputError(f"line {line} has {len(cells)} cells, not {width}") from None
        except EmptyNameError:
            raise InputError(f"line {line} lacks a peer's id") from None
        except KeyError as error:
            raise InputError(f"line {line}: {error} is neither directed nor undirected") from None
        except ValueError as error:
            raise InputError(
                f"line {line}: the weight {error}; see --weight-column and --unweighted"
            ) from None
        if len(cells) > width and names_in(cells[width:]):
            raise InputError(f"line {line} has {len(cells)} cells, not {width}")
        edges.fromlist([one, other, value])
    if not edges:
        raise InputError("there are no edges below the header")
    return peers, np.frombuffer(edges).reshape(-1, 3)


def _is_one_way(cell: str, heading: str) -> bool:
    words = _IS_DIRECTED if heading.strip().casefold() == "directed" else _IS_ONE_WAY
    return words[cell.strip().casefold()[:40]]


def _columns(start: list[Row], layout: EdgeLayout) -> _EdgeColumns:
    line, names = start[0][0], [cell.strip() for cell in start[0][1]]
    if count_filled(names) < 2:
        raise InputError(f"line {line} is not an edge such as `ann,bob,5`; see --separator")
    wanted = {
        "--source-column": (layout.source_column, _SOURCES),
        "--target-column": (layout.target_column, _TARGETS),
        "--weight-column": (layout.weight_column, WEIGHT_HEADINGS),
    }
    has_header = layout.header
    if has_header is None:
        has_header = any(is_named(given) for given, _ in wanted.values()) or _is_header(start)
    header = names if has_header else []
    source, target, weight = (
        given_column(names, given, option, is_header=has_header)
        if given
        else usual_column(header, usual, option)
        for option, (given, usual) in wanted.items()
    )
    if source is None and target is None and names[0]:
        source, target = 0, 1
    if source is None or target is None or len({source, target, weight}) < 3:
        raise InputError("name two different columns with --source-column and --target-column")

    others = [column for column in range(len(names)) if column not in (source, target, weight)]
    direction = _direction_column(others, header, start)
    good, bad = find_column(header, ["good"]), find_column(header, ["bad"])
    if layout.unweighted or weight is not None:
        weight = None if layout.unweighted else weight
        return _EdgeColumns(has_header, source, target, weight, None, direction)
    if None not in (good, bad):
        return _EdgeColumns(has_header, source, target, good, bad, direction)
    filled = max(count_filled(cells) for _, cells in start)
    candidates = [
        column
        for column in others
        if column < filled and column != direction
        if not (has_header and is_usual(names[column], _NEVER_WEIGHTS))
    ]
    if candidates and (has_header or 2 not in candidates):
        raise InputError(
            f"line {line} does not show which column is the weight: "
            "name it with --weight-column, or give --unweighted"
        )
    return _EdgeColumns(has_header, source, target, 2 if candidates else None, None, direction)


def _direction_column(others: list[int], header: list[str], start: list[Row]) -> int | None:
    """Gephi's `Type`, or one called `directed`."""
    for column in others:
        if any(_cell(cells, column).casefold() in ("directed", "undirected") for _, cells in start):
            return column
    column_of_types = find_column(header, ["type"])
    if column_of_types in others and not any(_cell(c, column_of_types) for _, c in start[1:]):
        return column_of_types
    return None


def _cell(cells: list[str], column: int) -> str:
    return cells[column].strip() if column < len(cells) else ""


def _names_its_columns(cells: list[str]) -> bool:
    usual = [_SOURCES, _TARGETS, WEIGHT_HEADINGS][: max(2, count_filled(cells))]
    return all(find_column(cells, names) is not None for names in usual)


def _has_usual_names(names: list[str]) -> bool:
    kinds = _SOURCES, _TARGETS, WEIGHT_HEADINGS
    return sum(find_column(names, usual) is not None for usual in kinds) > 1


def _is_header(start: list[Row]) -> bool:
    """It has the usual names, or words where the rows below have numbers."""
    names, below = names_in(start[0][1]), [cells for _, cells in start[1:]]
    if _has_usual_names(names):
        return True
    if not below or any(map(is_weight, names)):
        return False
    has_numbered_peers = all(number_in(_cell(row, c)) is not None for row in below for c in (0, 1))
    return has_numbered_peers or any(
        names[column] and all(is_weight(_cell(row, column)) for row in below)
        for column in range(2, len(names))
    )


def _is_first_row_in_doubt(
    rows: Rows, columns: _EdgeColumns, peers: Numbering, edges: Floats, viewer: str
) -> bool:
    """A peer's id is likely to come again further down, and a heading is not."""
    names = [cell.strip() for cell in rows.start[0][1]]
    ends = [names[columns.source], names[columns.target]]
    if columns.has_header:
        if not _has_usual_names(names):
            return any(map(peers.has, ends))
        # Files that were joined repeat their header.
        return all(map(peers.has, ends)) and bool(_are_among(ends, peers, edges).all(1).any())
    if columns.weight is not None or len(rows.start) == 1 or any(map(is_weight, names)):
        return False
    if not all(map(_WORDS.fullmatch, ends)) or canonical(viewer) in map(canonical, ends):
        return False
    shapes = {_DIGITS.sub("0", name) for name in ends}
    has_kin = any(_DIGITS.sub("0", name) in shapes for name in peers.names[2:100])
    return not has_kin and not _are_among(ends, peers, edges[1:]).any()


def _are_among(names: list[str], peers: Numbering, edges: Floats) -> NDArray[np.bool_]:
    """For each end of each edge, whether it is one of these."""
    return np.isin(edges[:, :2], [peers[name] for name in names])
