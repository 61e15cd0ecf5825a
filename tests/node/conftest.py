from random import Random
from types import SimpleNamespace

import pytest


@pytest.fixture(autouse=True)
def seeded_secrets(monkeypatch):
    """So that a test of predictions sees the same deals every time."""
    seeded = SimpleNamespace(token_bytes=Random(0).randbytes)
    monkeypatch.setattr("lightbin.node.driver.hooks.secrets", seeded)
