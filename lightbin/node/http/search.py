"""Finding objects by what a person types: in any case, with or without accents."""

from collections.abc import Callable, Iterable, Mapping
from unicodedata import category, combining, normalize

# Unicode does not take these apart, though people type them without the stroke.
_PLAIN = str.maketrans("øłđħ\u0131\u2019", "oldhi'") | str.maketrans({"æ": "ae", "œ": "oe"})


class _Folding(dict[int, str]):
    """A character at a time, since normalizing a stranger's whole text can take quadratic time."""

    def __missing__(self, code: int) -> str:
        parts = normalize("NFKD", normalize("NFKD", chr(code)).casefold())
        kept = (part for part in parts if not combining(part) and category(part) != "Cf")
        self[code] = folded = "".join(kept).translate(_PLAIN)
        return folded


def matching(
    names: Iterable[str], search: str, details_of: Callable[[str], Mapping[str, str]]
) -> list[str]:
    """Those whose name, or one of whose details, holds the search."""
    folding = _Folding()

    def fold(text: str) -> str:
        return " ".join((text.lower() if text.isascii() else text.translate(folding)).split())

    if not (part := fold(search)):
        return list(names)
    return [
        name
        for name in names
        if part in fold(name) or any(part in fold(text) for text in details_of(name).values())
    ]
