"""Between the protocol's values and the rows of `board.db`."""

from collections.abc import Sequence

from msgspec.msgpack import Decoder

from lightbin.node.store import board_format as f
from lightbin.node.store.tables import CheckedTable, Damage, Row, Transaction
from lightbin.protocol.board.blocks import Proposal, SignedBlock, read_block
from lightbin.protocol.board.ledger import Stored
from lightbin.protocol.board.posts import Post, read_post
from lightbin.protocol.board.votes import Certificate, Vote, VoteKind
from lightbin.protocol.charter.acts import AppPost
from lightbin.protocol.charter.charter import SealedAct
from lightbin.protocol.group import Group
from lightbin.protocol.history import EpochRecord, FoldedEpoch
from lightbin.protocol.wire import Violation, decode, encode

_VOTE_OR_CERTIFICATE: Decoder[Certificate | Vote] = Decoder(Certificate | Vote)


def read[T](kind: type[T], raw: bytes) -> T:
    return decode(Decoder(kind), raw, "record")


def records[T](sql: Transaction, table: CheckedTable, kind: type[T]) -> list[T]:
    decoder = Decoder(kind)
    return [decode(decoder, row[-1], "record") for row in sql.select_all(table)]


def only(sql: Transaction, table: CheckedTable, epoch: int) -> bytes:
    for _, value in sql.select(table, "epoch = ?", epoch):
        return bytes(value)
    raise Damage(table)


def item_of(group: Group, table: CheckedTable, row: Row) -> Stored:
    """Labels and hashes are checked too, since version 1 had no checksums on them."""
    item: Stored
    try:
        if table is f.POSTS:
            item = read_post(group, row[-1])
            labels: Row = (item.entry.author, item.entry.round, item.hash)
        elif table is f.BLOCKS:
            item = read_block(group, read(Proposal, row[-1]))
            labels = (item.block.slot, item.hash)
        else:
            item = decode(_VOTE_OR_CERTIFICATE, row[-1], "record")
            labels = (item.slot,)
    except Violation, TypeError:
        raise Damage(table, row) from None
    if labels != row[1:-1]:
        raise Damage(table, row)
    return item


def name_of(group: Group, damage: Damage) -> str:
    if not (row := damage.row):
        return f"{damage} of epoch {group.epoch}"
    what = f"the record of slot {row[1]!r:.20}"
    if damage.table is f.POSTS:
        author = group.name(row[1]) if row[1] in range(len(group.members)) else f"{row[1]!r:.20}"
        what = f"the post by {author} in round {row[2]!r:.20}"
    return f"{what} is damaged (table {damage.table.name}, epoch {group.epoch})"


def save_log(sql: Transaction, epoch: int, items: Sequence[Stored]) -> None:
    """Of the epoch under way."""
    if sealed_slot := save_sealed(sql, epoch, items):
        sql.delete(f.PENDING, "slot <= ?", sealed_slot)
    pending = (i for i in items if isinstance(i, Certificate | Vote) and i.slot > sealed_slot)
    sql.insert(f.PENDING, [(epoch, item.slot, encode(item)) for item in pending])


def save_sealed(sql: Transaction, epoch: int, items: Sequence[Stored]) -> int:
    """The posts, blocks and finalizations among them. Returns the last slot that they seal."""
    sql.insert(
        f.POSTS,
        [(epoch, p.entry.author, p.entry.round, p.hash, p.raw) for p in items if type(p) is Post],
    )
    sealed_slot = 0
    for item in items:
        if isinstance(item, SignedBlock):
            sql.insert(f.BLOCKS, [(epoch, item.block.slot, item.hash, encode(item.proposal))])
        elif isinstance(item, Certificate) and item.kind is VoteKind.FINALIZE:
            sql.insert(f.FINALIZATIONS, [(epoch, item.slot, encode(item))])
            sealed_slot = max(sealed_slot, item.slot)
    return sealed_slot


def delete_log(sql: Transaction, first: int, end: int) -> None:
    for table in f.LOG:
        if table.is_by_epoch:
            sql.clear_epochs(table, first, end)


def save_derived(sql: Transaction, epoch: FoldedEpoch, posts_before: int) -> None:
    sql.insert(f.EPOCHS, [(epoch.group.epoch, epoch.group.anchor)])
    sql.insert(f.APP_POSTS, app_post_rows([sealed for _, sealed in epoch.acts], posts_before))
    save_record(sql, epoch.record)


def save_record(sql: Transaction, record: EpochRecord | None) -> None:
    if record:
        sql.insert(f.RECORDS, [(record.epoch, encode(record))])
        sql.insert(f.SCORED, [(record.epoch,)])


def delete_derived(sql: Transaction, first: int, end: int) -> None:
    for table in (f.EPOCHS, f.SCORED, f.RECORDS):
        sql.delete(table, "epoch >= ? AND epoch < ?", first, end)


def last_epoch(sql: Transaction) -> int:
    return next((epoch for epoch, _ in sql.select(f.EPOCHS, "1 ORDER BY epoch DESC LIMIT 1")), 0)


def state[T](sql: Transaction, name: str, kind: type[T]) -> T | None:
    found = sql.select(f.STATE, "name = ?", name) or sql.select_all(f.STATE)
    return next((read(kind, raw) for each, raw in found if each == name), None)


def set_state(sql: Transaction, name: str, value: object) -> None:
    sql.delete(f.STATE, "name = ?", name)
    sql.insert(f.STATE, [(name, encode(value))])


def app_post_rows(sealed: Sequence[SealedAct], count_before: int) -> list[Row]:
    says = ((author, queued.act) for author, queued in sealed if isinstance(queued.act, AppPost))
    return [
        (number, author.name, say.topic, say.data)
        for number, (author, say) in enumerate(says, start=count_before + 1)
    ]
