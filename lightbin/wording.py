"""Small phrases for messages that people read."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

_MOST_LISTED = 8
_MOST_CHOICES = 20


def listing(names: Sequence[str]) -> str:
    shown = list(names[:_MOST_LISTED])
    if len(names) > _MOST_LISTED:
        shown.append(f"{len(names) - _MOST_LISTED} more")
    if len(shown) < 2:
        return shown[0] if shown else "nobody"
    return f"{', '.join(shown[:-1])} and {shown[-1]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_bytes(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1000:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.3g} GiB"


def suggestion(wrong: str, choices: Iterable[str]) -> str:
    """The end of a message about a word that is none of `choices`."""
    names = list(choices)
    if close := get_close_matches(wrong.lower(), names, n=1):
        return f"did you mean {close[0]!r}?"
    more = ", ..." if len(names) > _MOST_CHOICES else ""
    return f"choose from {', '.join(names[:_MOST_CHOICES])}{more}"
