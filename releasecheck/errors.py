"""Exceptions for mistakes by the gate's user. A board's misbehaviour is evidence and never raises."""


class ReleasecheckError(Exception):
    """Base of every exception that releasecheck raises on purpose."""


class UsageError(ReleasecheckError):
    """An option or an input file cannot be used. The command prints the message and exits with 2."""
