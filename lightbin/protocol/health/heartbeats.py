"""Flooding a roll call, and the sealers' answers.

A heartbeat counts only if its number is the highest yet seen from its key, so none can be
replayed. Whoever sends an older one is told the latest, and so a sealer whose clock has gone back
learns where to go on counting.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from typing import NamedTuple

from lightbin.crypto.keys import Identity, is_signed_by
from lightbin.protocol.board.clock import Clock
from lightbin.protocol.group import statement
from lightbin.protocol.limits import MAX_MEMBERS
from lightbin.protocol.link.frames import MAX_HOPS, Heartbeat, Heartbeats, RollCall
from lightbin.protocol.link.table import LinkTable

# A peer passes on one roll call in this many gossip delays, and so many heartbeats of each key.
_REST_DELAYS = 2
_MOST_BEATS_IN_A_REST = 8
# Answers come in crowds, so they wait for company.
_LINGER_DELAYS = 1 / 8


class Condition(NamedTuple):
    """What a sealer says of itself."""

    votes: bool
    ready: bytes | None


class Heard(NamedTuple):
    beat: Heartbeat
    at: float


class HeartbeatTable:
    def __init__(self, group_id: bytes, link_table: LinkTable, first_number: int) -> None:
        self.heard: dict[bytes, Heard] = {}
        """The latest from each sealer, and each that is to be one."""
        self.called_at = -math.inf
        self._group_id = group_id
        self._link_table = link_table
        self._number = first_number
        self._said: dict[bytes, Condition] = {}
        self._calls: dict[bytes | None, int] = {}
        """The hops left, by the link that a call came on."""
        self._unread: defaultdict[bytes, dict[bytes, Heartbeat]] = defaultdict(dict)
        self._checks: Counter[bytes] = Counter()
        self._checks_since = -math.inf
        self._unsent: defaultdict[bytes, dict[bytes, None]] = defaultdict(dict)
        """For each link: the keys whose heartbeats it is to get."""
        self._flush_at = math.inf

    @property
    def is_calling(self) -> bool:
        return bool(self._calls)

    def call(self) -> None:
        self._calls[None] = MAX_HOPS

    def take(self, source: bytes, frame: RollCall | Heartbeats) -> None:
        """They are read in the next turn, since a block just ahead may have named their keys."""
        if isinstance(frame, RollCall):
            self._calls[source] = frame.hops
        elif len(unread := self._unread[source]) <= MAX_MEMBERS:
            unread.update((beat.key, beat) for beat in frame.beats)

    def run(
        self, clock: Clock, sealers: Container[bytes], own: Mapping[Identity, Condition]
    ) -> None:
        now, rest_s = clock.now, _REST_DELAYS * clock.base_delay_s
        if now >= self._checks_since + rest_s:
            self._checks_since, self._checks = now, Counter()
        news = self._read(now, sealers)
        is_called = self._pass_on_calls(now, rest_s)
        for identity, condition in own.items():
            unchanged = self._said.get(identity.public_key, Condition(condition.votes, None))
            if is_called or condition != unchanged or identity.public_key in news:
                self._beat(identity, condition, now)
        if self._unsent:
            self._flush_at = min(self._flush_at, now + _LINGER_DELAYS * clock.base_delay_s)
        if clock.reached(self._flush_at):
            for link, keys in self._unsent.items():
                beats = tuple(self.heard[key].beat for key in keys if key in self.heard)
                if beats and link in self._link_table.links:
                    self._link_table.send(link, Heartbeats(beats))
            self._unsent, self._flush_at = defaultdict(dict), math.inf

    def keep_only(self, sealers: Container[bytes]) -> None:
        self.heard = {key: heard for key, heard in self.heard.items() if key in sealers}

    def _read(self, now: float, sealers: Container[bytes]) -> set[bytes]:
        """Returns the keys of those that are news."""
        news = set()
        unread, self._unread = self._unread, defaultdict(dict)
        for source, beats in unread.items():
            for key, beat in beats.items():
                latest = self.heard[key].beat.number if key in self.heard else -1
                if beat.number > latest and key in sealers and self._is_genuine(beat, source):
                    self._spread(beat, now)
                    news.add(key)
                if beat.number < latest:
                    self._unsent[source][key] = None
                elif source in self._unsent:
                    self._unsent[source].pop(key, None)
        return news

    def _pass_on_calls(self, now: float, rest_s: float) -> bool:
        """Returns whether it is time to answer."""
        calls, self._calls = self._calls, {}
        for source in calls:
            # It may have linked since the answers to the last call went by.
            if source and (link := self._link_table.links.get(source)) and not link.has_heartbeats:
                link.has_heartbeats = True
                fresh = (key for key, heard in self.heard.items() if heard.at >= now - rest_s)
                self._unsent[source].update(dict.fromkeys(fresh))
        if not calls or now < self.called_at + rest_s:
            return False
        self.called_at = now
        if hops := max(calls.values()):
            self._link_table.tell_all(RollCall(hops - 1), but=calls)
        return True

    def _spread(self, beat: Heartbeat, now: float) -> None:
        self.heard[beat.key] = Heard(beat, now)
        for link in self._link_table.readers():
            self._unsent[link][beat.key] = None

    def _is_genuine(self, beat: Heartbeat, source: bytes) -> bool:
        # Counted by link, or forgeries could use up an honest sealer's share.
        self._checks[source + beat.key] += 1
        signed = self._statement(beat.number, Condition(beat.votes, beat.ready))
        return self._checks[source + beat.key] <= _MOST_BEATS_IN_A_REST and is_signed_by(
            beat.key, signed, beat.signature
        )

    def _beat(self, identity: Identity, condition: Condition, now: float) -> None:
        latest = self.heard.get(key := identity.public_key)
        self._number = 1 + max(self._number, latest.beat.number if latest else 0)
        signature = identity.sign(self._statement(self._number, condition))
        self._spread(Heartbeat(key, self._number, *condition, signature), now)
        self._said[key] = condition

    def _statement(self, number: int, condition: Condition) -> bytes:
        payload = number.to_bytes(8) + bytes([condition.votes]) + (condition.ready or b"")
        # A sealer that is an epoch behind is still there.
        return statement(self._group_id, 0, "heartbeat", payload)
