import gzip
import io
import os
import shutil
import tarfile
from random import Random

import pytest

from releasecheck.board.kernel_log import growing_file
from releasecheck.board.kernel_log.watch import MAX_ORDINARY_RECORDS
from releasecheck.kernel import Rules
from releasecheck.kernel.tally import MAX_FAULTS_PER_KIND
from tests.kernel.samples import BANNER, CAPTURE, IOMMU, NPU, ORDINARY, STALLED, TDR, dmesg, seen


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "kern.log"
    path.write_text(dmesg(BANNER, TDR, ORDINARY, start_s=1))
    return path


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def test_the_past_is_history_and_each_record_is_in_one_window(watch, log):
    kernel = watch(log)
    assert (kernel.source, kernel.unreadable) == (str(log), None)
    assert [record.text for record in kernel.history.records] == [TDR]
    append(log, dmesg(ORDINARY, TDR))
    window = kernel.take()
    assert ([record.text for record in window.records], window.tdrs_before) == ([ORDINARY, TDR], 1)
    append(log, dmesg(STALLED))
    assert kernel.take().tdrs_before == 2
    assert seen(kernel.take()) == ([], 2, True)


def test_an_old_event_does_not_swallow_a_new_one(watch, log):
    log.write_text(TDR + "\n")
    kernel = watch(log)
    append(log, CAPTURE + "\n")
    assert [kernel.take().tdrs_before for _ in range(2)] == [1, 2]


def test_none_gives_whole_empty_windows(watch):
    assert seen(watch("none").take()) == ([], 0, True)


def test_only_the_end_of_a_huge_past_is_read(watch, log, monkeypatch):
    monkeypatch.setattr(growing_file, "MAX_PAST_BYTES", 1000)
    append(log, dmesg(*[ORDINARY] * 100, NPU + IOMMU))
    assert seen(watch(log).history) == (["iommu"], 0, True)


def test_a_line_cut_anywhere_counts_once_and_as_soon_as_it_can(watch, log):
    line = dmesg(TDR + ", recovering")
    kernel = watch(log)
    for cut in range(len(line)):
        append(log, line[:cut])
        first = kernel.take()
        append(log, line[cut:])
        expected = [["tdr"], []] if "detected" in line[:cut] else [[], ["tdr"]]
        assert [seen(first)[0], seen(kernel.take())[0]] == expected
        assert first.tdrs_before == 1 + cut


def test_rotation_by_renaming_drains_the_old_file_and_goes_on_reading_it(watch, log):
    kernel = watch(log)
    append(log, dmesg(TDR))
    old = log.rename(f"{log}.1")
    assert seen(kernel.take()) == (["tdr"], 1, True)
    append(old, dmesg(NPU + IOMMU))
    log.write_text(dmesg(TDR))
    assert seen(kernel.take()) == (["iommu", "tdr"], 2, True)
    append(old, dmesg(TDR))
    assert seen(kernel.take()) == (["tdr"], 3, True)


def test_many_rotations(watch, log):
    kernel = watch(log)
    for number in range(8):
        log.rename(f"{log}.{number}")
        log.write_text(dmesg(TDR))
        assert seen(kernel.take()) == (["tdr"], 1 + number, True)


def test_a_file_that_came_and_went_between_two_readings_is_unknown(watch, log):
    kernel = watch(log)
    for number in (2, 1):
        log.rename(f"{log}.{number}")
        log.write_text(dmesg(ORDINARY))
    assert "more than once" in kernel.take().unknown


@pytest.mark.parametrize("was_empty", [False, True])
def test_copytruncate_loses_nothing(watch, log, was_empty):
    if was_empty:
        log.write_text("")
    shutil.copy(log, f"{log}.2")
    kernel = watch(log)
    append(log, dmesg(TDR))
    shutil.copy(log, f"{log}.1")
    log.write_text(dmesg(NPU + IOMMU))
    assert seen(kernel.take()) == (["tdr", "iommu"], 0 if was_empty else 1, True)
    assert kernel.take().records == ()


@pytest.mark.parametrize("regrowth", [0, 50])
def test_truncation_with_no_copy_is_unknown_and_the_count_does_not_fall(watch, log, regrowth):
    kernel = watch(log)
    log.write_text(dmesg(TDR, *[ORDINARY] * regrowth))
    assert seen(kernel.take()) == (["tdr"], 1, False)
    assert seen(kernel.take()) == ([], 2, True)


def test_deletion_is_unknown_until_the_file_is_back(watch, log):
    kernel = watch(log)
    append(log, dmesg(TDR))
    log.unlink()
    assert seen(kernel.take()) == (["tdr"], 1, False)
    assert "deleted" in kernel.take().unknown
    log.write_text(dmesg(TDR))
    assert seen(kernel.take()) == (["tdr"], 2, True)


def test_a_missing_file_may_appear(watch, log):
    log.unlink()
    kernel = watch(log)
    assert "No such file" in kernel.unreadable
    assert seen(kernel.take()) == ([], 0, False)
    log.write_text(dmesg(TDR))
    assert seen(kernel.take()) == (["tdr"], 0, True)
    assert kernel.unreadable is None


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_what_is_no_regular_file_is_unreadable(watch, tmp_path, make):
    make(tmp_path / "log")
    assert "not a regular file" in watch(tmp_path / "log").take().unknown


def test_a_boot_during_the_run_is_a_fault(watch, log):
    kernel = watch(log)
    append(log, "U-Boot 2025.04\r\n" + dmesg(BANNER, start_s=0))
    assert seen(kernel.take()) == (["reboot"], 1, True)


def test_a_flood_is_bounded_and_hides_no_fault(watch, log):
    kernel = watch(log)
    append(log, dmesg(*[ORDINARY] * 10_000, TDR))
    window = kernel.take()
    assert (len(window.records), seen(window)) == (MAX_ORDINARY_RECORDS + 1, (["tdr"], 1, True))
    append(log, dmesg(*[NPU + IOMMU] * (MAX_FAULTS_PER_KIND + 5), TDR))
    window = kernel.take()
    assert seen(window)[0] == ["iommu"] * MAX_FAULTS_PER_KIND + ["tdr"]
    assert "5 more" in window.unknown


def test_a_flood_keeps_what_lays_an_iommu_fault_on_the_npu(watch, log):
    log.write_text(dmesg(ORDINARY))
    kernel = watch(log)
    nameless = IOMMU.replace("domain", "device=c5:00.1 domain")
    append(log, dmesg(*[ORDINARY] * 10_000, *["nvme 0000:01:00.0: " + IOMMU] * 5000, nameless))
    append(log, dmesg(*[NPU + "enabling device"] * 50))
    texts = [record.text for record in kernel.take().records]
    assert texts[-2:] == [nameless, NPU + "enabling device"]
    assert len(texts) < MAX_ORDINARY_RECORDS + 10


def test_the_past_names_every_npu_even_in_the_same_harmless_words(watch, log):
    log.write_text(dmesg(*(f"amdxdna 0000:c{bus}:00.1: enabling device" for bus in (4, 4, 5, 6))))
    expected = ("0000:c4:00.1", "0000:c5:00.1", "0000:c6:00.1")
    assert watch(log).npu_addresses == watch(log, rules=Rules(ignore=("enabling",))).npu_addresses == expected


def tar_of(text):
    archive, entry = io.BytesIO(), tarfile.TarInfo("kern.log")
    entry.size = len(text)
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.addfile(entry, io.BytesIO(text.encode()))
    return archive.getvalue()


NO_LOGS = {
    "random": Random(1).randbytes(50_000),
    "gzip": gzip.compress(dmesg(TDR).encode()),
    "gzip, stored": gzip.compress(dmesg(ORDINARY, ORDINARY).encode(), compresslevel=0),
    "tar": tar_of(dmesg(ORDINARY, ORDINARY)),
    "an application's": b"2026-03-03 08:15:02 INFO loaded the matmul kernel: avx2\n",
}


@pytest.mark.parametrize("content", ["", *NO_LOGS])
def test_what_is_no_log_is_no_evidence(watch, log, content):
    log.write_bytes(NO_LOGS.get(content, b""))
    kernel = watch(log)
    for window in (kernel.history, kernel.take(), kernel.take()):
        assert "name the text file" in (window.unknown or window.unproven)


@pytest.mark.parametrize("content", NO_LOGS)
@pytest.mark.parametrize("how", ["renamed", "overwritten", "resumed"])
def test_a_log_that_is_replaced_by_no_log(watch, log, content, how):
    kernel = watch(log)
    if how != "overwritten":
        log.rename(f"{log}.1")
    log.write_bytes(NO_LOGS[content])
    if how == "resumed":
        kernel = watch(log, kernel.history.bookmark)
    assert all(kernel.take().unknown for _ in range(2))


@pytest.mark.parametrize("content", ["", "Mar  3 08:15:02 board-7 cron[88]: job started\n"])
def test_a_quiet_kernel_after_a_rotation_is_no_doubt(watch, log, content):
    kernel = watch(log)
    log.rename(f"{log}.1")
    log.write_text(content)
    window = kernel.take()
    assert (window.unknown, window.unproven) == (None, None)


@pytest.mark.parametrize("noise", [b"", b"\xff\xfe\0\0", Random(2).randbytes(3000) + b"\xa7" * 200])
def test_a_capture_is_proven_by_its_first_kernel_line(watch, log, noise):
    log.write_bytes(noise)
    kernel = watch(log)
    first = kernel.take()
    assert (first.unknown, bool(first.unproven)) == (None, True)
    append(log, dmesg(ORDINARY))
    for window in (kernel.take(), kernel.take()):
        assert (window.unknown, window.unproven) == (None, None)


def test_a_pattern_that_runs_out_of_time_makes_that_window_unknown(watch, log, little_time):
    kernel = watch(log, rules=Rules(fail=("^(x|xx)+$", "flux")))
    append(log, dmesg("x" * 80 + "!", TDR))
    window = kernel.take()
    assert seen(window) == (["tdr"], 1, False)
    assert "(x|xx)+" in window.unknown


class TestBookmarks:
    def test_only_what_came_since_is_new(self, watch, log):
        append(log, dmesg(*[TDR] * 150))
        mark = watch(log).take().bookmark
        append(log, dmesg(BANNER, TDR, start_s=0))
        (log.parent / "link").symlink_to(log)
        kernel = watch(log.parent / "link", mark)
        since = kernel.since_bookmark
        assert [record.text for record in since.records] == [BANNER, TDR]
        assert (since.unknown, since.tdrs_before, kernel.past.counts.total()) == (None, 151, 151)
        assert seen(kernel.take()) == ([], 152, True)
        assert seen(watch(log, kernel.history.bookmark).since_bookmark) == ([], 152, True)

    def test_a_line_that_the_stop_cut_anywhere_counts_once(self, watch, log):
        line = dmesg(TDR + ", recovering")
        for cut in range(len(line)):
            log.write_text(dmesg(ORDINARY))
            kernel = watch(log)
            append(log, line[:cut])
            last = kernel.take()
            append(log, line[cut:])
            kinds, _, whole = seen(watch(log, last.bookmark).since_bookmark)
            assert (seen(last)[0] + kinds, whole) == (["tdr"], True)

    @pytest.mark.parametrize("rotate", [os.rename, shutil.copy])
    @pytest.mark.parametrize("during_run", [False, True])
    def test_a_rotation_loses_nothing(self, watch, log, rotate, during_run):
        log.with_name("kern.log.2").write_text(dmesg(TDR, start_s=500))
        kernel = watch(log)
        mark = kernel.take().bookmark
        append(log, dmesg(TDR))
        rotate(log, f"{log}.1")
        log.write_text("")
        if during_run:
            mark = kernel.take().bookmark
        append(log, dmesg(NPU + IOMMU))
        expected = (["iommu"], 2, True) if during_run else (["tdr", "iommu"], 1, True)
        assert seen(watch(log, mark).since_bookmark) == expected

    @pytest.mark.parametrize(("between", "kinds"), [("1", ["tdr", "iommu"]), ("1.gz", ["iommu"])])
    def test_two_rotations_are_unknown(self, watch, log, between, kinds):
        mark = watch(log).take().bookmark
        log.rename(f"{log}.2")
        data = dmesg(TDR).encode()
        log.with_name(f"kern.log.{between}").write_bytes(gzip.compress(data) if "gz" in between else data)
        log.write_text(dmesg(NPU + IOMMU))
        assert seen(watch(log, mark).since_bookmark) == (kinds, 1, False)

    def test_in_another_file_only_what_is_surely_later_is_new(self, watch, log):
        mark = watch(log).take().bookmark
        earlier_boot, this_boot = dmesg(TDR, start_s=900), dmesg(TDR, start_s=0.5) + dmesg(NPU + IOMMU)
        log.write_text(earlier_boot + this_boot)
        assert seen(watch(log, mark).since_bookmark) == (["iommu"], 2, False)

    def test_a_file_that_was_empty_or_is_gone(self, watch, log):
        log.write_text("")
        mark = watch(log).take().bookmark
        append(log, dmesg(TDR))
        assert seen(watch(log, mark).since_bookmark) == (["tdr"], 0, False)
        log.unlink()
        assert "No such file" in watch(log, mark).since_bookmark.unknown

    @pytest.mark.parametrize("mark", ["", "junk", "file||inf|9-x", f"file||inf|{'9' * 99}-x", "none||inf|"])
    def test_a_malformed_or_foreign_one_is_unknown(self, watch, log, mark):
        assert seen(watch(log, mark).since_bookmark) == ([], 1, False)

    def test_none_goes_on_only_from_none(self, watch, log):
        assert watch(log).since_bookmark is None
        assert watch("none", watch("none").take().bookmark).since_bookmark.unknown is None
        assert "another source" in watch("none", watch(log).take().bookmark).since_bookmark.unknown
