"""The promises that span epochs, checked from outside. Within each, `Promises` checks the rest."""

from collections.abc import Collection, Mapping

from lightbin.protocol.board.posts import Post
from lightbin.protocol.charter.charter import SealedDeed
from lightbin.protocol.group import Group
from lightbin.protocol.link.frames import Envelope, read_link_frame
from lightbin.protocol.turn import Turn
from lightbin.testnet.netsim.promises import BrokenPromise, Promises


class Chronicle:
    """Told only of honest hosts. A host keeps its number through every change of id and key."""

    def __init__(
        self,
        founding: Group,
        host_with_key: Mapping[bytes, int],
        honest: Collection[int],
        punctual: Collection[int],
    ) -> None:
        self.epochs: list[Promises] = []
        self.reached = dict.fromkeys(honest, 0)
        """The epoch that each host is in."""
        self.unsealed: dict[int, int] = {}
        """The host behind each act that is on its disk and not yet on the board, by nonce."""
        self.is_calm = False
        self._host_with_key = host_with_key
        self._punctual = set(punctual)
        self._ids: list[dict[int, int]] = []
        self._sealed_in: dict[int, tuple[int, SealedDeed]] = {}
        self._heard: dict[int, set[int]] = {host: set() for host in honest}
        self._open_epoch(founding)

    @property
    def group(self) -> Group:
        return self.epochs[-1].group

    def is_member(self, host: int) -> bool:
        return host in self._ids[-1]

    def carried_out(self, host: int, turn: Turn, group: Group, posts: list[Post]) -> None:
        """`group` is that of the epoch that the host is in after the turn."""
        changes = turn.changes
        for _, frame in turn.frames:
            if isinstance(envelope := read_link_frame(frame), Envelope):
                self.epochs[envelope.epoch].sent(envelope.frame)
        member = self._ids[changes.epoch].get(host)
        for sealed in turn.rounds:
            self.epochs[changes.epoch].sealed(member, sealed)
        if member is not None:
            for post in posts:
                self.epochs[changes.epoch].acknowledged(member, post)
        self.unsealed.update(
            (d.nonce, host) for d in changes.done if d.nonce not in self._sealed_in
        )
        for deed in changes.sealed:
            if self._host_with_key[deed.author.key] in self.reached:
                self._note_deed(host, changes.epoch, deed)
        if changes.checkpoint:
            self._note_edge(host, group)

    def crashed(self, host: int, *, lost_store: bool) -> None:
        for promises, ids in zip(self.epochs, self._ids, strict=True):
            promises.crashed(ids.get(host), lost_store=lost_store)
        if lost_store:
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

    def _note_deed(self, host: int, epoch: int, sealed: SealedDeed) -> None:
        nonce = sealed.deed.nonce
        if self._sealed_in.setdefault(nonce, (epoch, sealed)) != (epoch, sealed):
            raise BrokenPromise("acts count once", f"{sealed.deed.act} is in two epochs")
        if nonce in self._heard[host]:
            raise BrokenPromise("acts count once", f"{sealed.deed.act} was sealed twice")
        self._heard[host].add(nonce)
        self.unsealed.pop(nonce, None)

    def _note_edge(self, host: int, group: Group) -> None:
        if group.epoch == len(self.epochs):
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
        self.epochs.append(Promises(group, honest, punctual))
        if self.is_calm:
            # A newcomer may still be catching up in round 0.
            self.epochs[-1].first_timely_round = 1
