"""The reports on objects that have left the window."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec.msgpack import decode

from lightbin.node.store.journal import Journal
from lightbin.protocol.scoring.adaptive.survey import Changes
from lightbin.protocol.scoring.adaptive.tables import Entry
from lightbin.protocol.wire import encode

_LastWords = dict[int, tuple[int, int, int]]
"""By member: the grade, kind and round of its latest report."""


class ReportArchive:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._unsaved: dict[int, bytes] = {}

    def reports_on(self, numbers: Sequence[int]) -> Iterator[Entry]:
        for number, words in self._last_words(numbers).items():
            yield from ((member, number, *word) for member, word in words.items())

    def take(self, changes: Changes) -> list[int]:
        """In any order, and as often as they come. Returns the objects."""
        evicted = (entry for _, entries in changes.evicted for entry in entries.tolist())
        if not (entries := [*evicted, *changes.late]):
            return []
        words = self._last_words(list({entry[1] for entry in entries}))
        for member, number, grade, kind, round_ in entries:
            if round_ >= words[number].get(member, (0, 0, -1))[2]:
                words[number][member] = grade, kind, round_
        self._unsaved |= {number: encode(each) for number, each in words.items()}
        return list(words)

    def forget_before(self, round_: int) -> list[int]:
        """Returns the objects that have lost reports."""
        self.save()
        touched: dict[int, bytes] = {}
        for number, raw in self._journal.all_reports():
            words: _LastWords = decode(raw)
            if len(kept := {m: word for m, word in words.items() if word[2] >= round_}) < len(
                words
            ):
                touched[number] = encode(kept) if kept else b""
        self._journal.keep_reports(touched)
        return list(touched)

    def save(self) -> None:
        self._journal.keep_reports(self._unsaved)
        self._unsaved = {}

    def _last_words(self, numbers: Iterable[int]) -> dict[int, _LastWords]:
        stored, unsaved = self._journal.reports(numbers := list(numbers)), self._unsaved
        return {n: decode(raw) if (raw := unsaved.get(n) or stored.get(n)) else {} for n in numbers}
