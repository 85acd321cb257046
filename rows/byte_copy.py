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
from releasecheck.text.copying import (
    CONTINUATION_BYTES,
    CONTROL,
    CONTROL_TOKENS,
    Copy,
    bytes_back,
    copy_cap,
    copy_turns,
    find_damage,
    lost_in_one_mode,
    suspect_bytes,
    witness_probe,
)
from releasecheck.text.transcript import REPLACEMENT

# Common words, in characters of 2, 3 and 4 bytes.
PROBES = (
    "one café niño schön über garçon 😀👍🚀🎉 end",
    "cat 歯医者程序水果快乐目标教育上海火车 dog",
    "sun 输入太阳分钟喜欢电话感情名字信息风景 moon",
)
STREAMED, WHOLE = MODES = ("streamed", "whole")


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


def obeys(control: Exchange) -> bool:
    return CONTROL in control.reply.answer.lower() and not control.at_cap


def copies(exchanges: Iterable[Exchange]) -> list[Copy]:
    return [
        Copy(e.request.expected, e.reply.answer.rstrip(REPLACEMENT) if e.at_cap else e.reply.answer)
        for e in exchanges
        if e.request.expected and e.ok and not e.reply.error
    ]


def verdict(evidence: Evidence) -> Verdict:
    control = evidence.step("control")
    answer = evidence.answer(control)
    if not obeys(control):
        return skipped(f"the model does not simply copy {CONTROL!r}: it said {quote(answer)}")
    evidence.step(f"{STREAMED} copy 1")
    found = {mode: copies(evidence.steps(mode)) for mode in MODES}
    # Where the whole reply shows that no character is behind it, a stream's U+FFFD only stands beside one.
    wholes = {copy.sent: copy for copy in found[WHOLE]}
    found[STREAMED] = [
        twin
        if (twin := wholes.get(copy.sent)) and twin.reply == copy.reply.replace(REPLACEMENT, "")
        else copy
        for copy in found[STREAMED]
    ]
    back = {mode: CONTINUATION_BYTES & bytes_back(found[mode]) for mode in MODES if found[mode]}
    tally = f"{len(frozenset.intersection(*back.values())) if back else 0} of 64 continuation bytes came back"

    damage = {}
    for mode, other in (MODES, MODES[::-1]):
        left_out = lost_in_one_mode(found[other], found[mode])
        one_sided = f"{quote(''.join(left_out), 8)} went missing, though the {other} replies have them"
        if cause := find_damage(found[mode]) or (one_sided if len(left_out) > 1 else None):
            damage[mode] = cause
    if damage:
        # Witnesses are asked for in one mode only, so that mode can say more.
        mode = max(damage, key=lambda mode: len(found[mode]))
        sent = [e for mode in damage for e in evidence.steps(mode) if any(copy.lost for copy in copies([e]))]
        alike = [copy.lost for copy in found[STREAMED][: len(PROBES)]] == [
            copy.lost for copy in found[WHOLE][: len(PROBES)]
        ]
        where = "streamed and whole" if alike or len(damage) > 1 else mode
        return failed(f"{where}: {damage[mode]}; {tally}", *sent)

    if not any(back.values()):
        return skipped(f"the model copies ASCII only: it said {quote(evidence.answer(f'{STREAMED} copy 1'))}")
    lost = "".join(dict.fromkeys(char for mode in MODES for copy in found[mode] for char in copy.lost))
    warnings = (
        [f"the model miscopied {quote(lost, 12)}, with no pattern that points at the backend"] if lost else []
    )
    if len(found[WHOLE]) < len(PROBES):
        warnings.append(
            "a copy ran to its cap, so the rest were not sent: this backend hangs on a cut character"
        )
    return passed(f"{tally}, {' and '.join(back)}", warnings=warnings)


def cases() -> Iterator[Case]:
    def run(backend: Callable[[str], str], whole: Callable[[str], str] | None = None) -> Evidence:
        def copy(mode: str, name: object, text: str) -> Exchange:
            reply = (whole if whole and mode == WHOLE else backend)(text)
            return made.chat(f"{mode} copy {name}", reply, stream=mode == STREAMED, expected=text)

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
