"""No state of numba's cache is fatal."""

import errno

import numba
import numpy as np
import pytest
from numba.core.caching import IndexDataCacheFile

from lightbin.protocol.reputation.jit import jit


def double(numbers):
    numbers[0] *= 2


def doubled():
    jit(double)(numbers := np.array([21]))
    return numbers[0]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@pytest.mark.parametrize(("suffix", "damage"), [("nbi", b""), ("nbc", b""), ("nbi", b"junk")])
def test_a_damaged_file_is_made_anew(tmp_path, suffix, damage):
    doubled()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage)
    assert doubled() == 42
    plain = numba.njit(cache=True, nogil=True)(double)
    plain(np.array([1]))
    assert plain.stats.cache_hits


def test_a_full_disk_costs_only_the_cache(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(IndexDataCacheFile, "_open_for_write", refuse)
    assert doubled() == 42
    assert not list(tmp_path.rglob("*.nb?"))
