"""A peer's private record, `journal.db`: its secrets, budgets, opinions and verdicts.

Objects go by their canonical names here, so that all of it outlives a fork or a successor.
"""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec.msgpack import decode

from lightbin.node.store import journal_format as f
from lightbin.node.store.database import Database
from lightbin.node.store.journal_format import (
    Leaning,
    Opinion,
    ScoringState,
    Standing,
    StoredVerdict,
)
from lightbin.node.store.tables import CheckedTable, Damage, Row, Transaction
from lightbin.protocol.names import canonical
from lightbin.protocol.scale import NO_OPINION
from lightbin.protocol.wire import encode

log = logging.getLogger("lightbin")

_KEYS_A_QUERY = 500


class Journal:
    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, f.FORMAT)

    def close(self) -> None:
        self._database.close()

    def transaction(self, *, synced: bool = True) -> AbstractContextManager[Transaction]:
        """Whatever is saved within it is saved as one."""
        return self._database.transaction(synced=synced)

    def contents(self) -> bytes:
        """For a backup, which must not keep damage."""
        self._database.check_pages()
        with self.transaction() as sql:
            for table in f.PRIMARY:
                sql.check(table)
            return self._database.contents()

    def bind(self, group_id: bytes) -> None:
        """In a successor group, opinions and verdicts stand."""
        self._check()
        with self.transaction() as sql:
            bound = [row[0] for row in sql.select_all(f.ORIGIN)]
            if bound == [group_id]:
                return
            sql.clear(f.ORIGIN)
            sql.insert(f.ORIGIN, [(group_id, len(bound))])
            if not bound:
                return
            # Only an own opinion can improve on these, since their reports stay behind.
            old = {row[0]: StoredVerdict(*row[1:]) for row in sql.select_all(f.VERDICTS)}
            self.keep_verdicts(
                {n: v._replace(place=f.INHERITED, generation=0) for n, v in old.items()}
            )
            self.outdate(name for name, opinion in self.opinions(old).items() if opinion.grade)
            if standing := self.standing():
                standing.place = f.INHERITED
                self.keep_standing(standing)
            self.forget_from(0)

    def forget_from(self, epoch: int) -> None:
        """The board will not have these epochs, or not as they were. Opinions stand."""
        with self.transaction() as sql:
            sql.delete(f.SECRETS, "epoch >= ?", epoch)
            sql.delete(f.VERDICTS, "place >= ?", f.place_of(epoch, 0))
            if (standing := self.standing()) and standing.place >= f.place_of(epoch, 0):
                sql.clear(f.STANDING)
            self.drop_checkpoint()
            passes = sql.select(f.OPINIONS, "grade = 0")
            _put(sql, f.OPINIONS, "object", [(name, 0, None, 1) for name, *_ in passes])
            state = self.state()
            state.call, state.seen_round, state.version_1, state.bucket.objects = None, -1, None, 0
            self.keep_state(state)

    def state(self) -> ScoringState:
        with self.transaction() as sql:
            rows = sql.select_all(f.STATE)
        return decode(rows[0][0], type=ScoringState) if rows else ScoringState()

    def keep_state(self, state: ScoringState) -> None:
        self._replace(f.STATE, state)

    def standing(self) -> Standing | None:
        with self.transaction() as sql:
            return next((decode(raw, type=Standing) for (raw,) in sql.select_all(f.STANDING)), None)

    def keep_standing(self, standing: Standing) -> None:
        self._replace(f.STANDING, standing)

    def secret(self, epoch: int, make: Callable[[int], bytes]) -> bytes:
        """The first that was made for the epoch."""
        with self.transaction() as sql:
            for _, secret in sql.select(f.SECRETS, "epoch = ?", epoch):
                return bytes(secret)
            sql.delete(f.SECRETS, "epoch < ?", epoch)
            sql.insert(f.SECRETS, [(epoch, secret := make(epoch))])
        return secret

    def opinions(self, objects: Iterable[str]) -> dict[str, Opinion]:
        return {name: Opinion(*row) for name, row in self._by_name(f.OPINIONS, objects)}

    def keep_opinions(self, opinions: Mapping[str, Opinion]) -> None:
        """An answer outdates the object's verdict."""
        with self.transaction() as sql:
            rows = {canonical(name): opinion for name, opinion in opinions.items()}
            _put(sql, f.OPINIONS, "object", [(name, *opinion) for name, opinion in rows.items()])
            self.outdate(name for name, opinion in rows.items() if opinion.answered)

    def answer(self, name: str, grade: int) -> None:
        """An opinion that the user has given meanwhile stands."""
        with self.transaction(synced=False):
            if (old := self.opinions([name]).get(name)) and not old.answered:
                self.keep_opinions({name: old._replace(grade=grade, answered=1)})

    def unanswered(self) -> dict[str, Opinion]:
        with self.transaction() as sql:
            rows = sql.select(f.OPINIONS, "NOT answered AND grade = ?", NO_OPINION)
        return {row[0]: Opinion(*row[1:]) for row in rows}

    def leanings(self) -> dict[int, Leaning]:
        with self.transaction() as sql:
            return dict(sql.select_all(f.LEANINGS))

    def lean(self, serial: int, leaning: Leaning | None) -> None:
        with self.transaction() as sql:
            sql.delete(f.LEANINGS, "serial = ?", serial)
            sql.insert(f.LEANINGS, [(serial, leaning)] * bool(leaning))

    def members(self) -> dict[int, str]:
        """The name of every member whose reports the peer may have."""
        with self.transaction() as sql:
            return dict(sql.select_all(f.MEMBERS))

    def keep_members(self, names: Mapping[int, str]) -> None:
        with self.transaction(synced=False) as sql:
            _put(sql, f.MEMBERS, "serial", list(names.items()))

    def verdicts(self, objects: Iterable[str]) -> dict[str, StoredVerdict]:
        return {name: StoredVerdict(*row) for name, row in self._by_name(f.VERDICTS, objects)}

    def verdicts_after(self, sequence: int, most: int) -> dict[str, StoredVerdict]:
        with self.transaction() as sql:
            rows = sql.select(f.VERDICTS, "sequence > ? ORDER BY sequence LIMIT ?", sequence, most)
        return {row[0]: StoredVerdict(*row[1:]) for row in rows}

    def keep_verdicts(self, verdicts: Mapping[str, StoredVerdict]) -> None:
        with self.transaction(synced=False) as sql:
            rows = {canonical(name): verdict for name, verdict in verdicts.items()}
            _put(sql, f.VERDICTS, "object", [(name, *verdict) for name, verdict in rows.items()])

    def outdate(self, objects: Iterable[str]) -> None:
        held = self.verdicts(objects)
        self.keep_verdicts({n: v._replace(generation=f.OUTDATED) for n, v in held.items()})

    def reports(self, numbers: Sequence[int]) -> dict[int, bytes]:
        """On objects that had left the window when the checkpoint was made."""
        with self.transaction() as sql:
            return dict(_select_keys(sql, f.REPORTS, "number", numbers))

    def all_reports(self) -> list[Row]:
        with self.transaction() as sql:
            return sql.select_all(f.REPORTS)

    def keep_reports(self, reports: Mapping[int, bytes]) -> None:
        """An object with no bytes has none left."""
        with self.transaction(synced=False) as sql:
            for where, batch in _in_batches("number", list(reports)):
                sql.delete(f.REPORTS, where, *batch)
            sql.insert(f.REPORTS, [row for row in reports.items() if row[1]])

    def forget_reasons(self, objects: Iterable[str], before_place: int) -> None:
        """Of these objects, and of older verdicts. They can never be made as well again."""
        with self.transaction(synced=False) as sql:
            old = sql.select(f.VERDICTS, "place >= 0 AND place < ?", before_place)
            held = {row[0]: StoredVerdict(*row[1:]) for row in old} | self.verdicts(objects)
            self.keep_verdicts(
                {
                    n: v._replace(place=f.INHERITED, generation=0, reasons=b"")
                    for n, v in held.items()
                }
            )
            self.outdate(name for name, opinion in self.opinions(held).items() if opinion.grade)

    def give_back_space(self) -> None:
        self._database.give_back_space()

    def checkpoint(self) -> bytes:
        with self.transaction() as sql:
            return sql.read_pieces(f.CHECKPOINT)

    def keep_checkpoint(self, raw: bytes) -> None:
        with self.transaction(synced=False) as sql:
            sql.write_pieces(f.CHECKPOINT, raw)

    def skipped(self) -> bytes:
        with self.transaction() as sql:
            return sql.read_pieces(f.SKIPPED)

    def keep_skipped(self, raw: bytes) -> None:
        with self.transaction(synced=False) as sql:
            sql.write_pieces(f.SKIPPED, raw)

    def drop_checkpoint(self) -> None:
        with self.transaction(synced=False) as sql:
            for table in f.PUBLIC:
                sql.clear(table)

    def _by_name(self, table: CheckedTable, objects: Iterable[str]) -> Iterator[tuple[str, Row]]:
        keys = {name: canonical(name) for name in objects}
        with self.transaction() as sql:
            found = {r[0]: r[1:] for r in _select_keys(sql, table, "object", list(keys.values()))}
        return ((name, found[key]) for name, key in keys.items() if key in found)

    def _replace(self, table: CheckedTable, record: object) -> None:
        with self.transaction(synced=False) as sql:
            sql.delete(table, "1")
            sql.insert(table, [(encode(record),)])

    def _check(self) -> None:
        """A query would not miss a row that it passes over, so all are read once."""
        self._database.check_pages()
        with self.transaction() as sql:
            for table in f.PRIMARY:
                sql.check(table)
            # A predecessor's verdicts follow from no board that this home can read.
            has_inherited = any(row[1] for row in sql.select_all(f.ORIGIN))
            for table in (*f.PREDICTED, *f.PUBLIC):
                try:
                    sql.check(table)
                except Damage as damage:
                    if has_inherited and table in f.PREDICTED:
                        raise
                    log.warning("%s: %s. Scores are made anew", self._database.path, damage)
                    for each in (*f.PREDICTED * (table in f.PREDICTED), *f.PUBLIC):
                        sql.clear(each)


def _select_keys(
    sql: Transaction, table: CheckedTable, column: str, keys: Sequence[object]
) -> Iterator[Row]:
    for where, batch in _in_batches(column, keys):
        yield from sql.select(table, where, *batch)


def _put(sql: Transaction, table: CheckedTable, key_column: str, rows: Sequence[Row]) -> None:
    for where, batch in _in_batches(key_column, [row[0] for row in rows]):
        sql.delete(table, where, *batch)
    sql.insert(table, rows)


def _in_batches(column: str, keys: Sequence[object]) -> Iterator[tuple[str, Sequence[object]]]:
    for start in range(0, len(keys), _KEYS_A_QUERY):
        batch = keys[start : start + _KEYS_A_QUERY]
        yield f"{column} IN ({','.join('?' * len(batch))})", batch
