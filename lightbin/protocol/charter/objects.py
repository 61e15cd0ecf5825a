"""A group's objects. Names that differ only in Unicode normal form are one, as first spelt."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from lightbin.protocol.limits import MAX_OBJECTS
from lightbin.protocol.names import canonical
from lightbin.protocol.versions import Rules


class ObjectSet(Struct, array_like=True, dict=True):
    live: dict[str, None]
    """Those that are not retired, oldest first."""
    unscored: dict[str, None]
    """Those that wait for a run."""

    def __post_init__(self) -> None:
        self.name_bytes = sum(len(name.encode()) for name in self.live)
        # Most names are canonical, and need no entry. Version 1 let in several spellings of one.
        self._spellings: dict[str, list[str]] = {}
        for name in self.live:
            self._index(name)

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

    def add(self, names: Iterable[str], rules: Rules, *, again: bool) -> None:
        for name in names:
            if known := self._same_as(name, rules):
                if again:
                    self.unscored[known[0]] = None
            elif self.has_room(1, size := len(name.encode()), rules):
                self.live[name] = self.unscored[name] = None
                self.name_bytes += size
                self._index(name)

    def has_room(self, count: int, name_bytes: int, rules: Rules) -> bool:
        return (
            len(self.live) + count <= MAX_OBJECTS
            and self.name_bytes + name_bytes <= rules.max_object_name_bytes
        )

    def retire(self, names: Iterable[str], rules: Rules) -> None:
        for name in (known for asked in names for known in self._same_as(asked, rules)):
            del self.live[name]
            self.unscored.pop(name, None)
            self.name_bytes -= len(name.encode())
            if (key := canonical(name)) != name:
                self._spellings[key].remove(name)
                if not self._spellings[key]:
                    del self._spellings[key]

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
