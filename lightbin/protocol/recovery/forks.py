"""Finding out that the log has two branches, and disowning one.

Each new link starts with the sender's latest finalization. One that the receiver's own chain has
passed over proves a fork. Both ends then ask for older ones, until they have the first that
differs. Only today's sealers can prove a fork, or the key of a former one could halt the group.
"""

from collections.abc import Sequence

from msgspec import Struct, structs

from lightbin.crypto.keys import Identity, is_signed_by
from lightbin.protocol.board.votes import Certificate, VoteKind, check_certificate
from lightbin.protocol.group import Group, statement
from lightbin.protocol.limits import MAX_MENDS, MAX_REPAIR_BLOCKS
from lightbin.protocol.link.archive import Held
from lightbin.protocol.link.frames import Finalizations, Inquiry, Mend
from lightbin.protocol.recovery.incarnation import Place
from lightbin.protocol.wire import Violation


class Rival(Struct, frozen=True, array_like=True):
    """The first finalization known of another branch."""

    epoch: int
    certificate: Certificate

    @property
    def place(self) -> Place:
        return self.epoch, self.certificate.slot

    def as_frame(self) -> Finalizations:
        return Finalizations.of(self.epoch, self.certificate)


class ForkRecord(Struct, frozen=True, array_like=True):
    rival: Rival | None = None
    mends: tuple[Mend, ...] = ()


class ForkWatch:
    def __init__(self, record: ForkRecord) -> None:
        self.record = record
        self.void = {block for mend in record.mends for block in mend.void}

    def judge(self, group: Group, shown: Finalizations, held: Held) -> Inquiry | None:
        """Note a rival among the blocks shown, and return what to ask next."""
        for certificate, is_held in zip(shown.certificates, held, strict=True):
            if certificate.block in self.void:
                return None
            if is_held is False:
                if not _is_signed_by_sealers(group, shown.epoch, certificate):
                    return None
                rival, known = Rival(shown.epoch, certificate), self.record.rival
                if not known or rival.place < known.place:
                    self.record = structs.replace(self.record, rival=rival)
                break
        if held and held[0] and held[-1] and len(held) == MAX_REPAIR_BLOCKS:
            return Inquiry(shown.epoch, shown.certificates[-1].slot)
        # A branch may run on past the end of the own epoch, but so may blocks that carry that end.
        may_differ_sooner = False in held[:1] or (None in held[:1] and shown.epoch < group.epoch)
        if may_differ_sooner and shown.after_slot:
            return Inquiry(shown.epoch, 0)
        is_unsettled = shown.after_slot == 0 and True not in held[:1]
        return Inquiry(shown.epoch - 1, 0) if is_unsettled and shown.epoch else None

    def accepts(self, group: Group, mend: Mend) -> bool:
        sealer = group.sole_sealer
        return (
            sealer is not None
            and not self.void.issuperset(mend.void)
            and len(self.record.mends) < MAX_MENDS
            and is_signed_by(sealer.key, _mend_statement(group, mend), mend.signature)
        )

    def keep(self, mend: Mend) -> None:
        """For a peer whose chain has none of the blocks that are now void."""
        rival = self.record.rival
        is_mended = rival is None or rival.certificate.block in self.void
        self.record = ForkRecord(None if is_mended else rival, (*self.record.mends, mend))


def sign_mend(group: Group, identity: Identity, place: Place, void: Sequence[bytes]) -> Mend:
    unsigned = Mend(*place, tuple(void), b"")
    return structs.replace(unsigned, signature=identity.sign(_mend_statement(group, unsigned)))


def is_finalized_by(key: bytes, group: Group, epoch: int, certificate: Certificate) -> bool:
    """Whether that key finalized the block alone, in any epoch."""
    payload = certificate.slot.to_bytes(8) + certificate.block
    signed = statement(group.id, epoch, VoteKind.FINALIZE, payload)
    signatures = certificate.signatures
    return len(signatures) == 1 and is_signed_by(key, signed, signatures[0][1])


def _is_signed_by_sealers(group: Group, epoch: int, certificate: Certificate) -> bool:
    if certificate.kind is not VoteKind.FINALIZE:
        return False
    if sealer := group.sole_sealer:
        return is_finalized_by(sealer.key, group, epoch, certificate)
    try:
        check_certificate(group.in_epoch(epoch, group.anchor, group.members), certificate, {})
    except Violation:
        return False
    return True


def _mend_statement(group: Group, mend: Mend) -> bytes:
    return statement(group.id, mend.epoch, "mend", mend.slot.to_bytes(8) + b"".join(mend.void))
