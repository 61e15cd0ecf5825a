"""Where a node can try to reach each peer, and whom it tries when it reaches none that it wants."""

import math
from collections.abc import Mapping
from itertools import islice

from lightbin.node.net.transports import Address
from lightbin.protocol.peer import Peer

_LIFELINES = 4
_ROTATION_DELAYS = 4


class Contacts:
    def __init__(self, peer: Peer, given: Mapping[bytes, Address], delay_s: float) -> None:
        self.given = dict(given)
        """By the owner of the node or in an invite, and not by gossip."""
        self.wake_at = math.inf
        self._peer = peer
        self._delay_s = delay_s
        self._wrong: dict[bytes, tuple[Address, float]] = {}
        self._lonely_since = math.inf
        self._now = 0.0

    def addresses_of(self, peer: bytes) -> list[Address]:
        known = [self.given.get(peer)]
        if record := self._peer.directory.records.get(peer):
            known.append(Address.read(record.address))
        wrong, until = self._wrong.get(peer, (None, 0))
        return [a for a in dict.fromkeys(known) if a and not (a == wrong and self._now < until)]

    def found_instead(self, sought: bytes, found: bytes, address: Address) -> None:
        # Dialling it again at once would only replace the link that this has made.
        self._wrong[sought] = (address, self._now + 16 * _ROTATION_DELAYS * self._delay_s)
        self.given.setdefault(found, address)

    def wanted(self, links: frozenset[bytes], now: float) -> frozenset[bytes]:
        """The links that the protocol wants, and those by which to find them or to catch up."""
        up, epoch = self._peer.link_table.links, self._peer.group.epoch
        self._now, self.wake_at = now, math.inf
        ahead = {key for key, link in up.items() if link.dialled and link.epoch > epoch}
        if not links.isdisjoint(up):
            self._lonely_since = math.inf
            return links | ahead
        self._lonely_since = min(self._lonely_since, now)
        known = sorted(
            {*self.given, *self._peer.directory.records} - {self._peer.identity.public_key}
        )
        # Those who are wanted get a moment to answer first.
        waited_s = now - self._lonely_since - self._delay_s * any(map(self.addresses_of, links))
        if waited_s < 0 or not known:
            self.wake_at = now - waited_s if known else math.inf
            return links | ahead
        period_s = _ROTATION_DELAYS * self._delay_s
        first = int(waited_s / period_s) * _LIFELINES % len(known)
        self.wake_at = now + period_s - waited_s % period_s
        held = {key for key, link in up.items() if link.dialled}
        # One that answers may be of no use, so others are tried until it shows that it is ahead.
        tried = 0 if ahead or len(held) >= 2 * _LIFELINES else _LIFELINES
        return links.union(held, islice(known[first:] + known[:first], tried))
