"""The protocol's driver for real use: asyncio, sockets and SQLite."""
