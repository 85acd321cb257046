import pytest
from hypothesis import given
from hypothesis import strategies as st

from releasecheck.evidence.kernel import KernelRecord
from releasecheck.kernel import find_faults
from releasecheck.kernel.lines import MAX_LINE_BYTES, LineBuffer
from releasecheck.kernel.recognise import looks_like_kernel_log
from releasecheck.kernel.records import parse_line
from tests.kernel.samples import CAPTURE, FORMS, ORDINARY, STALLED, TDR, dmesg, kinds, scan
from tests.kernel.test_signatures import EVENTS, HARMLESS

MESSAGES = [*HARMLESS, *(line for _, lines in EVENTS for line in lines)]
EVERYTHING = 10**6


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_messages_without_their_prefix(form):
    messages = [ORDINARY, TDR, STALLED, CAPTURE]
    tally = scan(FORMS[form](*messages), ordinary=EVERYTHING)
    assert [record.text for record in tally.records] == messages
    assert kinds(tally.faults) == ["tdr"]
    assert looks_like_kernel_log(LineBuffer().feed(FORMS[form](ORDINARY).encode()))


@pytest.mark.parametrize("form", FORMS)
def test_no_form_makes_a_fault_pass_for_a_line_of_a_program(form):
    for kind, lines in EVENTS:
        assert kinds(scan(FORMS[form](*lines)).faults) == [kind], lines


@pytest.mark.parametrize(
    ("line", "record"),
    [
        (r"4,7,1500000,-;a\x09b\xc3\xa9", KernelRecord("a\tbé", 4, 1.5, "1.500000")),
        ("11,7,1500000,-;a", KernelRecord("a", 3, 1.5, "1.500000", False)),
        ("<12>[    1.500000] a", KernelRecord("a", 4, 1.5, "1.500000", False)),
        ("user  :warn  : [    1.500000] a", KernelRecord("a", 4, 1.5, "1.500000", False)),
        ('{"MESSAGE": [97, 255], "SYSLOG_FACILITY": "1"}', KernelRecord("a\ufffd", from_kernel=False)),
        (" SUBSYSTEM=pci", None),
        ("-- No entries --", None),
    ],
)
def test_fields(line, record):
    assert parse_line(line) == record


@pytest.mark.parametrize(
    "line",
    [
        f"Mar 03 08:15:02 board-7 sudo[77]: COMMAND=/usr/bin/grep {TDR}",
        f"2026-03-03T08:15:02+0100 board-7 unknown: {TDR}",
        'root@board-7:~# dmesg | grep -c "TDR timeout detected"',
    ],
)
def test_a_quoted_fault_is_only_a_warning(line):
    assert kinds(scan(line).faults) == ["user-space?"]


def test_serial_noise():
    log = b"\xfe\x80\0\0\x1b[2J\r" + f"[ 1.000000] {TDR}[ 1.100000] {ORDINARY}\r\r\n".encode()
    assert scan(log + b"\xa7\xa7" + dmesg(TDR).encode()).scanner.tdr_count == 2


@pytest.mark.parametrize("before", range(MAX_LINE_BYTES - 240, MAX_LINE_BYTES + 20, 7))
def test_a_fault_inside_an_overlong_line_is_seen_once(before):
    tally = scan("." * before + TDR + "." * 3 * MAX_LINE_BYTES, ordinary=EVERYTHING)
    assert kinds(tally.faults) == ["tdr"]
    assert max(len(record.text) for record in tally.records) <= MAX_LINE_BYTES


def test_text_that_only_begins_like_json_is_read():
    assert (
        scan(
            '{\n "board": 7\n}\n', dmesg(TDR), '{"a": 1}\n', dmesg(TDR, *[ORDINARY] * 2000)
        ).scanner.tdr_count
        == 2
    )


logs = st.builds(
    lambda form, messages, encoding: FORMS[form](*messages).encode(encoding),
    st.sampled_from(sorted(FORMS)),
    st.lists(st.sampled_from(MESSAGES), max_size=9),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)


@given(logs, st.data())
def test_a_log_may_be_split_anywhere(log, data):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(log)), max_size=8)))
    chunks = [log[start:end] for start, end in zip([0, *cuts], [*cuts, len(log)], strict=True)]
    assert scan(*chunks, ordinary=EVERYTHING).records == scan(log, ordinary=EVERYTHING).records


@given(st.sampled_from(sorted(FORMS)), st.lists(st.sampled_from(MESSAGES), max_size=9))
def test_skipping_dull_lines_changes_no_fault(form, messages):
    log = FORMS[form](*messages)
    assert scan(log, log).faults == find_faults(scan(log, log, ordinary=EVERYTHING).records)


fragments = st.sampled_from(
    [
        '{"MESSAGE":',
        '{"msg":"',
        '"pri":',
        '"PRIORITY":',
        "[",
        "]",
        "}",
        "<3>",
        "3,1,",
        "1e999",
        ";",
        "\\x",
        "\\ud800",
    ]
).map(str.encode)


@given(st.lists(st.one_of(logs, fragments, st.binary(max_size=20)), max_size=8))
def test_no_bytes_raise_and_every_record_can_be_stored(chunks):
    for record in scan(*chunks, ordinary=EVERYTHING).records:
        assert record.text.encode().decode() == record.text


@pytest.mark.parametrize(
    "line",
    [
        b"<3>\x8f\xa1k",
        b"[1772522102.000001] the server started",
        b"[   41.000001] board-7 lemond[88]: the server started",
        b"[Tue Mar 03 08:15:02 2026] [error] [client 192.0.2.1] no such file",
        b"Mar 03 08:15:02 board-7 lemond[88]: kernel: 6.17",
        b"loaded kernel: matmul",
        b"\x05\x11[   41.000001] a message in a database\x02\x03\x17",
    ],
)
def test_lines_that_only_resemble_the_kernels(line):
    assert not looks_like_kernel_log(line + b"\n")
