"""A peer that seals at once whatever a test has its members say."""

from signers import Signers

from lightbin.protocol.board.messages import write_frames
from lightbin.protocol.board.notes import sign_note
from lightbin.protocol.charter.acts import QueuedAct
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.effects import SavedState, StartConfig
from lightbin.protocol.link.frames import (
    Envelope,
    Hello,
    Pong,
    read_link_frame,
)
from lightbin.protocol.peer import Peer
from lightbin.protocol.versions import VERSION
from lightbin.protocol.wire import encode


class OnlySealer:
    """Member 0 of three, linked to member 1."""

    def __init__(self):
        self.signers = Signers(3, sealers=[0])
        group, self.link = self.signers.group, self.signers.keys[1].public_key
        memory = SavedState(Charter.found(group))
        self.peer = Peer(group, self.signers.keys[:1], memory, StartConfig())
        for other in self.signers.keys[:0:-1]:
            self.links(other.public_key)
            self.gets(other.public_key, Pong(0, 0))
        self.peer.router.link_down(self.signers.keys[2].public_key)

    def links(self, key, dialled=False):
        self.peer.link_up(key, dialled=dialled, now=0)
        return self.gets(key, Hello(VERSION))

    def says(self, author, *acts, key=None):
        group, usages = self.peer.group, self.peer.replica.ledger.tip.usages
        body = encode([QueuedAct(nonce, act) for nonce, act in enumerate(acts)])
        number = usages[author].notes if author in usages else 0
        self.hears(sign_note(group, key or self.signers.keys[author], number, body))

    def hears(self, *messages, epoch=None):
        epoch = self.peer.group.epoch if epoch is None else epoch
        return self.gets(self.link, Envelope(epoch, b"", next(write_frames(messages))))

    def gets(self, key, frame, now=0):
        """Returns what the peer sends back."""
        self.peer.router.receive(key, encode(frame), now)
        self.turn = self.peer.poll(now)
        return [read_link_frame(sent) for to, sent in self.turn.frames if to == key]
