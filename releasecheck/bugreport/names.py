"""Finds the keys, host names and user names in a run, and masks them. No I/O."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import fields, is_dataclass, replace
from enum import Enum
from typing import Any, TypeVar
from urllib.parse import urlsplit

from releasecheck.evidence.baseline import Baseline
from releasecheck.evidence.exchange import Upload
from releasecheck.evidence.key_mask import PROTOCOL_WORDS, KeyMask, is_literal
from releasecheck.evidence.machine import Machine
from releasecheck.evidence.record import Record

_Value = TypeVar("_Value")

_NAME = r"[^\W_][\w.-]*(?<![.-])"
_KEY = r"[\w.~+/=-]{4,}(?<!\.)"
# Each has what gives a secret away, and then the secret.
_TELLING = [
    re.compile(f"({lead})({secret})")
    for lead, secret in (
        (r"/home/|/Users/|\\Users\\|/run/media/|\b(?:SUDO_)?USER=|\bLOGNAME=", _NAME),
        (r"://", r"[^\s/@:\"']+(?::[^\s/@\"']+)?(?=@)"),
        (r"\b(?:ssh|scp) |\(", rf"{_NAME}(?=@[a-z][\w.-]*[ ):])"),
        (r"(?i:bearer|--api-key|--hf-token) ", rf"(?=\S*\d|\S{{16}}){_KEY}"),
        (r"(?i:api[-_]?key|password|secret|(?:[?&]|hf_|access_|auth_)token)(?:=[\"']?|\": ?\")", _KEY),
        (r"(?i:x-api-key): ", _KEY),
        (r"(?<![\w-])", r"(?:sk-|hf_|gh[pos]_|glpat-)[\w-]{16,}"),
        (r"(?<![\w.])", r"(?:10\.\d{1,3}|192\.168|172\.(?:1[6-9]|2\d|3[01]))(?:\.\d{1,3}){2}(?!\.?\d)"),
        (r"(?<![\w:])", r"(?:[0-9a-f]{2}:){5}[0-9a-f]{2}(?![\w:])"),
    )
]
_HOST_AFTER_USER = re.compile(rf"(?:\b(?:ssh|scp) |\(){_NAME}@([a-z][\w.-]*)[ ):]")
# The last is a line of syslog.
_BEFORE_A_HOST = ("://", "@", r":\d\d ")
_DOMAIN = r"(?:(?:\.[a-z0-9-]+){2,}|\.(?:local|lan|internal|localdomain))?"
_NOBODY = re.compile(r"localhost|127\.[\d.]+|::1|0\.0\.0\.0|root|")
_COMMON_WORDS = f"""{PROTOCOL_WORDS} user tool role content model data error stop text type usage index true false
    null http json npu gpu cpu linux kernel server board run row the and home local auto none releasecheck"""
_SHORTEST_DISTINCT = 3


class Names:
    """A name that is also an ordinary word of the run, such as `ubuntu`, is masked only where it stands as a name."""

    def __init__(self, record: Record) -> None:
        self._leads: dict[str, set[str]] = {}
        """Each secret, with the patterns after which it surely is one."""
        self._hosts: set[str] = set()
        self._ordinary = set(
            re.findall(r"[a-z0-9]+", f"{_COMMON_WORDS} {' '.join(_own_words(record))}".lower())
        )
        for leg in record.legs:
            self.add_host(leg.machine.hostname if leg.machine else "")
            self.add_host(leg.options.baseline.hostname if leg.options.baseline else "")
            urls = [
                leg.server.origin if leg.server else "",
                *(check.url for check in leg.options.policy.checks),
            ]
            for url in filter(None, urls):
                self.add_host(urlsplit(url).hostname or "")

    def add_host(self, name: str) -> None:
        if _NOBODY.fullmatch(name):
            return
        for form in {name, name if name[0].isdecimal() else name.partition(".")[0]}:
            self._hosts.add(form)
            self._leads.setdefault(form, set()).update(_BEFORE_A_HOST)

    def add_user(self, name: str) -> None:
        if not _NOBODY.fullmatch(name):
            self._leads.setdefault(name, set()).update(("/home/", "~"))

    def look_through(self, value: Any) -> None:
        for text in _texts_in(value):
            # JSON may be written with its slashes and quotes escaped.
            text = re.sub(r'\\+([/"\\])', r"\1", text)
            for pattern in _TELLING:
                for found in pattern.finditer(text):
                    self._leads.setdefault(found[2], set()).add(re.escape(found[1]))
            for host in _HOST_AFTER_USER.findall(text):
                self.add_host(host)

    @property
    def ordinary(self) -> list[str]:
        return sorted(filter(self._is_ordinary, self._leads))

    def mask(self, key: str | None, *, everywhere: bool) -> "Mask":
        """Without `everywhere`, each name counts as an ordinary word."""
        patterns = []
        for name in sorted(self._leads, key=len, reverse=True):
            leads = [f"(?<={lead})" for lead in self._leads[name]]
            if everywhere and not self._is_ordinary(name):
                leads += [r"(?<![a-z0-9])", r"(?<=\\[nrt])"]
            # A reply's bytes are searched as Latin-1, and with a space for each plus.
            forms = {name, name.encode(errors="replace").decode("latin-1")}
            spelt = "|".join(re.escape(form.replace("+", " ")) for form in forms)
            domain = _DOMAIN if name in self._hosts else ""
            patterns.append(f"(?=(?:{spelt}))(?:{'|'.join(leads)})(?:{spelt}){domain}(?![a-z0-9])")
        return Mask(KeyMask(key), KeyMask.of_pattern(f"(?i:{'|'.join(patterns)})" if patterns else "(?!)"))

    def _is_ordinary(self, name: str) -> bool:
        return len(name) < _SHORTEST_DISTINCT or name.isdecimal() or name.lower() in self._ordinary


class Mask:
    """A name gets the same stars wherever it stands, so what tied two entries together still does."""

    def __init__(self, key: KeyMask, names: KeyMask) -> None:
        self._key, self._names = key, names

    def over(self, value: _Value) -> _Value:
        masked: _Value = self._over(value)
        return masked

    def _over(self, value: Any) -> Any:
        if isinstance(value, Enum):
            return value
        if isinstance(value, str):
            return self._names.in_text(self._key.in_text(value, is_error=False))
        if isinstance(value, bytes):
            return self._names.in_body(self._key.in_body(value))
        if isinstance(value, dict):
            return {self._over(name): self._over(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return type(value)(map(self._over, value))
        if not is_dataclass(value) or isinstance(value, type):
            return value
        texts = (each.name for each in fields(value) if not is_literal(each.type))
        changes = {name: self._over(getattr(value, name)) for name in texts}
        if isinstance(value, Machine | Baseline):
            changes["hostname"] = "*" * len(value.hostname)
        if isinstance(value, Upload):
            changes.update(data=value.data, speech=value.speech)
        return replace(value, **changes)


def _own_words(record: Record) -> Iterable[str]:
    """Those that a judge goes by, and those that tell a maintainer what the image is."""
    yield from (check.row for check in record.checks)
    yield record.machine.distribution or ""
    yield record.options.profile
    for npu in record.machine.npus:
        yield f"{npu.driver} {npu.chip}"
    for model in record.models:
        yield f"{model.backend} {model.recipe}"


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, bytes):
        yield value.decode(errors="replace")
    elif isinstance(value, dict):
        for name, item in value.items():
            # A key is known by the name that it is kept under.
            yield f'"{name}": "{item}"' if isinstance(item, str) else str(name)
            yield from () if isinstance(item, str) else _texts_in(item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _texts_in(item)
        if value and all(isinstance(item, str) for item in value):
            yield " ".join(value)  # The words of a command, in which a key follows its flag.
    elif is_dataclass(value) and not isinstance(value, Upload):
        yield from _texts_in([[getattr(value, each.name)] for each in fields(value)])
