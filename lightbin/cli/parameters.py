"""How an option is declared, and the kinds of value that several commands take.

The parameter `uses: Annotated[Count, option("how many may join")] = 1` is all of `--uses N`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, dataclass_transform

from cyclopts import Parameter, convert
from cyclopts.annotations import resolve

_LARGEST_NUMBER = 2**63 - 1
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


def _default_in_words(value: object) -> object:
    if value is False or value in ((), ""):
        return None
    return " ".join(map(str, value)) if isinstance(value, tuple) else value


DEFAULTS = Parameter(
    # Left to itself, cyclopts would take `none` for an absent value, and `[...]` for JSON.
    converter=lambda hint, tokens: convert(resolve(hint), tokens),
    json_list=False,
    json_dict=False,
    negative=(),
    allow_repeating=True,
    show_default=_default_in_words,
)


def option(help_text: str, metavar: str | None = None, **settings: Any) -> Parameter:
    if metavar:  # Otherwise the type's own stays.
        settings["metavar"] = metavar
    return Parameter(help=help_text, **settings)


def several(help_text: str, metavar: str) -> Parameter:
    """For `--sealers A B`. Any other sequence is given by repeating its option."""
    return option(help_text, f"{metavar}...", consume_multiple=1)


@dataclass_transform(frozen_default=True, kw_only_default=True)
def option_group[T](cls: type[T]) -> type[T]:
    """Its fields are options of each command that has a parameter of this type."""
    return Parameter(name="*")(dataclass(frozen=True, kw_only=True)(cls))


def parsed_by(parse: Callable[[str], object], metavar: str) -> Parameter:
    """`parse` refuses a word with a `ValueError` that says what the option needs."""
    return Parameter(
        converter=lambda _, tokens: parse(tokens[-1].value), metavar=metavar, n_tokens=1
    )


def each_parsed_by(parse: Callable[[str], object], metavar: str) -> Parameter:
    """For an option that takes several values, or is repeatable."""
    return Parameter(
        converter=lambda _, tokens: [parse(token.value) for token in tokens],
        metavar=metavar,
        n_tokens=-1,
    )


def whole_number(text: str, least: int) -> int:
    if not text.isdecimal() or not least <= int(text) <= _LARGEST_NUMBER:
        raise ValueError(f"needs a whole number from {least} up, not {text!r}")
    return int(text)


def at_least(least: int) -> Parameter:
    return parsed_by(lambda text: whole_number(text, least), "N")


def _seconds(text: str) -> float:
    parts = re.findall(r"([0-9]{1,6}(?:\.[0-9]+)?)(ms|[smhdw])", text)
    if not parts or "".join(map("".join, parts)) != text:
        raise ValueError(f"needs a time such as 500ms, 15s, 1h30m or 2d, not {text!r}")
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)


WholeNumber = Annotated[int, at_least(0)]
Count = Annotated[int, at_least(1)]
Seconds = Annotated[
    float, parsed_by(_seconds, "TIME"), Parameter(show_default=lambda s: s and f"{s:g}s")
]
File = Annotated[Path, Parameter(metavar="FILE")]
Folder = Annotated[Path, Parameter(metavar="DIR")]
Name = Annotated[str, Parameter(metavar="NAME")]

Out = Annotated[Folder, option("for the results")]
Jobs = Annotated[Count | None, option("processes (default: one a core)")]
Top = Annotated[Count | None, option("the first N rows (default: 20 on a terminal, else all)")]
