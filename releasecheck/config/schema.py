"""What each key may hold."""

import re
import warnings
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from releasecheck.policy import fault_names
from releasecheck.policy.least_versions import read_version
from releasecheck.text import patterns

_Item = TypeVar("_Item")
# No pattern that tells one kernel line from another matches all of these.
_UNLIKE_LINES = (
    "usb 1-1: new high-speed USB device number 2",
    "EXT4-fs (nvme0n1p2): mounted filesystem",
    "Freeing initrd memory: 4096K",
    "amdxdna 0000:c6:00.1: [drm] *ERROR* TDR timeout detected",
    "NET: Registered PF_INET6 protocol family",
)
_KEYS_OF_KIND = {
    "command": ("exit_code", "output", "match", "may_skip"),
    "sha256sums": (),
    "file": ("match", "sha256"),
    "url": ("status", "match"),
}


def as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _as_tuple(value: Any) -> Any:
    if value == []:
        raise ValueError("the list is empty")
    return tuple(as_list(value))


def as_text(value: Any) -> Any:
    return str(value) if type(value) in (int, Decimal) else value


def as_float(value: Any) -> Any:
    return float(Decimal(value)) if type(value) in (int, Decimal) else value


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    if "\0" in text:
        raise ValueError("it holds a NUL character")
    return text


def _as_date(value: Any) -> Any:
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            raise ValueError(f"{value!r} is not a date of the form 2027-01-31") from None
    if not isinstance(value, date):
        raise ValueError("it takes a date of the form 2027-01-31")
    return value.date() if isinstance(value, datetime) else value


def _version(text: str) -> str:
    if read_version(text) is None:
        raise ValueError(f'{text!r} is not a version such as "6.14" or "1.1.2.65"')
    return text.strip()


def _pattern(text: str) -> str:
    if "\b" in text:
        raise ValueError("in double quotes \\b is a backspace; put the pattern in single quotes")
    try:
        # Python only warns of [[:digit:]], and then takes it for something else.
        with warnings.catch_warnings(action="error"):
            re.compile(text)
    except (re.error, Warning, OverflowError, RecursionError) as problem:
        raise ValueError(f"{text!r} is not a Python regular expression: {problem}") from None
    if patterns.is_catastrophic(text, _UNLIKE_LINES):
        raise ValueError(patterns.gave_up(text))
    if all(patterns.search(text, line) for line in ("", *_UNLIKE_LINES)):
        raise ValueError(f"{text!r} matches any text")
    return text


def _kernel_pattern(text: str) -> str:
    if all(patterns.search(text, line) for line in _UNLIKE_LINES):
        raise ValueError(f"{text!r} matches nearly every line; brackets and dots need a backslash")
    return text


def _url(text: str) -> str:
    import httpx

    url = text.strip() if "://" in text else f"http://{text.strip()}"
    if "@" in urlsplit(url).netloc:
        raise ValueError("it must not hold a user or a password, as it goes into the record")
    try:
        parsed = httpx.URL(url)
    except httpx.InvalidURL as problem:
        raise ValueError(f"{text!r} is not a URL: {problem}") from None
    if parsed.scheme not in ("http", "https") or not parsed.host or not 0 < (parsed.port or 80) < 65536:
        raise ValueError(f"{text!r} is not an http or https URL")
    return url


def _sum(text: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", text.strip()):
        raise ValueError("a SHA-256 sum is 64 hexadecimal digits")
    return text.strip().lower()


def _as_command(value: Any) -> Any:
    return ["/bin/sh", "-c", _filled(value)] if isinstance(value, str) else value


def _fault(text: str) -> str:
    if text.lower() not in (*fault_names.OF_A_REQUEST, *fault_names.OF_THE_KERNEL):
        raise ValueError(
            f"there is no fault named {text[:40]!r}. Those of a request are {', '.join(fault_names.OF_A_REQUEST)}; "
            f"those of the kernel log are {', '.join(fault_names.OF_THE_KERNEL)}"
        )
    return text.lower()


def _row_name(text: str) -> str:
    """A result line's name is one word."""
    return "-".join(text.split())


Many = Annotated[list[_Item], BeforeValidator(as_list)]
Text = Annotated[str, BeforeValidator(as_text), AfterValidator(_filled)]
Word = Annotated[str, BeforeValidator(as_text), Field(pattern=r"^[^\x00]*$")]
Name = Annotated[Text, AfterValidator(str.strip)]
Positive = Annotated[float, BeforeValidator(as_float), Field(gt=0, allow_inf_nan=False)]
Version = Annotated[Text, AfterValidator(_version)]
Pattern = Annotated[Text, AfterValidator(_pattern)]
KernelPattern = Annotated[Pattern, AfterValidator(_kernel_pattern)]
RowName = Annotated[Text, AfterValidator(_row_name)]


class Table(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


class RulesTable(Table):
    expected_models: Many[Name] = []
    min_firmware: Version | None = None
    min_kernel: Version | None = None
    kernel_fail: Many[KernelPattern] = []
    kernel_ignore: Many[KernelPattern] = []


class SpeedTable(Table):
    model: Name | None = None
    min_tokens_per_s: Positive | None = None
    max_first_token_s: Positive | None = None

    @model_validator(mode="after")
    def _sets_a_floor(self) -> Self:
        if not (self.min_tokens_per_s or self.max_first_token_s):
            raise ValueError("it needs min_tokens_per_s or max_first_token_s")
        return self


class WaiverTable(Table):
    row: Annotated[Many[RowName], Field(min_length=1)]
    reason: Name
    expires: Annotated[date, BeforeValidator(_as_date)]
    model: Name | None = None
    firmware: Name | None = None
    kernel: Name | None = None
    message: Text | None = None
    step: Annotated[tuple[Name, ...], BeforeValidator(_as_tuple)] = ()
    fault: Annotated[tuple[Annotated[Name, AfterValidator(_fault)], ...], BeforeValidator(_as_tuple)] = ()


class CheckTable(Table):
    name: RowName
    command: Annotated[list[Word], BeforeValidator(_as_command), Field(min_length=1)] | None = None
    sha256sums: Text | None = None
    file: Text | None = None
    url: Annotated[Text, AfterValidator(_url)] | None = None
    exit_code: Annotated[int, Field(ge=0, le=255)] = 0
    status: Annotated[int, Field(ge=200, le=599)] | None = None
    output: Word | None = None
    match: Pattern | None = None
    sha256: Annotated[Text, AfterValidator(_sum)] | None = None
    timeout: Annotated[Positive, Field(le=30 * 86400)] | None = None
    hardware: bool = False
    may_skip: bool = True

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if not re.fullmatch(r"[^\W_][\w.-]{0,99}", self.name):
            raise ValueError(
                "a name is up to 100 letters, digits, spaces, '-', '_' and '.', from a letter or digit"
            )
        if self.command and not self.command[0].strip():
            raise ValueError("command: its first item, the program, is empty")
        kinds = [kind for kind in _KEYS_OF_KIND if kind in self.model_fields_set]
        if len(kinds) != 1:
            has = f"; it has {' and '.join(kinds)}" if kinds else ""
            raise ValueError(f"it needs exactly one of command, sha256sums, file and url{has}")
        own = (*_KEYS_OF_KIND[kinds[0]], "timeout", "hardware")
        if foreign := sorted(self.model_fields_set - {"name", *kinds, *own}):
            raise ValueError(f"a {kinds[0]} check takes no {foreign[0]}; it takes {', '.join(own)}")
        return self


TABLES: dict[str, type[Table]] = {"speed": SpeedTable, "waiver": WaiverTable, "check": CheckTable}
