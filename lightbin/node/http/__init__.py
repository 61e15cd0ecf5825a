"""A node's local HTTP API, its page and its metrics. `server.serve` starts them.

Only `server` imports aiohttp, and nothing here imports the node, so a client starts quickly.
"""
