"""The model copies characters that hold all 64 continuation bytes, streamed and whole.

One tokenizer mapped byte 0xAD wrongly: 歯 (E6 AD AF) became <unk> going in, and U+FFFD coming out.
"""

from collections.abc import Callable, Iterable, Iterator

from releasecheck.api import (
    Board,
    Case,
    Evidence,
    Exchange,
    Row,
    Status,
    Verdict,
    failed,
    made,
    passed,
    quote,
    skipped,
)

from .copying import (
    CONTINUATION_BYTES,
    CONTROL,
    CONTROL_TOKENS,
    Copy,
    bytes_back,
    copy_cap,
    find_damage,
    lost_in_one_mode,
    obeys,
    suspect_bytes,
    witness_probe,
)
from .prompts import copy_turns
from .replies import IN_WORDS, MODES, REPLACEMENT, STREAMED, WHOLE

# Common words, in characters of 2, 3 and 4 bytes.
PROBES = (
    "one café niño schön über garçon 😀👍🚀🎉 end",
    "cat 歯医者程序水果快乐目标教育上海火车 dog",
    "sun 输入太阳分钟喜欢电话感情名字信息风景 moon",
)


async def probe(board: Board) -> None:
    control = await board.chat("control", copy_turns(CONTROL), max_tokens=CONTROL_TOKENS)
    if board.problem(control) or not obeys(control):
        return
    sent: dict[str, list[Exchange]] = {STREAMED: [], WHOLE: []}

    async def copy(mode: str, name: object, text: str) -> bool:
        exchange = await board.chat(
            f"{mode} copy {name}",
            copy_turns(text),
            max_tokens=copy_cap(text),
            stream=mode == STREAMED,
            expected=text,
        )
        sent[mode].append(exchange)
        # Once a reply has run to the cap, the next might be cut inside a character.
        return exchange.ok and not (exchange.at_cap and board.lacks("cut-character"))

    for number, text in enumerate(PROBES, 1):
        for mode in MODES:
            if not await copy(mode, number, text):
                return
    # One lost character proves nothing, so ask for more that hold its bytes.
    mode = max(MODES, key=lambda mode: len(suspect_bytes(copies(sent[mode]))))
    if witnesses := witness_probe(copies(sent[mode])):
        await copy(mode, "of witnesses", witnesses)


def copies(exchanges: Iterable[Exchange]) -> list[Copy]:
    found = []
    for exchange in exchanges:
        if exchange.request.expected and exchange.ok and not exchange.reply.error:
            answer = exchange.reply.answer
            # The cap may fall inside the last character.
            answer = answer.rstrip(REPLACEMENT) if exchange.at_cap else answer
            found.append(Copy(exchange.request.expected, answer))
    return found


def verdict(evidence: Evidence) -> Verdict:
    control = evidence.step("control")
    answer = evidence.answer(control)
    if not obeys(control):
        return skipped(f"the model does not simply copy {CONTROL!r}: it said {quote(answer)}")
    evidence.step(f"{STREAMED} copy 1")
    found = {mode: copies(evidence.steps(mode)) for mode in MODES}
    found[STREAMED] = [without_strays(copy, found[WHOLE]) for copy in found[STREAMED]]
    back = {mode: CONTINUATION_BYTES & bytes_back(found[mode]) for mode in MODES if found[mode]}
    in_every_mode = frozenset.intersection(*back.values()) if back else frozenset()
    tally = f"{len(in_every_mode)} of 64 continuation bytes came back"

    damage = {
        mode: damage_in(found[mode], found[other], IN_WORDS[other]) for mode, other in (MODES, MODES[::-1])
    }
    if damaged := [mode for mode in MODES if damage[mode]]:
        # Witnesses are asked for in one mode only, so that mode can say more.
        clearest = max(damaged, key=lambda mode: len(found[mode]))
        losses = {mode: [copy.lost for copy in found[mode][: len(PROBES)]] for mode in MODES}
        in_both = len(damaged) > 1 or losses[STREAMED] == losses[WHOLE]
        where = "streamed and unstreamed" if in_both else IN_WORDS[clearest]
        sent = (exchange for mode in damaged for exchange in evidence.steps(mode))
        blamed = [exchange for exchange in sent if any(copy.lost for copy in copies([exchange]))]
        told = failed(f"{where}: {damage[clearest]}; {tally}", *blamed)
        return told.headed(str(damage[clearest]), [f"in {where} replies", tally])
    if not any(back.values()):
        return skipped(f"the model copies ASCII only: it said {quote(evidence.answer(f'{STREAMED} copy 1'))}")

    warnings = []
    if lost := "".join(dict.fromkeys(char for mode in MODES for copy in found[mode] for char in copy.lost)):
        warnings.append(f"the model miscopied {quote(lost, 12)}, with no pattern that points at the backend")
    if len(found[WHOLE]) < len(PROBES):
        warnings.append("a copy ran to its cap, so no more were sent: this backend hangs on a cut character")
    return passed(f"{tally}, {' and '.join(IN_WORDS[mode] for mode in back)}", warnings=warnings)


def without_strays(streamed: Copy, wholes: list[Copy]) -> Copy:
    """Where the unstreamed reply shows that no character is behind it, a stream's U+FFFD only stands beside one."""
    cleaned = Copy(streamed.sent, streamed.reply.replace(REPLACEMENT, ""))
    return cleaned if cleaned in wholes else streamed


def damage_in(ours: list[Copy], theirs: list[Copy], their_mode: str) -> str | None:
    """What the backend did to one mode's copies, seen in themselves or beside those of the other mode."""
    if cause := find_damage(ours):
        return cause
    left_out = lost_in_one_mode(theirs, ours)
    if len(left_out) > 1:
        return f"{quote(''.join(left_out), 8)} went missing, though the {their_mode} replies have them"
    they_copy = sum(len(copy.kept) > len(copy.lost) for copy in theirs) >= len(PROBES)
    if they_copy and ours and not any(copy.kept for copy in ours):
        return f"no reply is a copy, such as {quote(ours[0].reply)}, though the {their_mode} replies are"
    return None


def cases() -> Iterator[Case]:
    def run(backend: Callable[[str], str], whole: Callable[[str], str] | None = None) -> Evidence:
        def copy(mode: str, name: object, text: str) -> Exchange:
            reply = (whole if whole and mode == WHOLE else backend)(text)
            return made.chat(f"{mode} copy {name}", [reply], stream=mode == STREAMED, expected=text)

        sent = [copy(mode, number, text) for number, text in enumerate(PROBES, 1) for mode in MODES]
        if witnesses := witness_probe(copies(sent[::2])):
            sent.append(copy(STREAMED, "of witnesses", witnesses))
        return made.evidence(made.chat("control", CONTROL), *sent)

    def swap(hit: Callable[[bytes], bool], new: str) -> Callable[[str], str]:
        return lambda text: "".join(new.format(char) if hit(char.encode()) else char for char in text)

    yield Case("exact copies", run(str), Status.PASS, "64 of 64")
    yield Case("copies with a preface", run("Sure: {}".format), Status.PASS, "64 of 64")
    slips = run(lambda text: text.replace("歯", "牙").replace("é", "e").replace("🚀", ""))
    yield Case("a model's slips", slips, Status.PASS, "miscopied 'é🚀歯'")
    beside = run(swap(lambda raw: len(raw) == 4, "\ufffd{}"), str)
    yield Case("U+FFFD beside whole characters", beside, Status.PASS, "U+FFFD")
    yield Case("0xAD becomes U+FFFD", run(swap(lambda raw: 0xAD in raw, "\ufffd")), Status.FAIL, "byte 0xAD")
    yield Case("0xAD is lost", run(swap(lambda raw: 0xAD in raw, "")), Status.FAIL, "62 of 64")
    yield Case("0xAD is <unk>", run(swap(lambda raw: 0xAD in raw, "<unk>")), Status.FAIL, "byte 0xAD")
    yield Case("no emoji", run(swap(lambda raw: len(raw) == 4, "")), Status.FAIL, "every 4-byte character")
    yield Case("no accents", run(swap(lambda raw: len(raw) == 2, " ")), Status.FAIL, "every 2-byte character")
    yield Case("mojibake", run(str, lambda text: text.encode().decode("latin-1")), Status.FAIL, "whole: 'é'")
    split = run(lambda text: text.replace("歯", "").replace("输", ""), str)
    yield Case("a stream drops split characters", split, Status.FAIL, "streamed: '歯输'")
    yield Case("a model that answers instead", run(lambda text: "I like it."), Status.SKIP, "ASCII only")
    yield Case("a model that cannot copy", made.evidence(made.chat("control", "Hi!")), Status.SKIP, "Hi!")


ROW = Row(
    name="chat-bytes",
    catches="accents, CJK or emoji that are lost or garbled, down to the one guilty byte",
    order=32,
    diagnoses=True,
    probe=probe,
    verdict=verdict,
    cases=cases,
)
