"""Where a testnet reaches into a node: to hold it back, to cut its links, or to make it lie."""

import secrets
from typing import TYPE_CHECKING

from lightbin.node.net.transports import Listen
from lightbin.protocol.board.replica import Replica
from lightbin.protocol.charter.acts import Notice
from lightbin.protocol.moves import Move, Report
from lightbin.protocol.peer import NewReplica
from lightbin.protocol.scoring.public import PublicState

if TYPE_CHECKING:
    from lightbin.node.driver.driver import Driver


class Hooks:
    """As they are here, they change nothing. The public state stands still while one is awaited."""

    new_replica: NewReplica = Replica
    sends = True

    def attach(self, driver: Driver) -> None:
        """Called as the node opens."""

    def wrap_listen(self, listen: Listen) -> Listen:
        return listen

    def new_secret(self, epoch: int) -> bytes:
        return secrets.token_bytes(32)

    async def before_turn(self, public: PublicState) -> None:
        """Until it returns, the node neither posts in the open round nor lets it close."""

    async def rewrite(self, move: Move, public: PublicState) -> Move | None:
        return move

    async def rewrite_notice(self, notice: Notice, public: PublicState) -> Notice | None:
        return notice

    async def publication(self, late: Report | None, public: PublicState) -> Report | None:
        """What to publish in this turn, given the answers that have missed their round."""
        return late
