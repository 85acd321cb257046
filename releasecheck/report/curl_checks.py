"""What a curl script can check with a shell's own tools. Each check is a function of the script.

The same patterns are tried here on the recorded replies, so a script knows whether it could see its fault.
"""

import hashlib
import re
import shlex

from releasecheck.evidence.exchange import Exchange
from releasecheck.kernel.timeline import Event

# These mean the same to `grep -E` and to Python.
_STRING = r'"([^"\\]|\\.)*"'
_ERROR = r'"error" *: *[{"]'
_FINISH = r'"finish_reason" *: *"'
_TEXT = r'"(content|reasoning_content|reasoning)" *: *" *[^" ]|"tool_calls" *: *\[ *[{]'
# All that a reply says, without its ids, times and what a cache may change.
_SAID = (
    rf'"(content|reasoning_content|reasoning|arguments|name|text|finish_reason|message)" *: *{_STRING}'
    r'|"(prompt_tokens|completion_tokens|total_tokens|index|relevance_score)" *: *[-+.e0-9]+'
    r'|"(embedding|tokens)" *: *\[[-+., e0-9]*'
)
_DIGEST_LENGTH = 16

FUNCTIONS = {
    "fail": """fail() { echo "FAIL: $*"; exit 1; }""",
    "show": """show() { echo "FAIL: request $1 $2. It ends:"; tail -c 300 "$d/$1" | tr -cd '\\n -~'; exit 1; }""",
    "ended": """ended() { [ ! -s "$d/$1.err" ] || fail "request $1: $(head -c 200 "$d/$1.err")"; }""",
    "accepted": (
        """accepted() { tail -n 1 "$d/$1" | grep -q '^HTTP 2' && """
        f"""! grep -aqE '{_ERROR}' "$d/$1" || show "$1" 'got an error'; }}"""
    ),
    "finished": f"""finished() {{ grep -aqE '{_FINISH}' "$d/$1" || show "$1" 'has no finish_reason'; }}""",
    "answered": f"""answered() {{ grep -aqE '{_TEXT}' "$d/$1" || show "$1" 'got an empty reply'; }}""",
    "told": f"""told() {{ grep -aqE '{_ERROR}|{_TEXT}|^HTTP [3-5]' "$d/$1" || show "$1" 'got no answer'; }}""",
    "same": f"""same() {{ grep -aoE '{_SAID}' "$d/$1" | sha256sum | grep -q "^$2"; }}""",
    "text": (
        f"""text() {{ grep -aoE '"(content|text)" *: *{_STRING}' "$d/$1" | sed 's/^[^:]*: *"//; s/"$//' | """
        """tr -d '\\n'; }"""
    ),
    "holds": """holds() { text "$1" | grep -aqiF -e "$2"; }""",
}


def plain_checks(exchange: Exchange, *, is_blamed_error: bool, finishes: bool) -> list[str]:
    """The names of the functions that a sound reply to this request passes."""
    request = exchange.request
    if exchange.ending == "abandoned":
        return []
    if not (is_blamed_error or (request.asks_for_work and not request.may_refuse)):
        must_tell = request.kind == "chat" and not request.may_be_empty
        return ["ended", "told"] if must_tell else ["ended"]
    names = ["ended", "accepted"]
    if request.kind == "chat" and not request.may_refuse:
        names += [] if request.may_be_empty else ["answered"]
        names += ["finished"] if finishes else []
    return names


def would_fail(exchange: Exchange, names: list[str]) -> bool:
    """Whether the recorded reply fails one of these."""
    body = exchange.body.decode("latin-1")
    passes = {
        "ended": exchange.ending == "complete",
        "accepted": exchange.ok and not re.search(_ERROR, body),
        "told": not exchange.ok or re.search(f"{_ERROR}|{_TEXT}", body),
        "finished": re.search(_FINISH, body),
        "answered": re.search(_TEXT, body),
    }
    return not all(passes[name] for name in names)


def digest_of(exchange: Exchange) -> str | None:
    """What `same` takes. A chat may be wrong for saying nothing, but any other reply may only be of an unknown form."""
    # The group of a repetition would cost a frame for each character.
    pattern = re.compile(_SAID.replace(_STRING, r'"(?:[^"\\]++|\\.)*+"').encode())
    found = [match[0] + b"\n" for line in exchange.body.split(b"\n") for match in pattern.finditer(line)]
    if not found and exchange.request.kind != "chat":
        return None
    return hashlib.sha256(b"".join(found)).hexdigest()[:_DIGEST_LENGTH]


def log_function(source: str, event: Event) -> str | None:
    """Counts the lines like this fault's, by its longest stretch without a figure."""
    stretches = re.findall(
        r"[ -/:-~]+", re.sub(r"\b(0x)?[0-9a-f]*[0-9][0-9a-f]*\b", "0", event.fault.record.text)
    )
    words = max((each.strip() for each in stretches), key=len, default="")
    if not (words and source.isascii() and source.isprintable()):
        return None
    is_local = source in ("kmsg", "journal", "dmesg")
    read = "{ dmesg || journalctl -kbq --no-pager; }" if is_local else f"cat < {shlex.quote(source)}"
    counting = f"""{{ grep -acF -e {shlex.quote(words)} "$d/log"; true; }}"""
    is_read = '[ -s "$d/log" ] && ' if is_local else ""
    return f"""logged() {{ {{ {read}; }} > "$d/log" 2> /dev/null && {is_read}{counting}; }}"""
