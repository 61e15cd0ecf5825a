"""Where members listen. Each signs its own address, and peers pass on the newest that they know.

This goes by gossip and not by the board, since it is needed most when there is no quorum.
"""

from collections.abc import Container, Iterable

from lightbin.crypto.keys import Identity, is_signed_by
from lightbin.protocol.group import statement
from lightbin.protocol.link.frames import SignedAddress
from lightbin.protocol.wire import Violation


class Directory:
    def __init__(self, group_id: bytes, stored: Iterable[SignedAddress]) -> None:
        self._group_id = group_id
        self.records = {record.key: record for record in stored}
        self._news: dict[bytes, SignedAddress] = {}
        self._forgotten: list[bytes] = []

    def announce(self, identity: Identity, address: str, least_version: int) -> None:
        old = self.records.get(identity.public_key)
        if not old or old.address != address:
            version = max(least_version, old.version + 1 if old else 0)
            signature = identity.sign(self._statement(version, address))
            self._keep(SignedAddress(identity.public_key, version, address, signature))

    def take(self, records: Iterable[SignedAddress], members: Container[bytes]) -> None:
        for record in records:
            old = self.records.get(record.key)
            if record.key in members and (not old or old.version < record.version):
                signed = self._statement(record.version, record.address)
                if not is_signed_by(record.key, signed, record.signature):
                    raise Violation("bad signature on an address")
                self._keep(record)

    def take_news(self) -> tuple[list[SignedAddress], list[bytes]]:
        """The records that are new, and the keys that are forgotten."""
        news, forgotten, self._news, self._forgotten = self._news, self._forgotten, {}, []
        return list(news.values()), forgotten

    def keep_only(self, keys: Container[bytes]) -> None:
        for key in [key for key in self.records if key not in keys]:
            self._forgotten.append(key)
            self._news.pop(key, None)
            del self.records[key]

    def _keep(self, record: SignedAddress) -> None:
        self.records[record.key] = self._news[record.key] = record

    def _statement(self, version: int, address: str) -> bytes:
        # An address outlasts epochs.
        return statement(self._group_id, 0, "address", version.to_bytes(8) + address.encode())
