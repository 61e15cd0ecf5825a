"""A group's objects. Names that differ only in Unicode normal form are one, as first spelt."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from msgspec import Struct, structs
from msgspec.msgpack import decode

from lightbin.errors import InputError
from lightbin.protocol.charter.details import Details, are_within_limits
from lightbin.protocol.limits import MAX_OBJECT_NAME_BYTES, MAX_OBJECTS
from lightbin.protocol.names import canonical
from lightbin.protocol.versions import LATEST_RULES, Rules
from lightbin.protocol.wire import encode


class ObjectSet(Struct, array_like=True, dict=True):
    live: dict[str, int]
    """Those that are not retired, oldest first, with their numbers. No number is given twice."""
    unscored: dict[str, None]
    """Those that were added since round 0 last closed, or that were too many for one run."""
    count: int
    """Of the numbers given."""
    packed_details: dict[int, bytes] = {}
    """By number. As dictionaries they could take thirty times the memory that is charged."""

    def __post_init__(self) -> None:
        self.names = {number: name for name, number in self.live.items()}
        """Also of those retired in this epoch."""
        self._retired: list[int] = []
        self.name_bytes = sum(len(name.encode()) for name in self.live)
        """With those of the details."""
        self.name_bytes += sum(map(len, self.packed_details.values()))
        # Most names are canonical, and need no entry. Version 1 let in several spellings of one.
        self._spellings: dict[str, list[str]] = {}
        for name in self.live:
            self._index(name)

    def become(self, other: ObjectSet) -> None:
        self.live, self.unscored, self.count, self.packed_details = structs.astuple(other)
        vars(self).update(vars(other))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.spelling(name) is not None

    def __iter__(self) -> Iterator[str]:
        if not self._spellings:
            return iter(self.live)
        return (name for name in self.live if self.spelling(name) == name)

    def __len__(self) -> int:
        return len(self.live) - sum(len(self._all_spellings(key)) - 1 for key in self._spellings)

    def spelling(self, name: str) -> str | None:
        """How the group spells the name, if it has such an object."""
        return next(iter(self._all_spellings(name)), None)

    def number(self, name: str) -> int | None:
        return self.live.get(self.spelling(name) or "")

    def numbered(self) -> dict[str, int]:
        return {name: self.live[name] for name in self} if self._spellings else dict(self.live)

    def live_name(self, number: int) -> str | None:
        name = self.names.get(number, "")
        return name if self.live.get(name) == number else None

    def add(self, names: Iterable[str], rules: Rules, *, again: bool) -> list[int]:
        """Returns the numbers of those that are added again."""
        repeated, first_new = [], self.count
        for name in names:
            if known := self._same_as(name, rules):
                if again and self.live[known[0]] < first_new:
                    self.unscored[known[0]] = None
                    repeated.append(self.live[known[0]])
            elif self.has_room(1, size := len(name.encode()), rules):
                self.live[name], self.unscored[name], self.names[self.count] = (
                    self.count,
                    None,
                    name,
                )
                self.count += 1
                self.name_bytes += size
                self._index(name)
        return repeated

    def details(self, name: str) -> Details:
        packed = self.packed_details.get(self.live.get(self.spelling(name) or "", -1))
        return decode(packed, type=Details) if packed else {}

    def describe(
        self, described: Iterable[tuple[str, Details]], rules: Rules, *, again: bool
    ) -> None:
        for name, details in described:
            if (number := self.number(name)) is None or not (
                details and are_within_limits(details)
            ):
                continue
            packed, before = encode(details), self.packed_details.get(number, b"")
            if (again or not before) and self.has_room(0, len(packed) - len(before), rules):
                self.packed_details[number] = packed
                self.name_bytes += len(packed) - len(before)

    def has_room(self, count: int, name_bytes: int, rules: Rules) -> bool:
        return (
            len(self.live) + count <= MAX_OBJECTS
            and self.name_bytes + name_bytes <= rules.max_object_name_bytes
        )

    def check_room_for(self, described: Mapping[str, Details]) -> None:
        new = [name for name in described if name not in self]
        size = sum(len(name.encode()) for name in new) + sum(
            len(encode(details))
            for name, details in described.items()
            if details and self.number(name) not in self.packed_details
        )
        if size and not self.has_room(len(new), size, LATEST_RULES):
            raise InputError(
                f"a group has at most {MAX_OBJECTS:,} objects, with {MAX_OBJECT_NAME_BYTES:,} "
                "bytes of names and details: retire some first"
            )

    def retire(self, names: Iterable[str], rules: Rules) -> list[int]:
        """Returns their numbers."""
        before = len(self._retired)
        for name in (known for asked in names for known in self._same_as(asked, rules)):
            self._retired.append(self.live.pop(name))
            self.unscored.pop(name, None)
            self.name_bytes -= len(name.encode())
            self.name_bytes -= len(self.packed_details.pop(self._retired[-1], b""))
            if (key := canonical(name)) != name:
                self._spellings[key].remove(name)
                if not self._spellings[key]:
                    del self._spellings[key]
        return self._retired[before:]

    def forget_the_retired(self) -> None:
        while self._retired:
            del self.names[self._retired.pop()]

    def take_run(self, members: int, rules: Rules) -> tuple[str, ...]:
        """The oldest that wait, as many as one run may score."""
        most = min(rules.max_run_objects, rules.max_run_cells // members)
        run = tuple(islice(self.unscored, most))
        self.unscored = dict.fromkeys(islice(self.unscored, most, None))
        return run

    def _same_as(self, name: str, rules: Rules) -> list[str]:
        key = rules.name_key(name)
        return [known for known in self._all_spellings(name) if rules.name_key(known) == key]

    def _all_spellings(self, name: str) -> list[str]:
        key = canonical(name)
        return [key] * (key in self.live) + self._spellings.get(key, [])

    def _index(self, name: str) -> None:
        if (key := canonical(name)) != name:
            self._spellings.setdefault(key, []).append(name)
