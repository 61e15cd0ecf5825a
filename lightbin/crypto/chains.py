"""Hash chains: one anchor commits to a sequence of secrets that are revealed in turn."""

from lightbin.crypto.hashing import digest


class HashChain:
    def __init__(self, secret: bytes, owner: int, length: int) -> None:
        links = [secret]
        for _ in range(length):
            links.append(link_before(links[-1], owner))
        self.anchor, *self.links = reversed(links)


def link_before(link: bytes, owner: int) -> bytes:
    # The owner is hashed in, so that nobody can commit to a copy of another's chain.
    return digest("chain link", owner, link)
