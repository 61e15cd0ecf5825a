"""The promises that span epochs, checked from outside. `EpochChecker` checks the rest."""

from collections.abc import Collection, Container, Iterable, Mapping

from lightbin.protocol.board.ledger import SealedRound
from lightbin.protocol.board.messages import Message
from lightbin.protocol.board.posts import Post
from lightbin.protocol.charter.acts import Approve, ClaimKey, Handover, Rekey
from lightbin.protocol.charter.charter import SealedAct
from lightbin.protocol.effects import Writes
from lightbin.protocol.group import Group
from lightbin.protocol.link.frames import Envelope, read_link_frame
from lightbin.testnet.netsim.epoch_checker import BrokenPromise, EpochChecker
from lightbin.testnet.netsim.motions import MotionChecker
from lightbin.testnet.netsim.plan import StoreLoss


class LogChecker:
    """Told only of honest hosts. A host keeps its number through every change of id and key."""

    def __init__(
        self,
        founding: Group,
        host_with_key: Mapping[bytes, int],
        honest: Collection[int],
        punctual: Collection[int],
    ) -> None:
        self.epochs: list[EpochChecker] = []
        self.reached = dict.fromkeys(honest, 0)
        """The epoch that each host is in."""
        self.unsealed: dict[int, int] = {}
        """The host behind each act that is on its disk and not yet on the board, by nonce."""
        self.is_calm = False
        self._host_with_key = host_with_key
        self._punctual = set(punctual)
        self._ids: list[dict[int, int]] = []
        self._sealed_in: dict[int, tuple[int, SealedAct]] = {}
        self._heard: dict[int, set[int]] = {host: set() for host in honest}
        self._done: set[int] = set()
        self._motions = MotionChecker()
        self._open_epoch(founding)

    @property
    def group(self) -> Group:
        return self.epochs[-1].group

    def is_member(self, host: int) -> bool:
        return host in self._ids[-1]

    def wrote(self, host: int, writes: Writes, on_disk: Container[bytes]) -> None:
        member = self._ids[writes.epoch].get(host)
        self.epochs[writes.epoch].stored(member, writes.stored, on_disk)
        self._done.update(queued.nonce for queued in writes.done)

    def sent(self, host: int, frames: Iterable[bytes], on_disk: Container[Message]) -> None:
        for frame in frames:
            # An old home may be the first to reach an epoch, and does not report that.
            envelope = read_link_frame(frame)
            if isinstance(envelope, Envelope) and envelope.epoch < len(self.epochs):
                member = self._ids[envelope.epoch].get(host)
                self.epochs[envelope.epoch].sent(member, envelope.frame, on_disk)

    def carried_out(
        self,
        host: int,
        writes: Writes,
        rounds: Iterable[SealedRound],
        group: Group,
        posts: list[Post],
    ) -> None:
        """`group` is that of the epoch that the host is in after the turn."""
        member = self._ids[writes.epoch].get(host)
        for sealed in rounds:
            self.epochs[writes.epoch].sealed(member, sealed)
        if member is not None:
            for post in posts:
                self.epochs[writes.epoch].acknowledged(member, post)
        self.unsealed.update((d.nonce, host) for d in writes.done if d.nonce not in self._sealed_in)
        for queued in writes.sealed:
            self._motions.note(self.epochs[writes.epoch].group, queued)
            is_honest = self._host_with_key[queued.author.key] in self.reached
            if is_honest and not isinstance(queued.queued.act, ClaimKey | Handover):
                self._note_act(host, writes.epoch, queued)
            if isinstance(act := queued.queued.act, Approve) and isinstance(act.motion, Rekey):
                self.epochs[writes.epoch].changed_key(queued.author, act.motion)
        if writes.next_anchor:
            self._note_edge(host, group)

    def expect_no_more_posts(self) -> None:
        self.is_calm, self.epochs[-1].first_timely_round = False, None

    def crashed(self) -> None:
        for promises in self.epochs:
            promises.crashed()

    def lost_store(self, loss: StoreLoss) -> None:
        host = loss.member
        for promises, ids in zip(self.epochs, self._ids, strict=True):
            if host in ids:
                promises.lost_store(ids[host], loss)
        self.reached[host], self._heard[host] = 0, set()
        self._punctual.discard(host)
        self.unsealed = {nonce: by for nonce, by in self.unsealed.items() if by != host}

    def recovered(self, host: int, group: Group, rounds: int, posts: Collection[bytes]) -> None:
        if group.epoch < self.reached[host]:
            raise BrokenPromise("durability", f"{host} fell back to epoch {group.epoch}")
        self._note_edge(host, group)
        if (member := self._ids[group.epoch].get(host)) is not None:
            self.epochs[group.epoch].recovered(member, rounds, posts)

    def refused(self, host: int, sender: int, reason: str) -> None:
        if sender in self.reached:
            raise BrokenPromise("no honest peer is blamed", f"{host} dropped {sender}: {reason}")

    def _note_act(self, host: int, epoch: int, sealed: SealedAct) -> None:
        nonce = sealed.queued.nonce
        if nonce not in self._done:
            raise BrokenPromise(
                "authenticity", f"{sealed.author.name} never did {sealed.queued.act}"
            )
        if self._sealed_in.setdefault(nonce, (epoch, sealed)) != (epoch, sealed):
            raise BrokenPromise("acts count once", f"{sealed.queued.act} is in two epochs")
        if nonce in self._heard[host]:
            raise BrokenPromise("acts count once", f"{sealed.queued.act} was sealed twice")
        self._heard[host].add(nonce)
        self.unsealed.pop(nonce, None)

    def _note_edge(self, host: int, group: Group) -> None:
        if group.epoch == len(self.epochs):
            honest = {str(host) for host in self.reached}
            self._motions.check(self.group, group, honest)
            self._open_epoch(group)
        agreed = self.epochs[group.epoch].group
        if (group.anchor, group.members) != (agreed.anchor, agreed.members):
            raise BrokenPromise("agreement", f"{host} began another epoch {group.epoch}")
        self.reached[host] = group.epoch

    def _open_epoch(self, group: Group) -> None:
        ids = {self._host_with_key[member.key]: i for i, member in enumerate(group.members)}
        honest = [ids[host] for host in self.reached if host in ids]
        punctual = {ids[host] for host in self._punctual if host in ids} - group.guests
        self._ids.append(ids)
        self.epochs.append(EpochChecker(group, honest, punctual))
        if self.is_calm:
            # A newcomer may still be catching up in round 0.
            self.epochs[-1].first_timely_round = 1
