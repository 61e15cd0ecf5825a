"""What a node says between the rounds, shown to an adversary as the moves that it knows."""

from lightbin.protocol.board.posts import NO_HASH
from lightbin.protocol.charter.acts import Notice, Offer
from lightbin.protocol.moves import Join, Report, read_move
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.wire import encode
from lightbin.testnet.adversaries.base import Adversary
from lightbin.testnet.adversaries.knowledge import Situation


def rewrite_notice(adversary: Adversary, notice: Notice, situation: Situation) -> Notice | None:
    """An offer of probes is a `Join`, of which only the budget counts."""
    if not isinstance(notice, Offer):
        return notice
    join = adversary.rewrite(Join(NO_HASH, NO_HASH, notice.probes), Phase.JOIN, situation)
    return Offer(join.budget) if isinstance(join, Join) and read_move(encode(join)) else None


def publication(adversary: Adversary, late: Report | None, situation: Situation) -> Report | None:
    """Answers that have missed their round are a report of work."""
    report = late and adversary.rewrite(late, Phase.WORK, situation)
    if not (isinstance(report, Report) and read_move(encode(report))):
        return None
    return report if 0 < len(report.objects) == len(report.grades) else None
