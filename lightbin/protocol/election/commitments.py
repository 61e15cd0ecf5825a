"""Following the hash chains that members committed to."""

from collections.abc import Mapping

from lightbin.crypto.chains import link_before


def honoured(latest: Mapping[int, bytes], revealed: Mapping[int, bytes]) -> dict[int, bytes]:
    """The revealed links that continue their owners' chains. Whoever withholds is out."""
    return {
        member: link
        for member, link in sorted(revealed.items())
        if link_before(link, member) == latest.get(member)
    }
