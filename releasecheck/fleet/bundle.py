"""Finds the one-file build that the boards get."""

import os
import subprocess
import sys
import time
from hashlib import sha256
from pathlib import Path

from releasecheck.errors import UsageError

_CHECKOUT = Path(__file__).resolve().parents[2]
_SOURCES = ("pyproject.toml", "requirements/core.lock", "releasecheck", "rows", "scripts/devtools")
_KEPT_UNUSED_S = 86400
_HOW = (
    "In a clone of releasecheck, on a machine of the boards' architecture, run `scripts/bundle FILE`. "
    "Then give --bundle FILE, or set RELEASECHECK_BUNDLE or the inventory variable releasecheck_bundle."
)


def checked_bundle(path: str, named_by: str) -> str:
    file = Path(path).expanduser().absolute()
    try:
        if not file.is_file():
            raise UsageError(f"{named_by}: there is no file {path}. {_HOW}")
        with file.open("rb") as content:
            if content.readline(20) != b"#!/bin/sh\n":
                raise UsageError(f"{named_by}: {path} is not a one-file build of releasecheck. {_HOW}")
    except OSError as problem:
        raise UsageError(f"{named_by}: cannot read {path}: {problem.strerror}") from None
    return str(file)


def bundle_of_checkout() -> str:
    """Built once for each state of the sources, so the boards never run an older gate than the checkout's."""
    script = _CHECKOUT / "scripts/bundle"
    if not (script.is_file() and (_CHECKOUT / "scripts/devtools/bundle").is_dir()):
        raise UsageError(f"fleet needs the one-file build of releasecheck to copy to the boards. {_HOW}")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "releasecheck"
    bundle = cache / f"bundle-{_digest_of_sources()}"
    try:
        cache.mkdir(parents=True, exist_ok=True)
        if not bundle.exists():
            print(f"Building the one-file releasecheck for the boards into {cache}", file=sys.stderr)
            built = subprocess.run([script, bundle], stdin=subprocess.DEVNULL, stdout=sys.stderr, check=False)
            if built.returncode:
                raise UsageError(f"the one-file build failed, as said above. {_HOW}")
        bundle.touch()
        for other in cache.glob("bundle-*"):
            if time.time() - other.stat().st_mtime > _KEPT_UNUSED_S:
                other.unlink(missing_ok=True)
    except OSError as problem:
        raise UsageError(f"cannot build into {cache}: {problem.strerror}. {_HOW}") from None
    return str(bundle)


def _digest_of_sources() -> str:
    digest = sha256(os.uname().machine.encode())
    sources = [_CHECKOUT / name for name in _SOURCES]
    for path in sorted(path for source in sources for path in (source, *source.rglob("*"))):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(bytes(path.relative_to(_CHECKOUT)) + sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]
