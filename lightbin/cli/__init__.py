"""The `lightbin` command.

To add a command, write a typed function in its family's module and give it a line in `commands.py`.
Parameters before `/` are its arguments, and those after `*` its options: see `parameters.py`.
It fails by raising a `LightbinError`, which `main.py` turns into a message and an exit status.

A family's module imports numpy, aiohttp and whatever needs them only inside functions, or through
the lazy names of `lightbin` itself. That keeps `--help` and calls to a daemon quick.
"""
