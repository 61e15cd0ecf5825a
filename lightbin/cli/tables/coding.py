"""What a cell's text means as an opinion."""

import math

from lightbin.cli.layouts import Code, TableLayout
from lightbin.cli.tables.cells import number_in
from lightbin.errors import InputError
from lightbin.protocol.names import canonical
from lightbin.protocol.scale import NO_OPINION, TOP_GRADE, Scale, grade_of

_BLANKS = ("", "na", "n/a", "#n/a", "nan", "null")
_USUAL = dict.fromkeys(["1", "yes", "y", "true"], TOP_GRADE)
_USUAL |= dict.fromkeys(["0", "no", "n", "false"], -TOP_GRADE)
_ALL_ELSE = "*"


class Coding(dict[str, int | None]):
    """The grade for each spelling of a cell, worked out once. `None` if it is not an opinion."""

    def __init__(self, layout: TableLayout) -> None:
        self.scale = Scale(*layout.scale) if layout.scale else None
        self._is_named = bool(layout.likes or layout.dislikes)
        if self.scale:
            self.scale.check()
            if self._is_named:
                raise InputError("--likes and --dislikes are for tables without a --scale")
        if self._is_named and not (layout.likes and layout.dislikes):
            raise InputError("--likes and --dislikes go together")

        self._grades = {_plain(blank): NO_OPINION for blank in _BLANKS}
        if not (self.scale or self._is_named):
            self._grades |= {_plain(code): grade for code, grade in _USUAL.items()}
        named: dict[str | float, int] = {}
        meanings = (
            (layout.likes, TOP_GRADE),
            (layout.dislikes, -TOP_GRADE),
            (layout.passes, NO_OPINION),
        )
        for codes, grade in meanings:
            for code in codes:
                if named.setdefault(_plain(code), grade) != grade:
                    raise InputError(f"{code!r} is in two of --likes, --dislikes and --passes")
        self._grades |= named

    def __missing__(self, cell: str) -> int | None:
        code = _plain(cell)
        grade = self._grades.get(code)
        if grade is None and self.scale and isinstance(code, float):
            grade = grade_of(code, self.scale)
        self[cell] = self._grades.get(_ALL_ELSE) if grade is None else grade
        return self[cell]

    def is_value(self, cell: str) -> bool:
        """Whether the cell is a number or a code in its own right, not one of all that are left."""
        code = _plain(cell)
        return isinstance(code, float) or code in self._grades

    def refusal(self, line: int, column: str, cell: str, hint: str = "") -> InputError:
        if self.scale:
            low, high = self.scale.low, self.scale.high
            wanted = f"a rating from {low:g} to {high:g}, or empty; --passes names other blanks"
        elif self._is_named:
            wanted = "in --likes, --dislikes or --passes"
        else:
            wanted = (
                "1 (like), 0 (dislike) or empty (no opinion); name other codes with --likes, "
                "--dislikes and --passes, or ratings with --scale"
            )
        return InputError(f"line {line}, column {column!r}: {cell[:40]!r} is not {wanted}{hint}")


def _plain(code: Code) -> str | float:
    number = number_in(str(code))
    if number is None or math.isnan(number):
        return canonical(str(code).strip()).casefold()
    return number
