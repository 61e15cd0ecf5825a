"""Edge lists: a row for each rating of one peer by another."""

import math
from array import array
from collections import defaultdict
from dataclasses import dataclass
from itertools import chain, count, islice
from pathlib import Path

import numpy as np

from lightbin.cli.options.tables import EdgeLayout
from lightbin.cli.tables.rows import (
    Row,
    find_column,
    given_column,
    is_named,
    names_in,
    number_in,
    open_rows,
)
from lightbin.errors import InputError
from lightbin.trust import EdgeList

_SOURCES = (
    *("source", "from", "src", "sourceid", "fromnodeid"),
    *("truster", "trustor", "trusterid", "rater", "follower"),
)
_TARGETS = (
    *("target", "to", "dst", "targetid", "tonodeid"),
    *("trustee", "trusteeid", "ratee", "followee"),
)
_WEIGHTS = ("weight", "rating", "trust", "score", "value", "sign", "capacity", "w")
_WORDS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
_SAMPLE_ROWS = 20
_MOST_SPELLINGS_KEPT = 2**16


@dataclass(frozen=True)
class _Columns:
    """A weight is its column less that of `bad`, or 1 if there is no such column."""

    has_header: bool
    source: int
    target: int
    weight: int | None
    bad: int | None = None


class _Weights(dict[str, float]):
    """Each spelling, worked out once. Beside a decimal comma, 1.200 may be over a thousand."""

    def __init__(self) -> None:
        self._marks: set[str] = set()

    def __missing__(self, cell: str) -> float:
        weight = _weight_in(cell)
        if weight is None or not math.isfinite(weight):
            raise ValueError(f"{cell[:40]!r} is not a plain, finite number")
        self._marks.update(mark for mark in ".," if mark in cell)
        if len(self._marks) > 1:
            raise ValueError(f"{cell[:40]!r} has another decimal mark than those above")
        if len(self) < _MOST_SPELLINGS_KEPT:
            self[cell] = weight
        return weight


def read_edges(path: Path, layout: EdgeLayout | None = None) -> EdgeList[str]:
    layout = layout or EdgeLayout()
    with open_rows(path, layout.separator) as rows:
        start = list(islice(rows, _SAMPLE_ROWS))
        if not start:
            raise InputError("there are no edges")
        # An id may start like a comment, but its row is as wide as the rest.
        while start[0][1][0].startswith(("#", "%")) and len(start[0][1]) != len(start[-1][1]):
            del start[0]
        columns = _columns(start, layout)
        source, target, weight, bad = columns.source, columns.target, columns.weight, columns.bad
        numbers: dict[str, int] = defaultdict(count().__next__)
        weights, edges, width = _Weights(), array("d"), len(start[0][1])
        for line, cells in chain(start[columns.has_header :], rows):
            try:
                one, other = cells[source].strip(), cells[target].strip()
                value = 1 if weight is None else weights[cells[weight]]
                if bad is not None:
                    value -= weights[cells[bad]]
            except IndexError:
                raise InputError(f"line {line} has {len(cells)} cells, not {width}") from None
            except ValueError as error:
                raise InputError(
                    f"line {line}: the weight {error}; see --weight-column and --unweighted"
                ) from None
            if len(cells) > width and names_in(cells[width:]):
                raise InputError(f"line {line} has {len(cells)} cells, not {width}")
            if not (one and other):
                raise InputError(f"line {line} lacks a peer's id")
            edges.extend((numbers[one], numbers[other], value))
        if not edges:
            raise InputError("there are no edges below the header")
    table = np.frombuffer(edges).reshape(-1, 3)
    if layout.undirected:
        table = np.concatenate([table, table[:, [1, 0, 2]]])
    return EdgeList(list(numbers), table)


def _columns(start: list[Row], layout: EdgeLayout) -> _Columns:
    names = names_in(start[0][1])
    if len(names) < 2:
        raise InputError(f"line {start[0][0]} is not an edge such as `ann,bob,5`; see --separator")
    if layout.unweighted and layout.weight_column:
        raise InputError("--unweighted takes no --weight-column")
    wanted = {
        "--source-column": (layout.source_column, _SOURCES),
        "--target-column": (layout.target_column, _TARGETS),
        "--weight-column": (layout.weight_column, _WEIGHTS),
    }
    has_header = any(is_named(given) for given, _ in wanted.values()) or _is_header(
        names, start[1:]
    )
    source, target, weight = (
        given_column(names, given, option, is_header=has_header)
        if given
        else find_column(names if has_header else [], usual)
        for option, (given, usual) in wanted.items()
    )
    if source is None and target is None and names[0]:
        source, target = 0, 1
    if source is None or target is None or len({source, target, weight}) < 3:
        raise InputError("name two different columns with --source-column and --target-column")
    if layout.unweighted:
        return _Columns(has_header, source, target, None)
    good, bad = find_column(names, ["good"]), find_column(names, ["bad"])
    if weight is None and has_header and None not in (good, bad):
        return _Columns(has_header, source, target, good, bad)
    if weight is None and len(names) > 2:
        if has_header or 2 in (source, target):
            raise InputError(
                f"line {start[0][0]} does not show which column is the weight: "
                "name it with --weight-column, or give --unweighted"
            )
        weight = 2
    return _Columns(has_header, source, target, weight)


def _is_header(names: list[str], below: list[Row]) -> bool:
    """It has the usual names, or words where the rows below have numbers."""
    if sum(find_column(names, usual) is not None for usual in (_SOURCES, _TARGETS, _WEIGHTS)) > 1:
        return True
    if not below or any(_weight_in(name) is not None for name in names):
        return False
    numeric = [
        all(number_in("".join(cells[column : column + 1])) is not None for _, cells in below)
        for column in range(len(names))
    ]
    return all(numeric[:2]) or any(numeric[2:])


def _weight_in(cell: str) -> float | None:
    return _WORDS.get(cell.strip().casefold(), number_in(cell))
