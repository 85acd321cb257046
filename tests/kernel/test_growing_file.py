import os
import shutil

import pytest

from releasecheck.board.kernel_log import growing_file
from releasecheck.board.kernel_log.watch import MAX_ORDINARY_RECORDS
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
