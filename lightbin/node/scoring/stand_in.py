"""What a node does for a run in which its application is not scoring.

A round's clock starts only once enough have posted, and an election needs honest entrants. So a
sealer always takes part, if with no budget. That is how one idle server carries a whole group.
"""

import asyncio
import secrets
from functools import partial

from lightbin.node.driver.driver import Driver
from lightbin.node.driver.epochs import Epoch
from lightbin.node.scoring.scorer import Scorer
from lightbin.node.store.journal import Journal
from lightbin.protocol.epoch import Commitments, phases_of
from lightbin.protocol.scoring.strategy import Phase
from lightbin.protocol.wire import encode


async def stand_in(driver: Driver, journal: Journal, scorer: Scorer, *, may_score: bool) -> None:
    def owes_a_post() -> bool:
        replica, round_number = driver.replica, len(driver.epoch.rounds)
        return (
            not scorer.sees_to(driver.epoch)
            and (replica.group.is_sealer(replica.me) or (replica.is_member and not may_score))
            and replica.group is driver.epoch.group
            and replica.pool.next_round_of(replica.me) <= round_number
            and replica.pool.has_room(replica.me, round_number)
            and _is_called_for(driver)
        )

    def is_settled(epoch: Epoch, round_number: int) -> bool:
        return (
            epoch.is_over or epoch.is_void or round_number < len(epoch.rounds) or not owes_a_post()
        )

    given_up_on = None
    while await driver.until(owes_a_post):
        epoch, round_number = driver.epoch, len(driver.epoch.rounds)
        me, duration_s = driver.replica.me, driver.peer.schedule[round_number].duration_s
        secret, budget, _ = await asyncio.to_thread(
            journal.begin, epoch.number, secrets.token_bytes(32), None
        )
        phases = phases_of(epoch.group)
        # The application gets half of a round to come and make the post itself. Like any absent
        # member, it costs the others one wait, and no more until it has been back.
        absence = (epoch.number, scorer.calls)
        is_the_applications = phases[round_number] is Phase.JOIN or (
            budget and phases[round_number] not in (Phase.ELECTION, Phase.SEED)
        )
        is_awaited = may_score and is_the_applications and absence != given_up_on
        if not await driver.until(
            partial(is_settled, epoch, round_number), duration_s / 2 if is_awaited else 0
        ):
            given_up_on = absence if is_awaited else given_up_on
            move = Commitments(phases, me, secret).idle_move(round_number)
            await driver.publish(epoch, round_number, encode(move))


def _is_called_for(driver: Driver) -> bool:
    """Whether a run is under way, or a member with a seat has asked for one."""
    replica = driver.replica
    round_ = replica.ledger.tip.next_round
    asked = replica.rounds.posted(round_) - replica.group.guests
    return bool(round_.number or (asked and driver.peer.charter.objects.unscored))
