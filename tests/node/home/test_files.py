import fcntl
import os

import pytest

from lightbin.node.home.files import write_private


@pytest.mark.parametrize("is_supported", [True, False])
def test_on_macos_a_file_and_its_folder_are_synced_past_the_drives_cache(
    tmp_path, monkeypatch, is_supported
):
    synced = []

    def full_sync(descriptor, command):
        if not is_supported:
            raise OSError
        synced.append((command, os.fstat(descriptor).st_ino))

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", full_sync)
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(("fsync", os.fstat(fd).st_ino)))
    write_private(tmp_path / "key", b"secret")
    how = 51 if is_supported else "fsync"
    assert synced == [(how, path.stat().st_ino) for path in (tmp_path / "key", tmp_path)]
