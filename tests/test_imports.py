"""Whatever the docs name can be imported, in either of Python's two ways. Names are unique."""

import re
from collections import Counter
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import get_args

from checkout import CHECKOUT

import lightbin.events

PAGES = [CHECKOUT / "README.md", *CHECKOUT.glob("docs/**/*.md")]
DOCS = "\n".join(page.read_text() for page in PAGES)


def test_every_import_and_dotted_name_in_the_docs_exists():
    statements = re.findall(r"^ *((?:from|import) lightbin\b.*)", DOCS, re.MULTILINE)
    names = set(re.findall(r"(?<![\w/.-])lightbin(?:\.\w+)+", DOCS))
    assert statements
    assert "lightbin.events" in names
    for statement in statements:
        exec(statement, {})
    for name in names - (set() if find_spec("libp2p") else {"lightbin.LentHost"}):
        found = resolve_name(name)
        if hasattr(found, "__file__"):
            exec(f"import {name}", {})


def test_every_event_is_in_the_public_module():
    for event in get_args(lightbin.events.Event):
        assert getattr(lightbin.events, event.__name__) is event


def test_no_class_name_is_used_twice():
    package = CHECKOUT / "lightbin"
    classes = [
        (name, path.relative_to(package).as_posix())
        for path in package.rglob("*.py")
        for name in re.findall(r"^ *class _?(\w+)[(:\[]", path.read_text(), re.MULTILINE)
    ]
    uses = Counter(name for name, _ in classes)
    assert uses["Scenario"]
    # `lightbin.testing.Group` is a name that applications use.
    assert [(name, path) for name, path in classes if uses[name] > 1 + (name == "Group")] == []
