"""What a peer does once it knows which of the blocks that another has shown are in its own log."""

from itertools import islice
from typing import TYPE_CHECKING

from lightbin.protocol.link.archive import Held
from lightbin.protocol.link.frames import Finalizations
from lightbin.protocol.recovery.forks import is_finalized_by

if TYPE_CHECKING:
    from lightbin.protocol.peer import Peer


def compare_chains(peer: Peer, key: bytes, shown: Finalizations, held: Held) -> None:
    group, forks, link = peer.group, peer.forks, peer.link_table.links.get(key)
    is_forgotten = is_void = False
    for certificate, is_held in islice(zip(shown.certificates, held, strict=True), 1):
        is_void = certificate.block in forks.void
        is_forgotten = not (is_held or is_void) and is_finalized_by(
            peer.identity.public_key, group, shown.epoch, certificate
        )
        if is_forgotten and (place := (shown.epoch, certificate.slot)) > peer.guard.place:
            peer.guard.note_board_reaches(place)
    if link and link.is_stranger and is_forgotten:
        link.is_vouched_for = True
        peer.router.introduce(key)
    elif link and is_void:
        peer.router.send_mends(key)
    if not link or link.is_stranger:
        if link and not link.join_request:
            peer.link_table.refuse(key, "not a member")
        return
    rival = forks.record.rival
    if inquiry := forks.judge(group, shown, held):
        link.is_under_inquiry = True
        peer.link_table.send(key, inquiry)
    elif False in held and not is_void:
        # It proves nothing here, but may at the other end.
        peer.router.inquire(key)
    if forks.record.rival and forks.record.rival != rival:
        peer.link_table.tell_all(forks.record.rival.as_frame())
