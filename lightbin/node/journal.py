"""A peer's private record, `journal.db`: its secrets, its opinions and its predictions.

With the first two, a restarted peer replays its script to where it stopped, and probes nothing
twice. The rest could be computed again from the board.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from lightbin.node.database import Database
from lightbin.protocol.scale import NO_OPINION

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE origin (group_id BLOB NOT NULL) STRICT;
CREATE TABLE epochs (
    epoch INTEGER PRIMARY KEY, secret BLOB, budget INTEGER, spent INTEGER, finished INTEGER
) STRICT;
CREATE TABLE opinions (
    object TEXT PRIMARY KEY, grade INTEGER, epoch INTEGER, foreseen REAL, answered INTEGER
) STRICT, WITHOUT ROWID;
CREATE TABLE leanings (serial INTEGER PRIMARY KEY, leaning TEXT) STRICT;
CREATE TABLE pasts (epoch INTEGER PRIMARY KEY, raw BLOB) STRICT;
CREATE TABLE results (epoch INTEGER PRIMARY KEY, stale INTEGER, scores BLOB, reasons BLOB) STRICT;
CREATE INDEX stale_results ON results (epoch) WHERE stale;
"""

Leaning = Literal["pinned", "muted"]


class Opinion(NamedTuple):
    grade: int
    epoch: int | None
    """Whose budget paid for it."""
    foreseen: float | None
    answered: bool
    """False while the probe is under way, and for good if it was cut short."""


class Journal:
    def __init__(self, path: Path | None) -> None:
        self._database = Database(path, _SCHEMA, FORMAT_VERSION)

    def close(self) -> None:
        self._database.close()

    def export(self, destination: Path) -> None:
        self._database.export(destination)

    def bind(self, group_id: bytes) -> None:
        """In a successor group, opinions stand, and results move to epochs below zero."""
        with self._database.transaction() as sql:
            row = sql.execute("SELECT group_id FROM origin").fetchone()
            if row is None:
                sql.execute("INSERT INTO origin VALUES (?)", (group_id,))
            elif row[0] != group_id:
                (span,) = sql.execute(
                    "SELECT 1 + max(max(epoch), 0) - min(min(epoch), 0) FROM results"
                ).fetchone()
                sql.execute("UPDATE results SET epoch = epoch - ?, stale = false", (span,))
                sql.execute("UPDATE opinions SET epoch = NULL")
                sql.execute("DELETE FROM epochs")
                sql.execute("DELETE FROM pasts")
                sql.execute("UPDATE origin SET group_id = ?", (group_id,))

    def begin(self, epoch: int, secret: bytes, budget: int | None) -> tuple[bytes, int, int]:
        """The epoch's secret, its budget and how much of that is spent. The first given stand."""
        query = """
            INSERT INTO epochs VALUES (?, ?, ?, 0, false)
            ON CONFLICT DO UPDATE SET budget = ifnull(budget, excluded.budget)
            RETURNING secret, ifnull(budget, 0), spent
        """
        with self._database.transaction() as sql:
            secret, budget, spent = sql.execute(query, (epoch, secret, budget)).fetchone()
        return secret, budget, spent

    def finish(self, epoch: int) -> None:
        with self._database.transaction() as sql:
            sql.execute("UPDATE epochs SET finished = true WHERE epoch = ?", (epoch,))

    def last_finished(self) -> int:
        query = "SELECT epoch FROM epochs WHERE finished ORDER BY epoch DESC LIMIT 1"
        with self._database.transaction() as sql:
            return int((sql.execute(query).fetchone() or [-1])[0])

    def opinions(self, objects: Iterable[str]) -> dict[str, Opinion]:
        query = "SELECT grade, epoch, foreseen, answered FROM opinions WHERE object = ?"
        with self._database.transaction() as sql:
            rows = ((name, sql.execute(query, (name,)).fetchone()) for name in objects)
            return {name: Opinion(*row) for name, row in rows if row}

    def spend(self, epoch: int, foreseen: Mapping[str, float]) -> None:
        """Note probes before they are made. One that is cut short has found no opinion."""
        query = """
            INSERT INTO opinions VALUES (?, ?, ?, ?, false) ON CONFLICT DO UPDATE SET
            epoch = excluded.epoch, foreseen = excluded.foreseen, answered = grade != 0
        """
        with self._database.transaction() as sql:
            sql.executemany(query, ((o, NO_OPINION, epoch, odds) for o, odds in foreseen.items()))
            sql.execute(
                "UPDATE epochs SET spent = spent + ? WHERE epoch = ?", (len(foreseen), epoch)
            )

    def answer(self, name: str, grade: int) -> None:
        query = "UPDATE opinions SET grade = ?, answered = true WHERE object = ? AND NOT answered"
        with self._database.unsynced_transaction() as sql:
            sql.execute(query, (grade, name))

    def hold(self, grades: Mapping[str, int], epochs: Iterable[int]) -> None:
        """Take opinions that cost no probe. They outdate the results of those epochs."""
        query = """
            INSERT INTO opinions VALUES (?, ?, NULL, NULL, true)
            ON CONFLICT DO UPDATE SET grade = excluded.grade, answered = true
        """
        with self._database.transaction() as sql:
            sql.executemany(query, grades.items())
            sql.executemany("UPDATE results SET stale = true WHERE epoch = ?", zip(epochs))

    def leanings(self) -> dict[int, Leaning]:
        with self._database.transaction() as sql:
            return dict(sql.execute("SELECT serial, leaning FROM leanings"))

    def lean(self, serial: int, leaning: Leaning | None) -> None:
        with self._database.transaction() as sql:
            sql.execute("DELETE FROM leanings WHERE serial = ?", (serial,))
            if leaning:
                sql.execute("INSERT INTO leanings VALUES (?, ?)", (serial, leaning))
            sql.execute("UPDATE results SET stale = true WHERE epoch >= 0")

    def latest_past(self, before: int) -> tuple[int, bytes] | None:
        query = "SELECT epoch, raw FROM pasts WHERE epoch < ? ORDER BY epoch DESC LIMIT 1"
        with self._database.transaction() as sql:
            row: tuple[int, bytes] | None = sql.execute(query, (before,)).fetchone()
        return row

    def keep_past(self, epoch: int, raw: bytes) -> None:
        with self._database.unsynced_transaction() as sql:
            sql.execute("INSERT OR IGNORE INTO pasts VALUES (?, ?)", (epoch, raw))

    def keep_result(self, epoch: int, scores: bytes, reasons: bytes) -> None:
        with self._database.unsynced_transaction() as sql:
            sql.execute("REPLACE INTO results VALUES (?, false, ?, ?)", (epoch, scores, reasons))

    def result_epochs(self, *, only_stale: bool = False) -> list[int]:
        query = f"SELECT epoch FROM results {'WHERE stale' * only_stale} ORDER BY epoch"
        with self._database.transaction() as sql:
            return [epoch for (epoch,) in sql.execute(query)]

    def result(self, epoch: int, part: Literal["scores", "reasons"]) -> bytes:
        with self._database.transaction() as sql:
            return bytes(
                sql.execute(f"SELECT {part} FROM results WHERE epoch = ?", (epoch,)).fetchone()[0]
            )
