"""Names that differ only in Unicode normal form are one name, and its first spelling stands."""

from collections.abc import Collection

from lightbin.protocol.names import canonical


class EmptyNameError(Exception):
    pass


class Numbering(dict[str, int]):
    """The number of the name in a cell, in order of appearance. `names` has their spellings."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, cell: str) -> int:
        if not (name := cell.strip()):
            raise EmptyNameError
        number = new = len(self.names)
        if name != cell or not name.isascii():
            number = self.setdefault(canonical(name), new)
        if number == new:
            self.names.append(name)
        self[cell] = number
        return number

    def has(self, name: str) -> bool:
        return canonical(name) in self


def spelling_in(names: Collection[str], name: str) -> str:
    """As `names` spell it, or else unchanged."""
    if name in names:
        return name
    wanted = canonical(name)
    return next((other for other in names if canonical(other) == wanted), name)
