"""Errors that reach a caller. What other peers get wrong is a `protocol.wire.Violation`."""


class LightbinError(Exception):
    """Something that lightbin cannot do; the message says what and why."""


class InputError(LightbinError, ValueError):
    """The caller's file, option or argument cannot be used."""


class HomeInUseError(LightbinError):
    """Another node has the home open."""
