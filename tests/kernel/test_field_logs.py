"""Logs from public reports. They are not part of the project, so these tests exist only beside them."""

import csv
from pathlib import Path

import pytest

from releasecheck.board.kernel_log.saved import scan_saved
from releasecheck.kernel import Rules
from tests.kernel.samples import dmesg, scan

DATA = Path(__file__).parents[3] / "shared" / "data"

# What is found beside TDRs, by the number that begins each file's name.
OTHER_FAULTS = {
    "04": {"power-cycle": 2, "context-refused": 3},
    "06": {"iommu": 6},
    "09": {"firmware-command": 1, "context-refused": 1},
    "10": {"firmware-silent": 1},
    "11": {"context-refused": 1},
    "13": {"probe": 1},
    "15": {"npu-open": 1},
    "16": {"npu-trace": 1},
    "18": {"oom": 1},
    "20": {"gpu-reset": 1},
    "22": {"gpu-reset": 1},
    "23": {"npu-start": 1, "iommu": 2},
    "24": {"job-timeout": 1},
    "28": {"npu-suspend": 1},
    "29": {"npu-start": 1},
    "30": {"probe": 1},
    "32": {"context-refused": 1},
    "33": {"npu-recovery": 2},
    "35": {"gpu-reset": 1},
    "39": {"npu-lost": 1},
}

if (DATA / "kernel-logs").is_dir():
    INDEX = list(csv.DictReader((DATA / "kernel-logs/index.tsv").read_text().splitlines(), delimiter="\t"))

    @pytest.mark.parametrize("row", INDEX, ids=lambda row: row["file"])
    def test_counts_of_the_index(row):
        tally = scan_saved(str(DATA / "kernel-logs" / row["file"]), Rules())
        others = {kind: count for (kind, fatal), count in tally.counts.items() if fatal and kind != "tdr"}
        assert tally.scanner.tdr_count == int(row["tdr_events"])
        assert others == OTHER_FAULTS.get(row["file"][:2], {})

    def test_lines_from_the_drivers_source():
        rows = [line.split("\t") for line in (DATA / "kernel-lines.tsv").read_text().splitlines()[1:]]
        for line, label, *_ in rows:
            assert any(fault.fatal for fault in scan(dmesg(line)).faults) == (label == "fault"), line

    @pytest.mark.parametrize(
        "path", sorted(DATA.glob("kernel-log-formats/*.txt")), ids=lambda path: path.name
    )
    def test_one_tdr_in_each_form(path):
        assert scan_saved(str(path), Rules()).counts == {("tdr", True): 1}
