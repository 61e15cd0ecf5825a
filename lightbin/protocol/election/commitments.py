"""The hash chains that members commit to, as they make them and as others follow them."""

from collections.abc import Mapping

from lightbin.crypto.chains import HashChain, link_before
from lightbin.crypto.hashing import digest
from lightbin.protocol.limits import MAX_DEALS_PER_EPOCH

_LEAST_BALLOTS = 13


class Commitments:
    """A member's two chains for one epoch."""

    def __init__(self, me: int, secret: bytes, stages: int = 0) -> None:
        """Only an election among over 8,192 members has more `stages` than every chain serves."""
        self.ballots = HashChain(digest("ballots", secret), me, max(stages, _LEAST_BALLOTS))
        self.seed_shares = HashChain(digest("seed shares", secret), me, MAX_DEALS_PER_EPOCH)


def honoured(latest: Mapping[int, bytes], revealed: Mapping[int, bytes]) -> dict[int, bytes]:
    """The revealed links that continue their owners' chains. Whoever withholds is out."""
    return {
        member: revealed[member]
        for member, previous in latest.items()
        if member in revealed and link_before(revealed[member], member) == previous
    }
