"""A charter that is handed its blocks, with no board below it."""

from signers import Signers

from lightbin.crypto.keys import Identity
from lightbin.protocol.board.blocks import Block, sign_block
from lightbin.protocol.board.ledger import BlockOutcome
from lightbin.protocol.board.notes import Note
from lightbin.protocol.charter.acts import (
    Approve,
    Handover,
    QueuedAct,
)
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.wire import encode

NOBODY = BlockOutcome(frozenset(), frozenset())
NEW = Identity(bytes(32))


class Log:
    """Members go by their serials."""

    def __init__(self, members=4, sealers=None, version=2):
        self.signers = Signers(members, sealers)
        self.keys = dict(enumerate(self.signers.keys))
        self.group, self.version = self.signers.group, version
        self.charter = Charter.found(self.group)

    def seal(self, *bodies, closes=None, standing=NOBODY):
        """Returns the acts that counted."""
        ids = {member.serial: i for i, member in enumerate(self.group.members)}
        notes = tuple(Note(ids[author], 0, body, bytes(64)) for author, body in bodies)
        epoch, number = self.group.epoch, closes or 0
        block = Block(
            epoch,
            1,
            1,
            bytes(32),
            number,
            closes is not None,
            (),
            (),
            notes,
            self.version,
            closes == 1,
        )
        sealed, self.inputs = self.charter.absorb(
            self.group, sign_block(self.group, NEW, block), standing
        )
        if self.charter.last_block:
            self.group = self.charter.open_next_epoch(self.group)
            self.charter = Charter.from_bytes(self.charter.to_bytes())
        return [queued.act for _, queued in sealed]

    def say(self, author, *acts):
        return self.seal((author, encode([QueuedAct(0, act) for act in acts])))

    def passes(self, motion, backers=None):
        for serial in backers or list(self.charter.seats.sealers)[: self.group.quorum]:
            self.say(serial, Approve(motion))

    def ready(self, *serials):
        seats = self.charter.roster.seats
        return Handover(tuple((s, seats.sign_ready(self.group, self.keys[s])) for s in serials))

    @property
    def sealers(self):
        return list(self.charter.seats.sealers)
