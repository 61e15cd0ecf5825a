"""Posts as JSON, with names in place of numbers: for `pipe=` programs and `lightbin board`."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

from lightbin.protocol import moves
from lightbin.protocol.group import Group
from lightbin.protocol.limits import MAX_POST_BYTES
from lightbin.protocol.moves import Grade, Move, TrustWeight, read_move
from lightbin.protocol.scale import TOP_GRADE
from lightbin.protocol.scoring.phases import Phase
from lightbin.protocol.wire import Count, encode

_Hash = Annotated[str, Meta(pattern="^[0-9a-fA-F]{64}$")]
_Bytes = Annotated[str, Meta(pattern="^([0-9a-fA-F]{2})*$")]
_ENVELOPE_BYTES = 256
_MOST_REASON_CHARS = 120


class BadAnswer(Exception):
    """A line that no post can be made of."""


class _PostLine(
    Struct, tag_field="type", tag=lambda name: name.strip("_").removesuffix("Line").lower()
):
    """Other keys are ignored, so that a program can hand back what it was given."""


class Peek(_PostLine):
    """Show me the board first."""


class _JoinLine(_PostLine):
    ballot_anchor: _Hash
    seed_anchor: _Hash
    budget: Count


class _RevealLine(_PostLine):
    link: _Hash


class _PresentLine(_PostLine):
    pass


class _ReportLine(_PostLine, omit_defaults=True):
    objects: list[str]
    values: list[Literal[0, 1] | bool | None]
    grades: list[Grade] | None = None
    """Where the group has a scale. They give the strength; `values` give the side."""


class _TrustLine(_PostLine):
    edges: dict[str, TrustWeight]


class _VectorsLine(_PostLine):
    by_topic: dict[str, _Bytes]


_Post = _JoinLine | _RevealLine | _PresentLine | _ReportLine | _TrustLine | _VectorsLine
_ANSWER: msgspec.json.Decoder[_Post | Peek | None] = msgspec.json.Decoder(_Post | Peek | None)


def value_of(grade: int) -> Literal[0, 1] | None:
    return None if not grade else 1 if grade > 0 else 0


class PostJson:
    def __init__(self, group: Group, objects: Mapping[int, str]) -> None:
        self._has_scale = group.scale is not None
        self._objects = objects
        self._members = {number: member.name for number, member in enumerate(group.members)}
        self._member_numbers = {name: number for number, name in self._members.items()}

    @cached_property
    def _object_numbers(self) -> dict[str, int]:
        return {name: number for number, name in self._objects.items()}

    def object_names(self, objects: Iterable[int]) -> list[str]:
        return _names(self._objects, objects)

    def write(self, author: int, number: int, phase: Phase, move: Move | None) -> dict[str, Any]:
        body = msgspec.to_builtins(self._post_of(move)) if move else {"type": "malformed"}
        if isinstance(move, moves.Report) and phase is not Phase.SAMPLE:
            phase = Phase.WORK
        head = {"player": self._members[author], "round": number, "phase": phase.value}
        return {"type": body["type"], **head, **body}

    def read(self, line: bytes) -> Move | Peek | None:
        try:
            answer = _ANSWER.decode(line)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            raise BadAnswer(f"not a post: {error}"[:_MOST_REASON_CHARS]) from None
        if answer is None or isinstance(answer, Peek):
            return answer
        body = encode(move := self._move_of(answer))
        if len(body) > MAX_POST_BYTES - _ENVELOPE_BYTES or not read_move(body):
            raise BadAnswer("a post over the limits")
        return move

    def _post_of(self, move: Move) -> _Post:
        match move:
            case moves.Join():
                return _JoinLine(move.ballot_anchor.hex(), move.seed_anchor.hex(), move.budget)
            case moves.Reveal():
                return _RevealLine(move.link.hex())
            case moves.Present():
                return _PresentLine()
            case moves.Report():
                grades = list(move.grades) if self._has_scale else None
                values: list[Literal[0, 1] | bool | None] = [value_of(g) for g in move.grades]
                return _ReportLine(self.object_names(move.objects), values, grades)
            case moves.Trust():
                edges = dict(move.edges)
                return _TrustLine(
                    dict(zip(_names(self._members, edges), edges.values(), strict=True))
                )
            case moves.Vectors():
                return _VectorsLine({topic: bits.hex() for topic, bits in move.by_topic.items()})

    def _move_of(self, post: _Post) -> Move:
        match post:
            case _JoinLine():
                anchors = bytes.fromhex(post.ballot_anchor), bytes.fromhex(post.seed_anchor)
                return moves.Join(*anchors, post.budget)
            case _RevealLine():
                return moves.Reveal(bytes.fromhex(post.link))
            case _PresentLine():
                return moves.Present()
            case _ReportLine():
                return self._report_of(post)
            case _TrustLine():
                members = _numbers(self._member_numbers, post.edges, "player")
                return moves.Trust(tuple(zip(members, post.edges.values(), strict=True)))
            case _VectorsLine():
                return moves.Vectors({t: bytes.fromhex(bits) for t, bits in post.by_topic.items()})

    def _report_of(self, post: _ReportLine) -> moves.Report:
        """Objects may come in any order. Where one comes twice, the last value holds."""
        if len(post.objects) != len(post.values):
            raise BadAnswer("a report whose objects and values differ in number")
        strengths = post.grades or []
        if len(strengths) != len(post.values):
            strengths = [TOP_GRADE] * len(post.values)
        objects = _numbers(self._object_numbers, post.objects, "object")
        grades = {
            item: 0 if value is None else (abs(strength) or TOP_GRADE) * (1 if value else -1)
            for item, value, strength in zip(objects, post.values, strengths, strict=True)
        }
        ordered = sorted(grades)
        return moves.Report(tuple(ordered), tuple(map(grades.__getitem__, ordered)))


def _names(names: Mapping[int, str], numbers: Iterable[int]) -> list[str]:
    """A liar's post can hold a number that names nothing."""
    return [names.get(number) or f"#{number}" for number in numbers]


def _numbers(numbers: Mapping[str, int], names: Iterable[str], what: str) -> list[int]:
    try:
        return [numbers[name] for name in names]
    except KeyError as error:
        raise BadAnswer(f"an unknown {what}, {error.args[0][:40]!r}") from None
