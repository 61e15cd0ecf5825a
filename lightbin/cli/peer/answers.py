"""Opinions as people and programs write them: one word, or a row of a table."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from lightbin.cli.layouts import TableLayout
from lightbin.cli.tables.names import spelling_in
from lightbin.errors import InputError
from lightbin.node.http.messages import Opinion, Scale
from lightbin.wording import listing

if TYPE_CHECKING:
    from lightbin.protocol import scale as grading


def choices(scale: Scale) -> str:
    return f"a rating from {scale[0]:g} to {scale[1]:g}, or pass" if scale else "yes, no or pass"


def opinion_in(word: str, scale: Scale) -> Opinion:
    from lightbin.cli.tables.coding import Coding

    coding = Coding(TableLayout(scale=scale, passes=("pass", "p")))
    if not word.strip() or (grade := coding[word]) is None:
        raise InputError(f"{word[:40]!r} is not {choices(scale)}")
    return _opinion_of(grade, coding.scale)


def opinions_in_table(
    path: Path, layout: TableLayout, player: str | None, own_name: str, scale: Scale
) -> dict[str, Opinion]:
    from lightbin.cli.tables.opinions import read_table

    if layout.scale not in (None, scale):
        raise InputError(f"--scale is not the group's, whose opinions are {choices(scale)}")
    table = read_table(path, replace(layout, scale=scale), owner=own_name)
    player = player or (table.players[0] if len(table.players) == 1 else own_name)
    if (player := spelling_in(table.players, player)) not in table.players:
        found = listing(table.players)
        raise InputError(f"{path} has no row {player!r}: give --player one of {found}")
    grades = table.cells[table.players.index(player)].tolist()
    meanings = {grade: _opinion_of(grade, table.scale) for grade in set(grades)}
    return {name: meanings[g] for name, g in zip(table.objects, grades, strict=True) if g}


def _opinion_of(grade: int, scale: grading.Scale | None) -> Opinion:
    import numpy as np

    from lightbin.protocol.scale import NO_OPINION

    if grade == NO_OPINION:
        return None
    return float(scale.ratings(np.array([grade / 1]))[0]) if scale else grade > 0
