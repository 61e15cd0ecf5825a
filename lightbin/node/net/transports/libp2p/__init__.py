"""Streams over py-libp2p. A peer's libp2p identity is its key."""

import logging
from functools import partial
from importlib import import_module

from lightbin.node.net.transports import check_installed


def _import_libp2p() -> None:
    """It makes a DNS resolver as it is imported, which fails on a machine with no name server."""
    check_installed("libp2p")
    dns = import_module("dns.asyncresolver")
    resolver = dns.Resolver
    try:
        resolver()
    except Exception:  # A missing, an empty and a malformed resolv.conf each fail in their own way.
        vars(dns)["Resolver"] = partial(resolver, configure=False)
    try:
        import_module("libp2p")
    finally:
        vars(dns)["Resolver"] = resolver
    # It would print each failed dial.
    logging.getLogger("libp2p").addHandler(logging.NullHandler())


_import_libp2p()

from lightbin.node.net.transports.libp2p.lent import LentHost  # noqa: E402
from lightbin.node.net.transports.libp2p.own import listen  # noqa: E402

__all__ = ["LentHost", "listen"]
