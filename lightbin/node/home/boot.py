"""From a home and its store to the peer that they left."""

import logging
import secrets
import time

from msgspec import structs

from lightbin.node.home.home import Home
from lightbin.node.home.snapshot import Snapshot
from lightbin.node.store.board import BoardStore
from lightbin.node.store.database import StoreError
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.effects import StartConfig, Writes
from lightbin.protocol.peer import NewReplica, Peer
from lightbin.protocol.recovery.incarnation import Incarnation
from lightbin.protocol.wire import Violation

log = logging.getLogger("lightbin")


def new_nonce() -> int:
    return 1 + secrets.randbits(51)


def recover(
    home: Home, store: BoardStore, new_replica: NewReplica = Replica, *, stays: bool = True
) -> Peer:
    founding, network = home.group(), home.network()
    prepare_store(home, store)
    reachable, join_request = network.listen_address() is not None, network.observer_request()
    now_ms, pin = time.time_ns() // 10**6, network.pin
    start = StartConfig(new_nonce(), now_ms, reachable, stays, join_request, pin)
    saved = store.recall(founding)
    if pin and saved.charter.epoch < pin.epoch:
        store.history.await_pin(pin)
        saved = store.recall(founding)
    try:
        return Peer(founding, home.identities(), saved, start, new_replica)
    except Violation as violation:
        raise StoreError(f"{store.path} is damaged: {violation}") from None


def prepare_store(home: Home, store: BoardStore) -> None:
    """Check that it is this group's. One that is new or has lost saves must claim the key."""
    old = store.incarnation()
    if old is None:
        store.save(Writes(0, incarnation=_new_incarnation(home)))
    elif store.lost_saves:
        log.warning("%s lacks its last %d saves, and will fetch them", store.path, store.lost_saves)
        store.save(Writes(0, incarnation=structs.replace(old, number=new_nonce())))
    store.bind(home.group())


def latest_snapshot(home: Home, store: BoardStore) -> Snapshot:
    """From the board, unless the home was restored from a backup that went further."""
    found = filter(None, (Snapshot.of(home.group(), store), _restored_snapshot(home)))
    return max(found, key=lambda snapshot: snapshot.place)


def _restored_snapshot(home: Home) -> Snapshot | None:
    if not home.has(home.snapshot_file):
        return None
    snapshot = Snapshot.read(home.read(home.snapshot_file), home.snapshot_file)
    return snapshot if snapshot.group == home.group().id else None


def _new_incarnation(home: Home) -> Incarnation:
    now_ms, snapshot = time.time_ns() // 10**6, _restored_snapshot(home)
    if not snapshot:
        return Incarnation(new_nonce(), now_ms)
    # It must count as the newer home even if an earlier one had a clock that ran ahead.
    made_at_ms = max(now_ms, snapshot.home_made_at_ms + 1)
    return Incarnation(new_nonce(), made_at_ms, floor=snapshot.place)
