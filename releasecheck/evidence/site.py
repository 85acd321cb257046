"""A config's site checks, and what is seen when one runs."""

from dataclasses import dataclass, field

NOTE = "seen"
"""The label under which a site check notes what it saw."""
GLOB_NOTE = "matches"
"""The label instead, for a `file` that is a glob."""
SKIP_CODE = 77
"""The exit code by which a command says that it does not apply, as in Automake and Meson."""


@dataclass(frozen=True, kw_only=True)
class SiteCheck:
    """Exactly one of `command`, `sha256sums`, `file` and `url` is set."""

    name: str
    command: tuple[str, ...] | None = None
    sha256sums: str | None = None
    file: str | None = None
    url: str | None = None
    exit_code: int = 0
    status: int | None = None
    output: str | None = None
    match: str | None = None
    sha256: str | None = None
    timeout_s: float = 300.0
    hardware: bool = False
    may_skip: bool = True
    folder: str = field(default="", compare=False)
    """That of its own config, where its command runs and its paths start. If empty, the policy's holds."""


@dataclass(frozen=True, kw_only=True)
class Seen:
    """What a command printed, a file held, or a URL answered."""

    code: int | None = None
    """The exit code, less than 0 for a signal; or the HTTP status."""
    text: str = ""
    ending: str | None = None
    """Where there was too much to keep, `text` is the beginning and this the end."""
    sha256: str | None = None
    error: str | None = None
    denied: bool = False
    """The error is that the gate's own user may not look."""
    timed_out: bool = False
    asks_to_skip: bool = False
    """Release 1.0 knew no SKIP_CODE, so in its records that code stays the failure that it was."""


@dataclass(frozen=True, kw_only=True)
class Matches:
    """What a glob found."""

    files: tuple[tuple[str, Seen], ...] = ()
    has_more: bool = False
    """There were too many to look at them all."""


@dataclass(frozen=True, kw_only=True)
class Sums:
    """A checksum list against the files."""

    listed: int = 0
    malformed: tuple[int, ...] = ()
    """Line numbers."""
    matching: int = 0
    others: tuple[tuple[str, Seen], ...] = ()
    """By name, the files that did not give the listed sum."""
    unread: Seen | None = None
    """Why the list itself could not be read."""
