"""Following the hash chains that members committed to."""

from collections.abc import Mapping

from lightbin.crypto.chains import link_before


def honoured(latest: Mapping[int, bytes], revealed: Mapping[int, bytes]) -> dict[int, bytes]:
    """The revealed links that continue their owners' chains. Whoever withholds is out."""
    return {
        member: revealed[member]
        for member, previous in latest.items()
        if member in revealed and link_before(revealed[member], member) == previous
    }
