"""A vendor takes one new file and its place in the list."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import releasecheck

TOY = """
from releasecheck.npus.signature import TDR, Signature
from releasecheck.npus.vendor import Vendor

VENDOR = Vendor(
    drivers=("toynpu",),
    any_chip="Toy NPU",
    pci_vendor=0x1234,
    chips={0x0001: "Toy One"},
    timeout_parameters={"hang_s": 1000},
    needles=("toynpu",),
    mention="toynpu",
    events=((Signature(*TDR, "the spring ran down"),),),
    harmless=("tin is cold",),
    own_nodes=("/dev/toy",),
    busy_ns=lambda fdinfo: int(fdinfo["wound"]) if "wound" in fdinfo else None,
    interrupt_names=("toy_bell",),
)
"""
LOOK = """
import json, pathlib
from releasecheck import npus
from releasecheck.board.devices import find_npus, interrupt_count
from releasecheck.board.kernel_log.saved import scan_saved
from releasecheck.board.processes import Processes
from releasecheck.evidence.exchange import Sample
from releasecheck.kernel import Rules

root = pathlib.Path("board").resolve()
[(folder, npu)] = find_npus(root).items()
faults = [fault.kind for fault in scan_saved("board/log", Rules()).faults]
busy_ns = Processes(root).measure(7, Sample()).npu_busy_ns
wait_s = npus.timeout_comes_within_s(npu)
print(json.dumps([npu.chip, npu.node, wait_s, faults, busy_ns, interrupt_count(root, folder)]))
"""
DEVICE = "sys/bus/pci/devices/0000:07:00.0"
FILES = {
    f"{DEVICE}/vendor": "0x1234",
    f"{DEVICE}/device": "0x0001",
    "dev/toy0": "",
    "sys/module/toynpu/parameters/hang_s": "9",
    "proc/interrupts": " 41:  5  6  PCI-MSI  toy_bell",
    "proc/7/fdinfo/3": "wound:\t77",
    "log": "[ 1.000000] toynpu 0000:07:00.0: *ERROR* tin is cold\n"
    "[ 2.000000] toynpu 0000:07:00.0: the spring ran down\n"
    "[ 3.000000] DMAR: [DMA Read] Request device [07:00.0] fault addr 0x7000\n",
}


def test_a_toy_vendor_is_found_heard_and_measured(tmp_path):
    package = shutil.copytree(Path(releasecheck.__file__).parent, tmp_path / "releasecheck")
    (package / "npus/toy.py").write_text(TOY)
    listing = package / "npus/__init__.py"
    added = "from releasecheck.npus import toy\nVENDORS = (toy.VENDOR,"
    listing.write_text(listing.read_text().replace("VENDORS = (", added))

    board = tmp_path / "board"
    for name, text in FILES.items():
        (board / name).parent.mkdir(parents=True, exist_ok=True)
        (board / name).write_text(text)
    (board / DEVICE / "driver").symlink_to("../../drivers/toynpu")
    (board / "proc/7/fd").mkdir()
    (board / "proc/7/fd/3").symlink_to("/dev/toy0")

    done = subprocess.run([sys.executable, "-c", LOOK], cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == ""
    assert json.loads(done.stdout) == ["Toy One", "/dev/toy0", 27, ["tdr", "iommu"], 77, 11]
