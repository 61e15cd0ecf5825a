"""Names that differ only in Unicode normal form are one name, and its first spelling stands."""

from collections.abc import Collection
from unicodedata import normalize

# Normalizing a run of accents takes quadratic time.
_LONGEST_NORMALIZED_CHARS = 1024


class EmptyNameError(Exception):
    pass


def normal_form(name: str) -> str:
    return normalize("NFC", name) if len(name) <= _LONGEST_NORMALIZED_CHARS else name


class Numbering(dict[str, int]):
    """The number of the name in a cell, in order of appearance. `names` has their spellings."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, cell: str) -> int:
        if not (name := cell.strip()):
            raise EmptyNameError
        number = new = len(self.names)
        if name != cell or not name.isascii():
            number = self.setdefault(normal_form(name), new)
        if number == new:
            self.names.append(name)
        self[cell] = number
        return number

    def has(self, name: str) -> bool:
        return normal_form(name) in self


def spelling_in(names: Collection[str], name: str) -> str:
    """As `names` spell it, or else unchanged."""
    if name in names:
        return name
    wanted = normal_form(name)
    return next((other for other in names if normal_form(other) == wanted), name)
