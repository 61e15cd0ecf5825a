import pytest

from lightbin.cli.layouts import EdgeLayout
from lightbin.cli.tables.edges import read_edges


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / "file"

    return save


@pytest.fixture
def edges_in(saved):
    def read(content, viewer="", **layout):
        listed = read_edges(saved(content), EdgeLayout(**layout), viewer)
        return sorted((listed.peers[int(a)], listed.peers[int(b)], w) for a, b, w in listed.edges)

    return read
