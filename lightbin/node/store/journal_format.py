"""The tables and records of `journal.db`, and how those of version 1 become them."""

from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct, field
from msgspec.msgpack import decode

from lightbin.node.store.database import Format
from lightbin.node.store.tables import CheckedTable, Row, Transaction
from lightbin.protocol.names import canonical
from lightbin.protocol.scoring.rate import Bucket
from lightbin.protocol.scoring.turn import Call
from lightbin.protocol.wire import encode

ORIGIN = CheckedTable("origin", "group_id BLOB, has_inherited INTEGER")
STATE = CheckedTable("state", "raw BLOB")
SECRETS = CheckedTable("secrets", "epoch INTEGER PRIMARY KEY, secret BLOB")
OPINIONS = CheckedTable(
    "opinions",
    "object TEXT PRIMARY KEY, grade INTEGER, round INTEGER, answered INTEGER",
    options="WITHOUT ROWID",
)
LEANINGS = CheckedTable("leanings", "serial INTEGER PRIMARY KEY, leaning TEXT")
MEMBERS = CheckedTable("members", "serial INTEGER PRIMARY KEY, name TEXT")
VERDICTS = CheckedTable(
    "verdicts",
    "object TEXT PRIMARY KEY, probability, grade, probed INTEGER, place INTEGER, "
    "generation INTEGER, sequence INTEGER, reasons BLOB",
    index="sequence",
)
STANDING = CheckedTable("standing", "raw BLOB")
REPORTS = CheckedTable("reports", "number INTEGER PRIMARY KEY, raw BLOB")
CHECKPOINT = CheckedTable("checkpoint", "piece BLOB")
SKIPPED = CheckedTable("skipped", "piece BLOB")
"""The public state from before a jump, until the epochs in between have been folded."""

PRIMARY = (ORIGIN, STATE, SECRETS, OPINIONS, LEANINGS)
PREDICTED = (MEMBERS, VERDICTS, STANDING)
"""These can be made again, unless they come from a predecessor's board."""
PUBLIC = (REPORTS, CHECKPOINT, SKIPPED)

Leaning = Literal["pinned", "muted"]

REASON = np.dtype([("member", "<i8"), ("grade", "i1"), ("log_odds", "<f4"), ("shift", "<f4")])
INHERITED, OUTDATED = -1, -1
"""The place of a verdict whose reports are gone, and the generation of one that is out of date."""
_HEIGHTS = 2**32


def place_of(epoch: int, height: int = _HEIGHTS - 1) -> int:
    """A position on the board, as one number."""
    return epoch * _HEIGHTS + height


class Opinion(NamedTuple):
    grade: int
    round: int | None
    """The survey's, when it was paid for."""
    answered: int
    """0 while the probe is under way, and for good if it was cut short."""


class StoredVerdict(NamedTuple):
    probability: float
    grade: float
    probed: int
    place: int
    """How far the board was when it was made."""
    generation: int
    sequence: int
    """Its turn among those that `follow` yields, or 0."""
    reasons: bytes


class Standing(Struct, array_like=True):
    """What the peer thought of the others when its scores were last read."""

    view: dict[int, float]
    distrusted: tuple[str, ...]
    board_hash: str | None
    seed: str | None
    place: int = INHERITED
    generation: int = 0


class ScoringState(Struct, array_like=True):
    call: Call | None = None
    """The budget of a `score` that has not finished."""
    bucket: Bucket = field(default_factory=Bucket)
    seen_round: int = -1
    """The peer has been through the objects that were added up to this round of the survey."""
    sequence: int = 0
    cursor: int = 0
    """The last of the verdicts' turns that has been given out, and that the application has had."""
    generation: int = 0
    leaned_at: int = 0
    opined_at: int = 0
    """The generations before which all verdicts, and those of the window, are out of date."""
    basis: int | None = None
    """How many opinions the peer had to go by when it made its first verdicts."""
    version_1: tuple[int, int] | None = None
    """From an older journal: the last run that the peer finished, and the last that it began."""


_OLD_PREDICTION = np.dtype([("probability", "<f8"), ("probed", "?"), ("grade", "<f8")])
_OLD_REPORT = np.dtype([("object", "<u4"), ("member", "<u2"), ("grade", "i1"), ("votes", "?")])
_LONG_AGO = 2**53


def _migrate(sql: Transaction) -> None:
    def old(query: str) -> list[Row]:
        return sql.connection.execute(f"SELECT {query}").fetchall()

    results = old("epoch, stale FROM old_results ORDER BY epoch")
    has_inherited = int(any(epoch < 0 for epoch, _ in results))
    sql.insert(ORIGIN, [(group_id, has_inherited) for (group_id,) in old("* FROM old_origin")])
    sql.insert(LEANINGS, old("* FROM old_leanings"))
    sql.insert(SECRETS, old("epoch, secret FROM old_epochs ORDER BY epoch DESC LIMIT 1"))

    # Of two spellings, the later row wins: an opinion, and then one that the user gave unasked.
    rows = old("* FROM old_opinions ORDER BY grade != 0, epoch IS NULL, epoch")
    opinions = {
        canonical(name): (grade, None if epoch is None else _LONG_AGO, answered)
        for name, grade, epoch, _, answered in rows
    }
    sql.insert(OPINIONS, [(name, *opinion) for name, opinion in opinions.items()])

    ((finished,),) = old("coalesce(max(epoch), -1) FROM old_epochs WHERE finished")
    begun = old("epoch, budget, spent FROM old_epochs WHERE budget ORDER BY epoch DESC LIMIT 1")
    epoch, budget, spent = begun[0] if begun else (-1, 0, 0)
    call = Call(budget, -1, None, spent) if epoch > finished else None
    basis = len(opinions) if results else None
    sql.insert(STATE, [(encode(ScoringState(call, basis=basis, version_1=(finished, epoch))),)])

    serials: dict[str, int] = {}
    verdicts: dict[str, StoredVerdict] = {}
    for epoch, is_stale in results:
        ((scores, reasons),) = old(f"scores, reasons FROM old_results WHERE epoch = {epoch:d}")
        objects, predictions, view, distrusted, *hashes = decode(scores)
        place = place_of(epoch) if epoch >= 0 else INHERITED
        columns = np.frombuffer(predictions, _OLD_PREDICTION).tolist()
        each = zip(map(canonical, objects), columns, _old_reasons(reasons, serials), strict=True)
        for name, (probability, probed, grade), why in each:
            # An opinion may only now have found its object.
            held = opinions.get(name, (0,))[0]
            is_outdated = is_stale or (held and probability != (held > 0))
            verdicts[name] = StoredVerdict(
                probability, grade, int(probed), place, OUTDATED * bool(is_outdated), 0, why
            )
        sql.clear(STANDING)
        sql.insert(STANDING, [(encode(Standing(view, distrusted, hashes[0], hashes[1], place)),)])
    sql.insert(VERDICTS, [(name, *verdict) for name, verdict in verdicts.items()])
    sql.insert(MEMBERS, [(serial, name) for name, serial in serials.items()])


def _old_reasons(raw: bytes, serials: dict[str, int]) -> list[bytes]:
    """For each object. Members went by name, and get serials below zero."""
    objects, members, weights, reports = decode(raw)
    old = np.frombuffer(reports, _OLD_REPORT)
    old = old[np.argsort(old["object"], kind="stable")]
    new = np.zeros(len(old), REASON)
    new["member"] = np.array([serials.setdefault(m, -1 - len(serials)) for m in members])[
        old["member"]
    ]
    new["grade"] = old["grade"]
    new["log_odds"] = np.array(weights)[old["member"]] * old["votes"] * np.sign(old["grade"])
    parts = np.split(new, old["object"].searchsorted(np.arange(1, len(objects))))
    return [part.tobytes() for part in parts[: len(objects)]]


FORMAT = Format(2, (*PRIMARY, *PREDICTED, *PUBLIC), _migrate)
