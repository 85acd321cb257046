"""Drivers' messages, and the ways in which programs print them."""

import json

from releasecheck.kernel import Rules, Scanner, find_faults
from releasecheck.kernel.lines import LineBuffer
from releasecheck.kernel.tally import Tally

NPU = "amdxdna 0000:c5:00.1: "
ERROR = NPU + "[drm] *ERROR* "
TDR = ERROR + "aie2_tdr_detect: TDR timeout detected"
OLD_TDR = NPU + "aie2_tdr_work: Device isn't making progress... Count 7 timeout 2 dump_only 0"
STALLED = NPU + "[drm] aie2_tdr_work_func: Device isn't making progress"
CAPTURE = ERROR + "aie2_set_cmd_timeout: Firmware timeout state capture:"
IOMMU = "AMD-Vi: Event logged [IO_PAGE_FAULT domain=0x0002 address=0x7000 flags=0x0027]"
BANNER = "Linux version 6.17.0 (builder@ci) (gcc 14.2.0) #1 SMP"
ORDINARY = "usb 3-1: new high-speed USB device number 4 using xhci_hcd"


def dmesg(*messages, start_s=100.0, step_s=0.001):
    return "".join(f"[{start_s + i * step_s:12.6f}] {message}\n" for i, message in enumerate(messages))


def _prefixed(prefix):
    return lambda *messages: "".join(prefix.format(i=i) + text + "\n" for i, text in enumerate(messages))


def _journal_fields(i, message):
    return {
        "_TRANSPORT": "kernel",
        "PRIORITY": "3",
        "__MONOTONIC_TIMESTAMP": f"4100000{i}",
        "MESSAGE": message,
    }


def _dmesg_json(indent):
    def form(*messages):
        rows = [{"pri": 3, "time": 41.0 + i / 1000, "msg": text} for i, text in enumerate(messages)]
        return json.dumps({"dmesg": rows}, indent=indent) + "\n"

    return form


def _journal_json(indent):
    return lambda *messages: "".join(
        json.dumps(_journal_fields(i, text), indent=indent) + "\n" for i, text in enumerate(messages)
    )


FORMS = {
    "bare": _prefixed(""),
    "dmesg": dmesg,
    "caller": _prefixed("[   41.00000{i}][ T2428] "),
    "raw": _prefixed("<3>[   41.00000{i}] "),
    "decoded": _prefixed("kern  :err   : [   41.00000{i}] "),
    "delta": _prefixed("[   41.00000{i} <    0.000001>] "),
    "ctime": _prefixed("[Tue Mar  3 08:15:02 2026] "),
    "human": _prefixed("[  +0.00000{i}] "),
    "iso": _prefixed("2026-03-03T08:15:02,00000{i}+01:00 "),
    "colour": _prefixed("\x1b[32m[   41.00000{i}] \x1b[0m\x1b[31m"),
    "kmsg": _prefixed("3,90{i},4100000{i},-,caller=T1;"),
    "journal": _prefixed("Mar 03 08:15:02 board-7 kernel: "),
    "journal-french": _prefixed("févr. 03 08:15:02 board-7 kernel: "),
    "journal-no-host": _prefixed("Mar 03 08:15:02 kernel: "),
    "journal-full": _prefixed("Tue 2026-03-03 08:15:02 CET board-7 kernel: "),
    "journal-unix": _prefixed("1772522102.00000{i} board-7 kernel: "),
    "journal-monotonic": _prefixed("[   41.00000{i}] board-7 kernel: "),
    "rsyslog": _prefixed("2026-03-03T08:15:02.5+01:00 board-7 kernel: [   41.00000{i}] "),
    "busybox-syslogd": _prefixed("Mar  3 08:15:02 board-7 user.err kernel: [   41.00000{i}] "),
    "openwrt": _prefixed("Tue Mar  3 08:15:02 2026 kern.err kernel: [   41.00000{i}] "),
    "minicom": _prefixed("[2026-03-03 08:15:02.120] [   41.00000{i}] "),
    "after-a-prompt": _prefixed("board-7 login: [   41.00000{i}] "),
    "relayed": _prefixed("Mar 03 08:15:02 rack picocom[88]: [   41.00000{i}] "),
    "dmesg-json": _dmesg_json(3),
    "dmesg-json-compact": _dmesg_json(None),
    "journal-json": _journal_json(None),
    "journal-json-pretty": _journal_json(1),
}


def scan(*chunks, rules=None, ordinary=0):
    tally, lines = Tally(Scanner(rules or Rules()), ordinary), LineBuffer()
    for chunk in chunks:
        tally.add(lines.feed(chunk.encode() if isinstance(chunk, str) else chunk))
    tally.add(lines.flush())
    return tally


def kinds(faults):
    """A warning's kind ends in a question mark."""
    return [fault.kind + ("" if fault.fatal else "?") for fault in faults]


def seen(window):
    """A window as the kinds of its faults, the count before it, and whether it is whole."""
    return kinds(find_faults(window.records)), window.tdrs_before, window.unknown is None
