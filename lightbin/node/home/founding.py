"""Making a genesis."""

import secrets
from collections.abc import Mapping, Sequence

from lightbin.errors import InputError
from lightbin.protocol.group import Group, Member, Timing
from lightbin.protocol.limits import MAX_MEMBERS
from lightbin.protocol.names import canonical, check_names
from lightbin.protocol.scale import Scale


def new_group(
    members: Mapping[str, bytes],
    objects: Sequence[str] = (),
    *,
    sealers: Sequence[str] | None = None,
    timing: Timing | None = None,
    scale: tuple[float, float] | None = None,
) -> bytes:
    """The genesis of a group, from its members' names and public keys. By default, all seal."""
    check_names("member", members, MAX_MEMBERS)
    ids = {canonical(name): member for member, name in enumerate(members)}
    if strangers := [name for name in sealers or () if canonical(name) not in ids]:
        raise InputError(f"the sealer {min(strangers)!r} is not a member")
    return Group.found(
        secrets.token_bytes(16),
        [Member(name, key) for name, key in members.items()],
        [ids[canonical(name)] for name in (members if sealers is None else sealers)],
        objects,
        timing or Timing(),
        Scale(*map(float, scale)) if scale else None,
    ).genesis
