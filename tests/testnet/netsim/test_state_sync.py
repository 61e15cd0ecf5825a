"""A peer that is far behind takes only a true checkpoint, and the search would see it if not."""

import pytest

from lightbin.protocol.checkpoints import records
from lightbin.protocol.checkpoints.catch_up import CatchUp
from lightbin.testnet.netsim.epoch_checker import BrokenPromise
from lightbin.testnet.netsim.state_sync import StateSyncWorld


@pytest.mark.parametrize("seed", range(4))
def test_false_and_stale_checkpoints_do_no_harm(seed):
    StateSyncWorld(seed).run()


def any_sealers_will_do(monkeypatch):
    monkeypatch.setattr(records.Pin, "vouches_for", lambda *_: True)


def the_pin_is_ignored(monkeypatch):
    monkeypatch.setattr(CatchUp, "unreached_pin", None)


def one_signature_is_enough(monkeypatch):
    monkeypatch.setattr(records, "tolerance_of", lambda _: 0)


def signatures_go_unchecked(monkeypatch):
    monkeypatch.setattr(records, "is_signed_by", lambda *_: True)


@pytest.mark.parametrize(
    "plant",
    [any_sealers_will_do, the_pin_is_ignored, one_signature_is_enough, signatures_go_unchecked],
)
def test_the_search_catches(monkeypatch, plant):
    plant(monkeypatch)

    def search():
        for seed in range(20):
            StateSyncWorld(seed).run()

    with pytest.raises(BrokenPromise, match="only the true history"):
        search()
