"""Random numbers that are the same on every machine: the ChaCha20 key stream of a seed."""

import numpy as np
from cryptography.hazmat.primitives.ciphers import Cipher
from cryptography.hazmat.primitives.ciphers.algorithms import ChaCha20
from numpy.typing import NDArray

from lightbin.crypto.hashing import digest

_COUNTER_AND_NONCE = bytes(16)


class RandomStream:
    def __init__(self, label: str, *seed: bytes | int) -> None:
        key = digest(label, *seed)
        self._cipher = Cipher(ChaCha20(key, _COUNTER_AND_NONCE), mode=None).encryptor()

    def take(self, count: int) -> bytes:
        return self._cipher.update(bytes(count))

    def words(self, count: int) -> NDArray[np.int64]:
        """The next `count` little-endian 32-bit numbers."""
        return np.frombuffer(self.take(4 * count), "<u4").astype(np.int64)

    def below(self, bound: int) -> int:
        # 128 bits leave no bias worth rejecting a draw for.
        return int.from_bytes(self.take(16), "little") % bound

    def permutation(self, count: int) -> NDArray[np.int64]:
        return np.argsort(self.words(count), kind="stable")
