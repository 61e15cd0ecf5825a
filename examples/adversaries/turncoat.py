"""An adversary as a class: `--byzantine python=turncoat.py:2`."""

from lightbin.protocol.moves import Report
from lightbin.testnet.adversaries import Adversary


class Turncoat(Adversary):
    """Works honestly for three deals, and then inverts every report."""

    def rewrite(self, move, phase, situation):
        if isinstance(move, Report) and situation.deals_left < 7:
            return Report(move.objects, tuple(-grade for grade in move.grades))
        return move
