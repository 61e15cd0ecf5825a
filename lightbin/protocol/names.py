"""Names of members, objects, topics and graphs: which are valid, and which are the same."""

from collections import Counter
from collections.abc import Collection, Iterable
from itertools import groupby
from unicodedata import is_normalized, normalize, ucd_3_2_0

from lightbin.errors import InputError
from lightbin.protocol.limits import MAX_NAME_CHARS


def canonical(name: str) -> str:
    """The form in which names are compared: Unicode's NFC.

    Each Python knows other characters, and all peers must agree. So those that are newer than
    Unicode 3.2, which every Python has a table of, stay as they are.
    """
    # Normalizing takes quadratic time at worst, and nothing this long is any name.
    if len(name) > 4 * MAX_NAME_CHARS or is_normalized("NFC", name):
        return name
    pieces = groupby(name, lambda character: ucd_3_2_0.category(character) != "Cn")
    return "".join(normalize("NFC", "".join(p)) if is_old else "".join(p) for is_old, p in pieces)


def check_names(what: str, names: Collection[str], most: int) -> None:
    if isinstance(names, str):
        raise InputError(f"give a list of {what}s, not the string {names[:40]!r}")
    if len(names) > most:
        raise InputError(f"a group has at most {most:,} {what}s, not {len(names):,}")
    for name in names:
        if not (isinstance(name, str) and 1 <= len(name) <= MAX_NAME_CHARS and is_text(name)):
            raise InputError(
                f"{what} names are text of 1 to {MAX_NAME_CHARS} characters: {name!r:.40}"
            )


def check_distinct(what: str, names: Iterable[str]) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise InputError(f"{count} {what}s are named {name!r}")


def is_text(name: str) -> bool:
    """Python stands a lone surrogate in for each byte of a file name that is not UTF-8."""
    return name.isascii() or name.encode(errors="replace").decode() == name
