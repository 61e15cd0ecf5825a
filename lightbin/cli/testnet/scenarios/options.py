"""Options that override a scenario file."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Annotated, Literal

from cyclopts import Parameter

from lightbin.cli.layouts import TableLayout
from lightbin.cli.parameters import (
    Count,
    File,
    Name,
    WholeNumber,
    each_parsed_by,
    option,
    option_group,
    parsed_by,
    whole_number,
)
from lightbin.cli.testnet.scenarios.keys import read_value
from lightbin.node.net.transports import TransportName


def _assignment(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not (key and equals):
        raise ValueError(f"needs a name, then = and a value, not {text!r}")
    return key.strip(), value


def _adversary(text: str) -> tuple[str, int]:
    name, _, count = text.rpartition(":")
    if not (name and count.isdecimal()):
        raise ValueError(f"needs NAME:COUNT, such as hijack:2, not {text!r}")
    return name, int(count)


def _budgets(text: str) -> list[int]:
    return [whole_number(budget, 1) for budget in text.split("/")]


Assignments = Annotated[Sequence[tuple[str, str]], each_parsed_by(_assignment, "KEY=VALUE")]
Seed = Annotated[WholeNumber | None, option("fix all randomness (default: a new seed)")]
Transport = Annotated[TransportName | None, option("default: libp2p where installed")]
_Adversaries = Annotated[Sequence[tuple[str, int]], each_parsed_by(_adversary, "NAME:COUNT")]
_Budgets = Annotated[list[int] | None, parsed_by(_budgets, "K")]


@Parameter(group="Generated opinions, without --data")
@option_group
class GeneratorOptions:
    objects: Annotated[Count | None, option("how many objects (default: 1000)")] = None
    clusters: Annotated[Count | None, option("how many tastes (default: 2)")] = None
    flips: Annotated[WholeNumber | None, option("a peer's own deviations (default: 8)")] = None


@option_group
class ScenarioOptions:
    """One that is named as a key of `Spec` sets that key, and needs no more code."""

    seed: Seed = None
    data: Annotated[File | None, option("true opinions, a row a player")] = None
    peers: Annotated[Count | None, option("the first N players (default: all, or 16)")] = None
    budget: Annotated[
        _Budgets, option("most probes a peer (default: objects / 4); K1/K2/... are taken in turn")
    ] = None
    arrive: Annotated[
        Count | None, option("objects arrive N at a time, as a stream (default: one batch)")
    ] = None
    byzantine: Annotated[
        _Adversaries, option("the last COUNT players play one of `lightbin adversaries`")
    ] = ()
    allow_broken_adversaries: Annotated[
        bool | None, option("do not fail the run if one crashes or never takes part")
    ] = None
    tolerate: Annotated[WholeNumber | None, option("3F + 1 sealers (default: all)", "F")] = None
    mechanism: Annotated[Name | None, option("as for `reputation` (default: hybrid)")] = None
    strategy: Annotated[Literal["adaptive", "paper"] | None, option("default: adaptive")] = None
    constants: Annotated[
        Literal["scaled", "printed"] | None, option("for --strategy paper (default: scaled)")
    ] = None
    constant: Annotated[Assignments, option("for --strategy paper, such as b=2")] = ()
    set: Annotated[Assignments, option("any key of a scenario; repeatable")] = ()
    generator: GeneratorOptions = GeneratorOptions()
    layout: TableLayout = TableLayout()

    def overrides(self) -> Iterator[tuple[str, object]]:
        """Dotted keys of a scenario, and their values."""
        special = ("data", "byzantine", "constant", "set", "generator", "layout")
        for prefix, group in (("", self), ("data.", self.generator), ("data.", self.layout)):
            for field in fields(group):
                value = getattr(group, field.name)
                if field.name not in special and value != field.default:
                    key = prefix + field.name.replace("_", "-")
                    yield key, list(value) if type(value) is tuple else value
        if self.data:
            yield "data.file", str(self.data)
        if self.byzantine:
            yield "adversaries", [{"name": name, "count": count} for name, count in self.byzantine]
        for name, text in self.constant:
            yield f"constant.{name}", text
        for key, text in self.set:
            yield key, read_value(text)


@option_group
class NetworkScenarioOptions(ScenarioOptions):
    transport: Transport = None
