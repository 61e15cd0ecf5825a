"""A group's members and objects, as a backup keeps them and a successor takes them over."""

from typing import Literal

from msgspec.msgpack import Decoder

from lightbin.node.database import StoreError
from lightbin.node.home import Home
from lightbin.node.store import BoardStore
from lightbin.protocol.charter.charter import Charter
from lightbin.protocol.epoch import schedule_of
from lightbin.protocol.peer import Peer
from lightbin.protocol.wire import Count, Hash, Record, Violation, decode


class Snapshot(Record, frozen=True):
    format: Literal[1]
    group: Hash
    position: tuple[Count, Count]
    """The epoch, and the height in it."""
    charter: Charter

    @staticmethod
    def latest(home: Home, store: BoardStore) -> "Snapshot":
        """From the board, unless the home was restored from a backup that went further."""
        founding = home.group()
        try:
            peer = Peer(founding, [home.identity()], schedule_of, store.recall(founding))
            found = [Snapshot(1, founding.id, peer.position, peer.charter)]
            if home.has(home.snapshot_file):
                found.append(decode(Decoder(Snapshot), home.read(home.snapshot_file), "snapshot"))
        except Violation as violation:
            raise StoreError(f"{home.path} is damaged: {violation}") from None
        return max(found, key=lambda snapshot: (snapshot.group == founding.id, snapshot.position))
