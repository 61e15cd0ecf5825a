"""Opinions for tests of whole groups. A peer's taste is the first letter of its name."""

from collections import Counter
from random import Random


def batch(number, size=60):
    return [f"{number}/{index}" for index in range(size)]


def likes(peer, name):
    return Random(f"{peer[0]} {name}").random() < 0.5


class Examiners(dict):
    """A probe function for each peer, which notes what it is asked."""

    def __init__(self, peers):
        super().__init__()
        self.asked = {}
        for peer in peers:
            self.add(peer)

    def add(self, peer, opinion=likes):
        async def probe(name):
            self.asked[peer][name] += 1
            return opinion(peer, name)

        self[peer], self.asked[peer] = probe, Counter()
        return probe


def wrong(peer, scores, names=None):
    return sum(scores[name].value != likes(peer, name) for name in names or scores)
