"""How far a node is, and whom it waits for."""

from dataclasses import dataclass
from functools import partial

from lightbin.node.driver.driver import Driver
from lightbin.node.driver.health import linked_members
from lightbin.protocol.scoring.phases import Phase
from lightbin.values import Status

_ALONE_DELAYS = 8


@dataclass(frozen=True)
class Traffic:
    """Since the node opened."""

    bytes_sent: int
    bytes_received: int
    violations: int
    """Links to members that ended for a breach of the protocol."""
    refused_posts: int


def traffic_of(driver: Driver) -> Traffic:
    links, refusals = driver.connections, driver.peer.router.refusals.total()
    return Traffic(links.bytes_sent, links.bytes_received, links.violations.total(), refusals)


def status_of(driver: Driver, phase: Phase, unscored: int) -> Status:
    peer, progress = driver.peer, driver.peer.progress
    if not (progress.round or progress.posted):
        phase = Phase.IDLE
    awaited = () if phase is Phase.IDLE else sorted(progress.awaited)
    return Status(
        *(progress.epoch, progress.height, progress.round, phase.value),
        tuple(member.name for member in linked_members(peer)),
        tuple(map(peer.group.name, awaited)),
        tuple(member.name for members in peer.monitor.stall or () for member in members),
        unscored,
        peer.is_sealer and peer.guard.hindrance is not None,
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
        if peer.is_sole_sealer and peer.guard.hindrance is None:
            return peer.guard.is_caught_up
        return any(levels()) and all(levels())

    def progress() -> tuple[int, ...]:
        epoch, height = peer.position
        return epoch, -1 if any(levels()) else height, 0 if any(levels()) else driver.sync_steps

    def has_moved_from(before: tuple[int, ...]) -> bool:
        return is_level() or progress() != before

    peer.router.ask_how_far()
    await driver.next_turn()
    while not is_level():
        wait_s = driver.delay_s * (1 if any(levels()) else _ALONE_DELAYS)
        if not await driver.until(partial(has_moved_from, progress()), wait_s):
            break
    await driver.next_turn()
