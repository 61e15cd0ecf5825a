"""Which of the homes that hold a key may use it.

A home that knows its store to be incomplete takes a new number and claims the key on the board.
Any other home of that key stops when it sees the claim, unless it was made later, or is itself an
old copy that has yet to claim.
"""

from msgspec import Struct

from lightbin.protocol.charter.acts import ClaimKey

Place = tuple[int, int]
"""An epoch, and a slot in it."""

FOUNDING_NUMBER = 0


class Incarnation(Struct, frozen=True, array_like=True):
    number: int = FOUNDING_NUMBER
    """Any other is random, and has to be claimed."""
    made_at_ms: int = 0
    """When the home was restored. A copy has the time of its original."""
    incomplete_from: Place = (0, 0)
    """Where the key first signed something that this store lacked."""
    floor: Place = (0, 0)
    """The board is known to go at least this far."""
    is_fenced: bool = False

    def is_named_by(self, claim: ClaimKey | None) -> bool:
        return self.number == (claim.incarnation if claim else None)

    def yields_to(self, claim: ClaimKey, place: Place) -> bool:
        """For a home whose own claim is not sealed yet.

        If it lacked nothing until the other claim was made, it is the home that was replaced.
        """
        return claim.made_at_ms > self.made_at_ms or place <= self.incomplete_from
