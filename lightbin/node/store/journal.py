"""A peer's private record, `journal.db`: its secrets, its opinions and its predictions.

With the first two, a restarted peer replays its script to where it stopped, and probes nothing
twice. The rest can be computed again from the board.
"""

import logging
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from lightbin.node.store.database import Database, Format
from lightbin.node.store.tables import CheckedTable, Damage, Row, Transaction
from lightbin.protocol.names import canonical
from lightbin.protocol.scale import NO_OPINION

log = logging.getLogger("lightbin")

_ORIGIN = CheckedTable("origin", "group_id BLOB, has_inherited INTEGER")
_EPOCHS = CheckedTable(
    "epochs",
    "epoch INTEGER PRIMARY KEY, secret BLOB, budget INTEGER, spent INTEGER, finished INTEGER",
)
_OPINIONS = CheckedTable(
    "opinions",
    "object TEXT PRIMARY KEY, grade INTEGER, epoch INTEGER, foreseen, answered INTEGER",
    options="WITHOUT ROWID",
)
_LEANINGS = CheckedTable("leanings", "serial INTEGER PRIMARY KEY, leaning TEXT")
_PASTS = CheckedTable("pasts", "epoch INTEGER PRIMARY KEY, raw BLOB")
_RESULTS = CheckedTable("results", "epoch INTEGER PRIMARY KEY, scores BLOB")
_REASONS = CheckedTable("reasons", "epoch INTEGER PRIMARY KEY, reasons BLOB")
_STALE = CheckedTable("stale", "epoch INTEGER PRIMARY KEY")
_PRIMARY = (_ORIGIN, _EPOCHS, _OPINIONS, _LEANINGS)
_DERIVED = (_PASTS, _RESULTS, _REASONS, _STALE)

_NAMES_A_QUERY = 500

Leaning = Literal["pinned", "muted"]


class OpinionRecord(NamedTuple):
    grade: int
    epoch: int | None
    """Whose budget paid for it."""
    foreseen: float | None
    answered: bool
    """False while the probe is under way, and for good if it was cut short."""


_NONE_YET = OpinionRecord(NO_OPINION, None, None, False)


class Journal:
    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, _FORMAT)

    def close(self) -> None:
        self._database.close()

    def contents(self) -> bytes:
        """For a backup, which must not keep damage."""
        self._database.check_pages()
        with self._database.transaction() as sql:
            for table in _PRIMARY:
                sql.select_all(table)
            return self._database.contents()

    def bind(self, group_id: bytes) -> None:
        """In a successor group, opinions stand, and results move to epochs below zero."""
        self._check()
        with self._database.transaction() as sql:
            bound = [row[0] for row in sql.select_all(_ORIGIN)]
            if bound == [group_id]:
                return
            sql.clear(_ORIGIN)
            sql.insert(_ORIGIN, [(group_id, len(bound))])
            if not bound:
                return
            epochs = [0, *self.result_epochs()]
            for table in (_RESULTS, _REASONS):
                rows = sql.select_all(table)
                sql.clear(table)
                sql.insert(table, [(e - 1 - max(epochs) + min(epochs), raw) for e, raw in rows])
            self.forget_from(0)
            sql.clear(_STALE)

    def forget_from(self, epoch: int) -> None:
        """The board will not have these epochs, or not as they were. Opinions stand."""
        with self._database.transaction() as sql:
            for table in (_EPOCHS, *_DERIVED):
                sql.delete(table, "epoch >= ?", epoch)
            paid = sql.select(_OPINIONS, "epoch >= ?", epoch)
            _put_opinions(
                sql, {row[0]: OpinionRecord(*row[1:])._replace(epoch=None) for row in paid}
            )

    def begin(self, epoch: int, secret: bytes, budget: int | None) -> tuple[bytes, int, int]:
        """The epoch's secret, its budget and how much of that is spent. The first given stand."""
        with self._database.transaction() as sql:
            old = _row_of(sql, _EPOCHS, epoch)
            _, secret, given, spent, finished = old or (epoch, secret, None, 0, 0)
            row = (epoch, secret, budget if given is None else given, spent, finished)
            if row != old:
                _put(sql, _EPOCHS, row)
        return secret, row[2] or 0, spent

    def finish(self, epoch: int) -> None:
        with self._database.transaction() as sql:
            if row := _row_of(sql, _EPOCHS, epoch):
                _put(sql, _EPOCHS, (*row[:-1], 1))

    def last_finished(self) -> int:
        with self._database.transaction() as sql:
            rows = sql.select(_EPOCHS, "finished ORDER BY epoch DESC LIMIT 1")
        return int(rows[0][0]) if rows else -1

    def opinions(self, objects: Iterable[str]) -> dict[str, OpinionRecord]:
        keys = {name: canonical(name) for name in objects}
        wanted, found = list(keys.values()), dict[str, OpinionRecord]()
        with self._database.transaction() as sql:
            for start in range(0, len(wanted), _NAMES_A_QUERY):
                batch = wanted[start : start + _NAMES_A_QUERY]
                rows = sql.select(_OPINIONS, f"object IN ({','.join('?' * len(batch))})", *batch)
                found |= {row[0]: OpinionRecord(*row[1:]) for row in rows}
        return {name: found[key] for name, key in keys.items() if key in found}

    def spend(self, epoch: int, foreseen: Mapping[str, float]) -> None:
        """Note probes before they are made. One that is cut short has found no opinion."""
        with self._database.transaction() as sql:
            held = self.opinions(foreseen)
            grades = {name: held.get(name, _NONE_YET).grade for name in foreseen}
            _put_opinions(
                sql,
                {
                    o: OpinionRecord(g, epoch, foreseen[o], g != NO_OPINION)
                    for o, g in grades.items()
                },
            )
            if row := _row_of(sql, _EPOCHS, epoch):
                _put(sql, _EPOCHS, (*row[:3], row[3] + len(foreseen), row[4]))

    def answer(self, name: str, grade: int) -> None:
        with self._database.transaction(synced=False) as sql:
            if (old := self.opinions([name]).get(name)) and not old.answered:
                _put_opinions(sql, {name: old._replace(grade=grade, answered=True)})

    def hold(self, grades: Mapping[str, int], epochs: Iterable[int]) -> None:
        """Take opinions that cost no probe. They outdate the results of those epochs."""
        with self._database.transaction() as sql:
            held = self.opinions(grades)
            _put_opinions(
                sql,
                {
                    name: held.get(name, _NONE_YET)._replace(grade=grade, answered=True)
                    for name, grade in grades.items()
                },
            )
            _outdate(sql, epochs)

    def leanings(self) -> dict[int, Leaning]:
        with self._database.transaction() as sql:
            return dict(sql.select_all(_LEANINGS))

    def lean(self, serial: int, leaning: Leaning | None) -> None:
        with self._database.transaction() as sql:
            sql.delete(_LEANINGS, "serial = ?", serial)
            sql.insert(_LEANINGS, [(serial, leaning)] * bool(leaning))
            _outdate(sql, self.result_epochs())

    def latest_past(self, before: int) -> tuple[int, bytes] | None:
        with self._database.transaction() as sql:
            rows = sql.select(_PASTS, "epoch < ? ORDER BY epoch DESC LIMIT 1", before)
        return rows[0] if rows else None

    def keep_past(self, epoch: int, raw: bytes) -> None:
        with self._database.transaction(synced=False) as sql:
            if not _row_of(sql, _PASTS, epoch):
                sql.insert(_PASTS, [(epoch, raw)])

    def keep_result(self, epoch: int, scores: bytes, reasons: bytes) -> None:
        with self._database.transaction(synced=False) as sql:
            _put(sql, _RESULTS, (epoch, scores))
            _put(sql, _REASONS, (epoch, reasons))
            sql.delete(_STALE, "epoch = ?", epoch)

    def result_epochs(self) -> list[int]:
        with self._database.transaction() as sql:
            return [e for (e,) in sql.connection.execute("SELECT epoch FROM results ORDER BY 1")]

    def stale_epochs(self) -> list[int]:
        with self._database.transaction() as sql:
            return [epoch for (epoch,) in sql.select_all(_STALE)]

    def result(self, epoch: int, part: Literal["scores", "reasons"]) -> bytes:
        table = _RESULTS if part == "scores" else _REASONS
        with self._database.transaction() as sql:
            if not (row := _row_of(sql, table, epoch)):
                raise Damage(table)
        return bytes(row[1])

    def _check(self) -> None:
        """A query would not miss a row that it passes over, so all are read once."""
        self._database.check_pages()
        with self._database.transaction() as sql:
            origin, *_ = [sql.select_all(table) for table in _PRIMARY]
            try:
                for table in _DERIVED:
                    sql.select_all(table)
            except Damage as damage:
                # A predecessor's results follow from no board that this home can read.
                if any(has_inherited for _, has_inherited in origin):
                    raise
                log.warning("%s: %s. Scores are made anew", self._database.path, damage)
                for table in _DERIVED:
                    sql.clear(table)


def _row_of(sql: Transaction, table: CheckedTable, epoch: int) -> Row | None:
    return next(iter(sql.select(table, "epoch = ?", epoch)), None)


def _put(sql: Transaction, table: CheckedTable, row: Row) -> None:
    sql.delete(table, "epoch = ?", row[0])
    sql.insert(table, [row])


def _put_opinions(sql: Transaction, opinions: Mapping[str, OpinionRecord]) -> None:
    rows = {}
    for name, (grade, epoch, odds, answered) in opinions.items():
        key, is_known = canonical(name), odds is not None and not math.isnan(odds)
        sql.delete(_OPINIONS, "object = ?", key)
        rows[key] = (key, int(grade), epoch, odds if is_known else None, int(answered))
    sql.insert(_OPINIONS, rows.values())


def _outdate(sql: Transaction, epochs: Iterable[int]) -> None:
    stale = {epoch for (epoch,) in sql.select_all(_STALE)}
    sql.insert(_STALE, [(epoch,) for epoch in {*epochs} - stale if epoch >= 0])


def _migrate(sql: Transaction) -> None:
    def old(query: str) -> list[Row]:
        return sql.connection.execute(f"SELECT {query}").fetchall()

    epochs = [epoch for (epoch,) in old("epoch FROM old_results")]
    has_inherited = int(min(epochs, default=0) < 0)
    sql.insert(_ORIGIN, [(group_id, has_inherited) for (group_id,) in old("* FROM old_origin")])
    for table in (_EPOCHS, _LEANINGS, _PASTS):
        sql.insert(table, old(f"* FROM old_{table.name}"))
    for epoch in epochs:
        ((scores, reasons),) = old(f"scores, reasons FROM old_results WHERE epoch = {epoch:d}")
        sql.insert(_RESULTS, [(epoch, scores)])
        sql.insert(_REASONS, [(epoch, reasons)])
    # Of two spellings, the later row wins: an opinion, and then one that the user gave unasked.
    rows = old("* FROM old_opinions ORDER BY grade != 0, epoch IS NULL, epoch")
    _put_opinions(sql, {row[0]: OpinionRecord(*row[1:]) for row in rows})
    # An opinion may only now have found its object.
    was_unmatched = any(row[2] is None and not row[0].isascii() for row in rows)
    stale = (epoch for (epoch,) in old("epoch FROM old_results WHERE stale"))
    _outdate(sql, epochs if was_unmatched else stale)


_FORMAT = Format(2, (*_PRIMARY, *_DERIVED), _migrate)
