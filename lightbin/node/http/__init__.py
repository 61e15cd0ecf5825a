"""A node's local HTTP API, its page and its metrics. `server.serve` starts them.

What a client imports needs neither aiohttp nor the node, so it starts quickly.
"""
