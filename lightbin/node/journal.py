"""A peer's private record, `journal.db`: its secret and its probes.

With these, a restarted peer replays its script to where it stopped, and probes nothing twice.
"""

from pathlib import Path

from lightbin.errors import InputError
from lightbin.node.database import Database

FORMAT_VERSION = 1
_SCHEMA = """
CREATE TABLE epochs (epoch INTEGER PRIMARY KEY, secret BLOB, budget INTEGER) STRICT;
CREATE TABLE probes (
    epoch INTEGER, object INTEGER, grade INTEGER, PRIMARY KEY (epoch, object)
) STRICT, WITHOUT ROWID;
"""


class Journal:
    def __init__(self, path: Path, epoch: int) -> None:
        self._database = Database(path, _SCHEMA, FORMAT_VERSION)
        self._epoch = epoch

    def close(self) -> None:
        self._database.close()

    def begin(self, secret: bytes, budget: int) -> bytes:
        """The epoch's secret: the one given, unless the epoch has already begun."""
        with self._database.transaction() as sql:
            row = (self._epoch, secret, budget)
            sql.execute("INSERT OR IGNORE INTO epochs VALUES (?, ?, ?)", row)
            query = "SELECT secret, budget FROM epochs WHERE epoch = ?"
            secret, first_budget = sql.execute(query, (self._epoch,)).fetchone()
        if budget != first_budget:
            raise InputError(f"this run began with a budget of {first_budget}, not {budget}")
        return bytes(secret)

    def probes(self) -> dict[int, int]:
        """The grade of each object probed. A probe that was cut short found no opinion."""
        with self._database.transaction() as sql:
            rows = sql.execute("SELECT object, grade FROM probes WHERE epoch = ?", (self._epoch,))
            return dict(rows)

    def write(self, probes: dict[int, int]) -> None:
        with self._database.transaction() as sql:
            rows = [(self._epoch, item, grade) for item, grade in probes.items()]
            sql.executemany("INSERT OR REPLACE INTO probes VALUES (?, ?, ?)", rows)
