"""Reaching other peers: transports, links, addresses and invites."""
