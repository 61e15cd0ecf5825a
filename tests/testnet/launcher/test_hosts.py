"""What is sent to a host elsewhere, and a long stream on one. No Dask is needed for these."""

import socket
import sys
import threading
from contextlib import closing, contextmanager

import pytest
from groups import PATIENCE_S

from lightbin.errors import InputError
from lightbin.opinion_table import planted
from lightbin.protocol.scoring import agenda
from lightbin.testnet.launcher import launch
from lightbin.testnet.launcher.fork_server import open_fork_server
from lightbin.testnet.launcher.hosts import host, placement, remote
from lightbin.testnet.launcher.hosts.cluster import Cluster
from lightbin.testnet.results.checker import judge
from lightbin.testnet.scenario.faults import Restart
from lightbin.testnet.scenario.roles import Part
from lightbin.testnet.scenario.scenario import Scenario


def scenario_with(*parts, peers=6):
    return Scenario(planted(peers, 10, 1, 0, seed=0), [5], 0, parts)


class ThreadCluster(Cluster):
    """Its one worker is a thread, whose scratch folder goes in `scheduler`."""

    @contextmanager
    def open_links(self, most):
        ours, theirs = socket.socketpair()
        threading.Thread(target=remote.serve, args=[theirs, "127.0.0.1", self.scheduler]).start()
        with closing(remote.RemoteLink("thread", ours)) as link:
            yield [link]


def test_a_peer_that_loses_its_store_late_in_a_stream_counts_the_rounds_it_skips(
    tmp_path, monkeypatch
):
    short_epochs = f"import {agenda.__name__} as agenda; agenda.MAX_DEALS_PER_EPOCH = 1"
    (tmp_path / "short_epochs.py").write_text(short_epochs)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(agenda, "MAX_DEALS_PER_EPOCH", 1)
    monkeypatch.setattr(
        host, "open_fork_server", lambda n, modules: open_fork_server(n, [*modules, "short_epochs"])
    )
    faults = [Restart(round=90, peers=(2,), store=False)]
    scenario = Scenario(planted(2, 14, 1, 0, seed=0), [12], 0, tolerate=0, faults=faults, arrive=2)
    run = launch(scenario, "tls", tmp_path / "out", cluster=ThreadCluster(tmp_path, ["thread"]))
    assert judge(run).failures == []
    assert run.peers[1].rounds == run.peers[0].rounds
    assert "checkpoint" in next(tmp_path.glob("out/peers/002*/peer.log")).read_text()


def test_a_worker_that_stops_answering_is_lost_and_told_so(monkeypatch):
    monkeypatch.setattr(remote, "_ANSWER_S", 0.01)
    ours, theirs = socket.socketpair()
    with theirs, closing(remote.RemoteLink("mute", ours)) as link:
        assert (link.call(host.PeerHost.sample), link.is_lost) == (None, True)
        theirs.settimeout(PATIENCE_S)
        assert theirs.recv(1) == b""


def test_users_own_adversaries_share_a_host_and_the_rest_even_it_out():
    scenario = scenario_with(Part("pipe=cat", 2), Part("hijack", 1))
    assert placement.place_players(scenario, 3) == [[4, 5], [0, 2], [1, 3]]
    assert placement.place_players(scenario_with(peers=2), 3) == [[0], [1]]


def test_a_worker_is_sent_what_a_command_names_and_nothing_else(tmp_path, monkeypatch):
    needed = ["model.bin", "up.txt", "work/data/a", "work/helper.py", "work/my liar.py"]
    for name in (*needed, "work/.env", "work/secrets.txt", "private.txt"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1")
    command = f"pipe={sys.executable} 'my liar.py' . .. data<../up.txt {'x' * 300}"
    part = Part(command, folder=str(tmp_path / "work"), files=("../model.bin",))
    assert placement.adversary_files(scenario_with(part)) == [tmp_path / name for name in needed]

    with pytest.raises(InputError, match=r"there is no .*absent"):
        placement.adversary_files(scenario_with(Part("pipe=cat", files=("absent",))))
    monkeypatch.setattr(placement, "MAX_UPLOAD_BYTES", 4)
    with pytest.raises(InputError, match="install it on the workers"):
        placement.adversary_files(scenario_with(part))
