"""The numbers by which one epoch's replica knows its links."""

from lightbin.protocol.group import Group


class LinkNumbers:
    """A member's is its id. Other callers borrow one of those past an observer's own."""

    def __init__(self, group: Group) -> None:
        self.keys = [*(member.key for member in group.members), b""]
        self.numbers = dict(group.member_with_key)
        self._members = group.member_with_key
        self._free: list[int] = []

    def lend(self, key: bytes) -> int:
        if key not in self.numbers:
            if not self._free:
                self._free.append(len(self.keys))
                self.keys.append(key)
            self.numbers[key] = number = self._free.pop()
            self.keys[number] = key
        return self.numbers[key]

    def release(self, key: bytes) -> None:
        if key not in self._members:
            self._free.append(self.numbers.pop(key))
