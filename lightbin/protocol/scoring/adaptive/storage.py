"""The public state as bytes. Equal states give equal bytes, on any machine."""

from dataclasses import fields
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from lightbin.protocol.scoring.adaptive.fixed import STEP
from lightbin.protocol.scoring.adaptive.model import Model
from lightbin.protocol.scoring.adaptive.state import State
from lightbin.protocol.scoring.adaptive.tables import (
    DTYPES,
    Beliefs,
    Members,
    Objects,
    Reports,
    Table,
)
from lightbin.protocol.wire import Record, decode


class _Column(Record, frozen=True):
    """Little-endian whole numbers. Fixed-point ones count steps."""

    shape: tuple[int, ...]
    width: int
    data: bytes


class _Saved(Record, frozen=True):
    graded: bool
    tables: list[list[_Column]]
    others: dict[str, Any]


_DECODER = msgspec.msgpack.Decoder(_Saved)
_OTHERS = {
    f.name: f.type for f in fields(State) if f.type not in (Model, Members, Objects, Reports)
}


def save(state: State) -> bytes:
    model = state.model
    tables = model.usual, model.tastes, model.traits, state.members, state.objects, state.reports
    others = {name: getattr(state, name) for name in _OTHERS}
    others["hands"] = sorted((member, sorted(hand.items())) for member, hand in state.hands.items())
    others["trust"] = sorted(state.trust.items())
    saved = _Saved(model.graded, [list(map(_pack, table.columns)) for table in tables], others)
    return msgspec.msgpack.encode(saved, order="deterministic")


def load(data: bytes) -> State:
    """For bytes that `save` made, as a certified checkpoint's are."""
    saved = decode(_DECODER, data, "scoring state")
    *beliefs, members, objects, reports = saved.tables
    hands = {member: dict(hand) for member, hand in saved.others["hands"]}
    others = saved.others | {"hands": hands, "trust": dict(saved.others["trust"])}
    return State(
        model=Model(saved.graded, *(_unpack(Beliefs, columns) for columns in beliefs)),
        members=_unpack(Members, members),
        objects=_unpack(Objects, objects),
        reports=_unpack(Reports, reports),
        **{name: msgspec.convert(others[name], kind) for name, kind in _OTHERS.items()},
    )


def _pack(column: NDArray[Any]) -> _Column:
    whole = (column / STEP if column.dtype == np.float64 else column).astype(np.int64)
    largest = int(np.abs(whole).max(initial=0))
    width = next(width for width in (1, 2, 4, 8) if largest < 2 ** (8 * width - 1))
    return _Column(column.shape, width, whole.astype(f"<i{width}").tobytes())


def _unpack[T: Table](kind: type[T], columns: list[_Column]) -> T:
    arrays = []
    for field, column in zip(fields(kind), columns, strict=True):
        dtype = DTYPES[field.type]
        whole = np.frombuffer(column.data, f"<i{column.width}").reshape(column.shape)
        arrays.append(whole * STEP if dtype is np.float64 else whole.astype(dtype))
    return kind(*arrays)
