"""Names as the page shows them. They are users' text: long, alike, or written right to left."""

import re
from collections import Counter
from collections.abc import Sequence

from markupsafe import Markup, escape

_LONGEST_LABEL = 20
_HEAD, _TAIL = 9, 10
# Controls, and what would turn the text around a name. Joiners are a part of ordinary writing.
_UNSEEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Names:
    def __init__(self, names: Sequence[str]) -> None:
        self._names = [_spelt_out(name) for name in names]
        labels = [_shortened(name) for name in self._names]
        uses = Counter(labels)
        self._labels = [
            label if uses[label] == 1 else f"{label} #{number}"
            for number, label in enumerate(labels, 1)
        ]
        self._awkward = {
            name: number
            for number, name in enumerate(names)
            if name != self._labels[number] or not name.isascii()
        }
        longest_first = sorted(self._awkward, key=len, reverse=True)
        self._pattern = re.compile(rf"(?<!\w)({'|'.join(map(re.escape, longest_first))})(?!\w)")

    def full(self, number: int) -> Markup:
        return Markup("<bdi>{}</bdi>").format(self._names[number])

    def label(self, number: int) -> Markup:
        """It is short, and unlike any other."""
        name, label = self._names[number], self._labels[number]
        if label == name:
            return self.full(number)
        return Markup('<bdi title="{}">{}</bdi>').format(name, label)

    def within(self, text: str) -> Markup:
        """A plain sentence, with a label for each name in it that needs one."""
        if not self._awkward:
            return escape(text)
        parts = self._pattern.split(text)
        parts[1::2] = [self.label(self._awkward[name]) for name in parts[1::2]]
        return Markup().join(parts)


def _spelt_out(name: str) -> str:
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), name)


def _shortened(name: str) -> str:
    return name if len(name) <= _LONGEST_LABEL else f"{name[:_HEAD]}…{name[-_TAIL:]}"
