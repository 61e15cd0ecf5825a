"""A first pass over a stranger's GraphML or GEXF, in which nothing is fetched or expanded.

It refuses what would cost networkx far more than the file's size, and what networkx would drop.
"""

from collections import Counter
from typing import NoReturn
from xml.parsers import expat

from lightbin.errors import InputError

MAX_ELEMENTS = 2_000_000
# networkx may search all of a pair's edges for a free key.
MAX_PARALLEL_EDGES = 1000

_MOST_NAMESPACE_CHARS = 256
_CHUNK_BYTES = 2**20
# expat reads an unfinished tag again with each chunk.
_LONGEST_TAG_BYTES = 4 * _CHUNK_BYTES


def inspect_xml(content: bytes) -> tuple[str, int]:
    """`graphml` or `gexf`, and the number of edges that networkx should find."""
    found = _XmlOutline()
    parser = expat.ParserCreate()
    # Entities, whether internal or external, can be declared only there.
    parser.StartDoctypeDeclHandler = _refuse_doctype
    parser.StartElementHandler = found.add
    try:
        for start in range(0, len(content), _CHUNK_BYTES):
            if start - parser.CurrentByteIndex > _LONGEST_TAG_BYTES:
                raise InputError(f"a tag is over {_LONGEST_TAG_BYTES >> 20} MiB long")
            parser.Parse(content[start : start + _CHUNK_BYTES])
        parser.Parse(b"", True)
    except InputError as error:
        raise InputError(f"line {parser.CurrentLineNumber}: {error}") from None
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError(f"it is not well-formed XML: {error}") from None
    return found.kind, found.edge_count


def _refuse_doctype(*_: object) -> NoReturn:
    raise InputError("a DOCTYPE is not read, for safety: delete it")


class _XmlOutline:
    def __init__(self) -> None:
        self.kind = ""
        self.edge_count = 0
        self._element_count = 0
        self._graph: dict[str, str] | None = None
        self._last_key: dict[str, str] = {}
        self._pairs = Counter[tuple[str, str]]()

    def add(self, tag: str, attributes: dict[str, str]) -> None:
        tag = tag.rpartition(":")[2]
        self.kind = self.kind or tag
        if self.kind not in ("graphml", "gexf"):
            raise InputError("it is neither GraphML nor GEXF")
        self._element_count += 1
        if self._element_count > MAX_ELEMENTS:
            raise InputError(f"there are over {MAX_ELEMENTS:,} elements: save it as CSV")
        for name, value in attributes.items():
            if len(value) > _MOST_NAMESPACE_CHARS and name.startswith("xmlns"):
                raise InputError(f"a namespace is over {_MOST_NAMESPACE_CHARS} characters long")
        match tag:
            case "edge":
                self._add_edge(attributes)
            case "node" if "id" not in attributes:
                raise InputError("a node lacks its id")
            case "graph" if self._graph is not None:
                raise InputError("there is a second graph, and only one can be read")
            case "graph":
                self._graph = attributes
            case "key":
                self._last_key = attributes
            case "default" if self.kind == "graphml" and self._last_key.get("for", "all") == "all":
                raise InputError('a key with a default needs for="edge" or for="node"')

    def _add_edge(self, attributes: dict[str, str]) -> None:
        source, target = attributes.get("source"), attributes.get("target")
        if not (source and target):
            raise InputError("an edge lacks a peer's id")
        self._pairs[source, target] += 1
        if self._pairs[source, target] > MAX_PARALLEL_EDGES:
            raise InputError(f"two peers have over {MAX_PARALLEL_EDGES:,} edges: save it as CSV")
        is_directed = (self._graph or {}).get("defaultedgetype") == "directed"
        is_mutual = is_directed and attributes.get("type") == "mutual" and source != target
        self.edge_count += 2 if is_mutual else 1
