"""How far a node is, and whom it waits for."""

from dataclasses import dataclass
from functools import partial

from lightbin.node.driver.driver import Driver
from lightbin.node.driver.health import linked_members
from lightbin.protocol.epoch import phases_of

_ALONE_DELAYS = 8


@dataclass(frozen=True)
class Status:
    epoch: int
    height: int
    """Blocks sealed in this epoch."""
    round: int
    """The open round, which is also the number of rounds sealed in this epoch."""
    phase: str
    """What the open round is for, or `idle` if no run is under way."""
    linked: tuple[str, ...]
    """Members heard on a link that is up."""
    waiting_for: tuple[str, ...]
    """Members whose post the open round still lacks."""
    unheard_sealers: tuple[str, ...]
    """While nothing can be sealed: the sealers that the group waits for."""
    unscored: int
    """Objects that wait for a run to begin."""
    lacks_its_vote: bool
    """Whether it is a sealer that may not vote at present, as after a restore."""
    unsealed: int
    """This node's own changes that the board has yet to take."""
    refusal: str | None
    """While it has no link: why another peer last turned it away."""
    problems: tuple[str, ...]
    """Why a change made now could not be sealed, or what else needs a person. None is healthy."""


@dataclass(frozen=True)
class Traffic:
    """Since the node opened."""

    bytes_sent: int
    bytes_received: int
    violations: int
    """Links to members that ended for a breach of the protocol."""
    refused_posts: int


def traffic_of(driver: Driver) -> Traffic:
    violations, refusals = driver.violations.total(), driver.peer.router.refusals.total()
    return Traffic(driver.bytes_sent, driver.bytes_received, violations, refusals)


def status_of(driver: Driver) -> Status:
    peer, replica = driver.peer, driver.replica
    group, round_ = peer.group, replica.ledger.tip.next_round
    is_running = bool(round_.number or replica.rounds.posted(round_))
    phases = phases_of(group)
    return Status(
        *peer.position,
        round_.number,
        phases[min(round_.number, len(phases) - 1)].value if is_running else "idle",
        tuple(member.name for member in linked_members(peer)),
        tuple(map(group.name, sorted(replica.rounds.awaited(round_)) if is_running else ())),
        tuple(member.name for members in peer.monitor.stall or () for member in members),
        len(peer.charter.objects.unscored),
        group.is_sealer(replica.me) and peer.guard.hindrance is not None,
        peer.unsealed_count,
        None if peer.is_linked else peer.router.refusal,
        tuple(driver.problems()),
    )


async def catch_up(driver: Driver) -> None:
    """Ask every link how far the board goes, and wait to get there.

    A claim proves nothing, so the wait lasts only as long as it makes progress.
    """
    peer = driver.peer

    def levels() -> list[bool]:
        reaches = (link.reach for link in peer.link_table.links.values() if not link.is_stranger)
        return [r is not None and (r.epoch, r.height) <= peer.position for r in reaches]

    def is_level() -> bool:
        # No block is sealed without the only sealer, so it is level once it has caught up.
        if peer.group.sealers == (peer.replica.me,) and peer.guard.hindrance is None:
            return peer.guard.is_caught_up
        return any(levels()) and all(levels())

    def progress() -> tuple[int, int]:
        epoch, height = peer.position
        return epoch, -1 if any(levels()) else height

    def has_moved_from(before: tuple[int, int]) -> bool:
        return is_level() or progress() != before

    peer.router.ask_how_far()
    await driver.next_turn()
    while not is_level():
        patience_s = driver.delay_s * (1 if any(levels()) else _ALONE_DELAYS)
        if not await driver.until(partial(has_moved_from, progress()), patience_s):
            break
    await driver.next_turn()
