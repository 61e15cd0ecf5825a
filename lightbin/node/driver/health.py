"""What is wrong with a node, in words that name whom it waits for and what to do."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping

from lightbin.protocol.group import Member
from lightbin.protocol.health.monitor import Stall
from lightbin.protocol.peer import Peer
from lightbin.protocol.recovery.guard import Hindrance
from lightbin.protocol.versions import VERSION

log = logging.getLogger("lightbin")

FENCED = (
    "a newer home has taken over this key, so this one has stopped for good. Use that one. "
    "To use this one after all, back it up and restore the backup"
)

_SHORT_OF_PIN = (
    "this peer has yet to fetch the checkpoint that its invite names, and until then knows nothing "
    "of the group. Bring a member online"
)
_STRANDED = (
    "the group has deleted the history that this peer needs, and has other sealers than it knows. "
    "Ask a member for `lightbin group card`, and give that to `lightbin group join`"
)

_MOST_NAMES = 8
_RECOVER = "`lightbin group recover`"


def problems_of(peer: Peer) -> list[str]:
    """Why a change made now could not be sealed, or a change of seats take effect."""
    own = list(_own_problems(peer))
    if peer.guard.hindrance in (Hindrance.FENCED, Hindrance.FORK) or peer.has_left:
        return own
    if (catch_up := peer.sync.catch_up).is_stranded or catch_up.unreached_pin:
        return [*_link_problems(peer), _STRANDED if catch_up.is_stranded else _SHORT_OF_PIN]
    return [*own, *_link_problems(peer), *_stall_problems(peer), *_seat_problems(peer)]


def linked_members(peer: Peer) -> list[Member]:
    """Those heard on a link that is up."""
    members, ids = peer.group.members, peer.group.member_with_key
    heard = (key for key, link in peer.link_table.links.items() if link.epoch >= 0 and key in ids)
    return [members[member] for member in sorted(ids[key] for key in heard)]


class ProblemLog:
    """Logs each problem once it has lasted a moment, and says when all is well again."""

    def __init__(self, patience_s: float) -> None:
        self.wake_at = math.inf
        self._patience_s = patience_s
        self._since: Mapping[str, float] = {}
        self._logged: set[str] = set()

    def note(self, problems: Iterable[str], now: float, *, is_urgent: bool) -> None:
        self._since = {problem: self._since.get(problem, now) for problem in problems}
        if self._logged and not self._since:
            log.warning("all is well again")
        self._logged &= self._since.keys()
        self.wake_at = math.inf
        for problem, since in self._since.items():
            if problem in self._logged:
                continue
            if is_urgent or self._logged or now >= since + self._patience_s:
                self._logged.add(problem)
                log.warning("%s", problem)
            else:
                self.wake_at = min(self.wake_at, since + self._patience_s)


def _own_problems(peer: Peer) -> Iterator[str]:
    me, roster = peer.me, peer.charter.roster
    match peer.guard.hindrance:
        case Hindrance.FENCED:
            yield FENCED
        case Hindrance.FORK:
            yield _fork(peer)
        case Hindrance.BOARD_MISSING if peer.is_sealer:
            yield (
                "this sealer lacks part of the board, and signs nothing until it has fetched that. "
                f"Bring a member online that has it. If none has, see {_RECOVER}"
            )
        case Hindrance.EPOCH_MISSED if peer.is_sealer:
            yield (
                "this sealer's board was incomplete, so it votes again only once the others have "
                f"sealed a new epoch. If they cannot without it, see {_RECOVER}"
            )
    keys = {identity.public_key for identity in peer.identities}
    now = roster.members.get(me.serial) if me else roster.named(peer.last_name or "")
    if now and now.key not in keys:
        yield "this key has been replaced, and can change nothing: use the home with the new one"
    elif peer.has_left:
        yield "this peer is no longer a member: it needs a new invite, and a new home"
    elif me and peer.progress.is_excluded:
        yield "this member signed two posts at one place, and is expelled: it needs a new invite"
    elif me and peer.outbox.waiting and peer.is_silenced:
        yield "this member's changes wait for the next epoch, which comes as the run ends"


def _fork(peer: Peer) -> str:
    sealer = peer.group.sole_sealer
    remedy = f"{sealer.name} must run `lightbin group mend`" if sealer else f"see {_RECOVER}"
    return (
        "the group has forked: two different logs were sealed, as when a sealer goes on "
        f"from an old copy of its home. Nothing more is sealed: {remedy}"
    )


def _link_problems(peer: Peer) -> Iterator[str]:
    group, versions = peer.group, peer.link_table.other_versions
    for version in sorted({*versions.values()}):
        names = _listed(m for m in group.members if versions.get(m.key) == version)
        yield (
            f"this peer speaks version {VERSION} of lightbin's protocol, and {names} version "
            f"{version}: upgrade the older"
        )
    if peer.is_sole_sealer or peer.is_linked:
        return
    if peer.router.refusal:
        yield f"another peer turned this one away: {peer.router.refusal}"
    elif not peer.monitor.stall:
        others = _listed(m for m in peer.charter.seats.sealers.values() if m != peer.me)
        yield (
            f"no other member is linked, and sealing needs {others}: check that their nodes run, "
            "and that this one has their addresses"
        )


def _stall_problems(peer: Peer) -> Iterator[str]:
    stall = peer.monitor.stall or Stall(())
    abstaining = [member for member in stall.abstaining if member != peer.me]
    # Whoever speaks another version is there, and needs only the upgrade.
    if absent := [m for m in stall.absent if m.key not in peer.link_table.other_versions]:
        yield (
            f"nothing can be sealed: the group waits for {_listed(absent)}. Start their "
            f"nodes, or check the links to them. If they are gone for good, see {_RECOVER}"
        )
    if abstaining:
        yield (
            f"nothing can be sealed: {_listed(abstaining)} may not vote at present, and "
            "`lightbin status` there says why"
        )


def _seat_problems(peer: Peer) -> Iterator[str]:
    if peer.handover and peer.handover.is_overdue and (absent := peer.handover.absent()):
        yield (
            f"the change of sealers waits for {_listed(absent)}, and until then the present ones "
            "must keep running. Start their nodes, or undo it with `lightbin group appoint`"
        )


def _listed(members: Iterable[Member]) -> str:
    names = [member.name for member in members]
    more = f" and {len(names) - _MOST_NAMES:,} more" * (len(names) > _MOST_NAMES)
    return ", ".join(names[:_MOST_NAMES]) + more or "another peer"
