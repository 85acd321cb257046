"""What the gate reads of a backend in /proc, and of its jobs in the driver's list."""

import asyncio
import struct

import pytest

from releasecheck.board.npu_jobs import JobCounter
from releasecheck.board.processes import Processes
from releasecheck.evidence.exchange import Sample
from releasecheck.evidence.machine import Npu

NODE = "/dev/accel/accel0"
NPU = Npu(address="0000:c6:00.1", chip="Strix Halo", driver="amdxdna", node=NODE)


def process(root, pid, *fdinfos, name="python", parent=1, inner_pid="", children="", node=NODE):
    folder = root / "proc" / str(pid)
    for part in ("fd", "fdinfo", f"task/{pid}"):
        (folder / part).mkdir(parents=True)
    (folder / "status").write_text(f"Name:\t{name}\nPPid:\t{parent}\nNSpid:\t{pid}\t{inner_pid}\n")
    (folder / f"task/{pid}/children").write_text(children)
    for descriptor, fdinfo in enumerate(fdinfos):
        (folder / f"fd/{descriptor}").symlink_to(node)
        (folder / f"fdinfo/{descriptor}").write_text(fdinfo)


def client(number, memory):
    return f"drm-client-id:\t{number}\ndrm-total-memory:\t{memory}\n"


@pytest.mark.parametrize(
    ("memory", "kb"),
    [("0", 0), ("3073", 3), ("65544 KiB", 65544), ("66 MiB", 67584), ("2 GiB", 2**21), ("lots", None)],
)
def test_npu_memory_in_any_unit(tmp_path, memory, kb):
    process(tmp_path, 10, client(1, memory))
    assert Processes(tmp_path).measure(10, Sample()).npu_memory_kb == kb


def test_each_client_counts_once_in_the_whole_family(tmp_path):
    process(tmp_path, 10, client(1, "1 MiB"), client(1, "1 MiB"), children="11")
    process(tmp_path, 11, client(1, "1 MiB"), client(2, "8 KiB"), parent=10)
    assert Processes(tmp_path).measure(10, Sample()).npu_memory_kb == 1032


def test_a_gpus_time_and_memory_are_not_the_npus(tmp_path):
    gpu = f"drm-driver:\tpanthor\ndrm-engine-panthor:\t900 ns\n{client(1, '1 MiB')}"
    process(tmp_path, 10, gpu, node="/dev/dri/renderD128")
    sample = Processes(tmp_path).measure(10, Sample())
    assert (sample.npu_busy_ns, sample.npu_memory_kb) == (None, None)


def test_a_backend_in_a_container_is_found_by_its_inner_pid(tmp_path):
    process(tmp_path, 500, name="nginx", inner_pid=7)
    process(tmp_path, 600, name="flm", inner_pid=7)
    assert Processes(tmp_path).backend_in_container(7) == 600
    process(tmp_path, 700, name="flm", inner_pid=7)
    assert Processes(tmp_path).backend_in_container(7) is None


def test_jobs_outlast_their_context_and_a_childs_are_the_backends(tmp_path):
    process(tmp_path, 10, children="11")
    process(tmp_path, 11, parent=10)
    (tmp_path / "dev/accel").mkdir(parents=True)
    # Each is a list of (pid, the context's number, jobs). In the third, a new context has the old one's number.
    listings = [[(11, 1, 5), (99, 1, 7)], [(11, 1, 9), (11, 2, 1), (99, 1, 7)], [(11, 1, 2)], []]

    async def count():
        counter = JobCounter(tmp_path, {tmp_path: NPU})
        for listing in listings:
            entries = (
                struct.pack("=4Iq5Q", n, 0, 8, 0, pid, jobs + 1, jobs, 0, 0, 0) for pid, n, jobs in listing
            )
            (tmp_path / NODE.lstrip("/")).write_bytes(b"".join(entries))
            await counter.look()
        return counter.so_far(10, named=True)

    jobs = asyncio.run(count())
    assert (jobs.own, jobs.others) == (12, ((99, 7),))


@pytest.mark.parametrize(("driver", "chip"), [("intel_vpu", "Intel NPU"), ("amdxdna", "AIE4")])
def test_a_driver_that_keeps_no_count_is_not_asked(tmp_path, driver, chip):
    npu = Npu(address="", chip=chip, driver=driver, node=NODE)
    assert "does not count" in JobCounter(tmp_path, {tmp_path: npu}).obstacle


@pytest.mark.parametrize(
    ("capabilities", "users", "sees"),
    [("1ffffffffff", 4026531837, True), ("a80425fb", 4026531837, False), ("1ffffffffff", 4026532300, False)],
    ids=["privileged", "ordinary", "rootless"],
)
def test_only_a_privileged_container_surely_sees_a_backend_outside_it(tmp_path, capabilities, users, sees):
    (tmp_path / "proc/self/ns").mkdir(parents=True)
    (tmp_path / "proc/self/status").write_text(f"Uid:\t0\t0\t0\t0\nCapEff:\t{capabilities}\n")
    (tmp_path / "proc/self/ns/pid").symlink_to("pid:[4026532200]")
    (tmp_path / "proc/self/ns/user").symlink_to(f"user:[{users}]")
    assert JobCounter(tmp_path, {tmp_path: NPU}).so_far(None, named=True).sees_backend is sees


@pytest.mark.parametrize(("flags", "is_running"), [(0x400100, True), (0x40040C, False)])
def test_a_process_that_has_begun_to_exit_is_not_running(tmp_path, flags, is_running):
    process(tmp_path, 10)
    (tmp_path / "proc/10/status").write_text("State:\tR (running)\n")
    (tmp_path / "proc/10/stat").write_text(f"10 (a) 4 4 (b) R 1 10 10 0 -1 {flags} 0 0\n")
    assert Processes(tmp_path).is_running(10) is is_running
