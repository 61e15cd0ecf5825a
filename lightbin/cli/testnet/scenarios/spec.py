"""A scenario as it is written down, and how that becomes one that can run."""

from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, get_type_hints

import msgspec
from msgspec import Meta, field

from lightbin.cli.layouts import TableLayout
from lightbin.cli.tables.opinions import read_table
from lightbin.errors import InputError
from lightbin.node.net.transports import TransportName
from lightbin.opinion_table import OpinionTable, planted
from lightbin.protocol.paper_constants import PRINTED, SCALED, PaperConstants
from lightbin.protocol.reputation.mechanisms import DEFAULT_MECHANISM
from lightbin.testnet.scenario.faults import AnyFault
from lightbin.testnet.scenario.roles import Part
from lightbin.testnet.scenario.scenario import Scenario
from lightbin.testnet.scenario.settings import (
    Deadlines,
    Expectations,
    Natural,
    Positive,
    Section,
    Topology,
)
from lightbin.wording import suggestion

_PEERS, _OBJECTS, _CLUSTERS, _FLIPS = 16, 1000, 2, 8

# The options of a table's layout, as keys. msgspec cannot give a dataclass's fields other names.
_TYPES = get_type_hints(TableLayout)
_LayoutKeys: Any = msgspec.defstruct(
    "_LayoutKeys",
    [(key.name, _TYPES[key.name], key.default) for key in fields(TableLayout)],
    bases=(Section,),
)


class Data(_LayoutKeys):  # type: ignore[misc]
    """A file and its layout, or else the shape of opinions to generate."""

    file: str | None = None
    objects: Positive | None = None
    clusters: Positive | None = None
    flips: Natural | None = None

    @property
    def layout(self) -> TableLayout:
        return msgspec.convert(self, TableLayout, from_attributes=True)


class Spec(Section, frozen=True):
    title: str = ""
    seed: Natural | None = None
    peers: Positive | None = None
    budget: Positive | Annotated[tuple[Positive, ...], Meta(min_length=1)] | None = None
    arrive: Positive | None = None
    tolerate: Natural | None = None
    transport: TransportName | None = None
    strategy: Literal["adaptive", "paper"] = "adaptive"
    mechanism: str | None = None
    constants: Literal["scaled", "printed"] | None = None
    constant: dict[str, float | str] = field(default_factory=dict)
    allow_broken_adversaries: bool = False
    data: Data = field(default_factory=Data)
    topology: Topology = field(default_factory=Topology)
    deadlines: Deadlines = field(default_factory=Deadlines)
    adversaries: tuple[Part, ...] = ()
    faults: tuple[AnyFault, ...] = ()
    expect: Expectations = field(default_factory=Expectations)


def build(spec: Spec, seed: int) -> Scenario:
    paper, table = _paper_constants(spec), _table(spec, seed)
    budget = spec.budget or max(1, len(table.objects) // (1 if paper else 4))
    return Scenario(
        table,
        [budget] if isinstance(budget, int) else budget,
        seed,
        spec.adversaries,
        spec.tolerate,
        spec.mechanism or DEFAULT_MECHANISM,
        paper,
        spec.faults,
        spec.topology,
        spec.deadlines,
        spec.expect,
        spec.allow_broken_adversaries,
        spec.title,
        spec.arrive,
    )


def _paper_constants(spec: Spec) -> PaperConstants | None:
    if spec.strategy != "paper":
        if spec.constants or spec.constant:
            raise InputError("--constants and --constant are for --strategy paper")
        return None
    if spec.mechanism:
        raise InputError("--strategy paper uses no reputation, so it takes no --mechanism")
    constants = PRINTED if spec.constants == "printed" else SCALED
    for name, value in spec.constant.items():
        values, key = msgspec.structs.asdict(constants), name.lower().replace("-", "_")
        if key not in values:
            raise InputError(f"unknown constant {name!r}; {suggestion(name, values)}")
        try:
            changed = list((values | {key: value}).values())
            constants = msgspec.convert(changed, PaperConstants, strict=False)
        except msgspec.ValidationError:
            wanted = "a whole number from 1" if key == "b" else "a number above 0, up to 1000"
            raise InputError(f"--constant {name}={value}: needs {wanted}") from None
    return constants


def _table(spec: Spec, seed: int) -> OpinionTable:
    data = spec.data
    if data.file is not None:
        if any(value is not None for value in (data.objects, data.clusters, data.flips)):
            raise InputError(
                "--objects, --clusters and --flips are for generated opinions, not --data"
            )
        return read_table(Path(data.file), data.layout, spec.peers)
    if data.layout != TableLayout():
        raise InputError("--scale is for the ratings of --data, as are the other table options")
    peers, objects = spec.peers or _PEERS, data.objects or _OBJECTS
    flips = min(_FLIPS, objects) if data.flips is None else data.flips
    return planted(peers, objects, data.clusters or min(_CLUSTERS, peers), flips, seed)
