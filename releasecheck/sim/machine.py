"""The simulated board's sysfs, /proc and kernel log, as files in a folder. The gate reads them with its real code."""

import shutil
import struct
import threading
import time
from pathlib import Path

ADDRESS = "0000:c6:00.1"
AUTOSUSPEND_S = 2.0
_SERVER_PID, _SOCKET_INODE, _IRQ = 900, 4711, 112
_JOBS_PER_TOKEN = 30


class Machine:
    def __init__(self, root: Path, *, npu: bool) -> None:
        self.root = root
        self.kernel_log = root / "kern.log"
        self.device = root / "sys/bus/pci/devices" / ADDRESS
        self.node = root / "dev/accel/accel0"
        self._has_npu = npu
        self._booted = time.monotonic() - 60
        self._lock = threading.Lock()
        self._last_pid = 1000
        self._npu_tokens = self._queries = 0
        self._jobs: dict[int, int] = {}
        """Of each context, by pid."""
        self.has_busy_time = True
        """Whether fdinfo has it, as with AMD's own driver."""
        self._processes: list[Process] = []
        self._suspends_at: float | None = None
        self.write("proc/sys/kernel/hostname", "simulated-board")
        self.write("proc/sys/kernel/osrelease", "6.17.0-simulated")
        self.write("proc/sys/kernel/random/boot_id", "00000000-0000-4000-8000-000000000000")
        self.write("proc/uptime", "60.00 50.00")
        self.write("proc/cpuinfo", "model name : Simulated CPU\nflags : fpu" + ("" if npu else " hypervisor"))
        self.write("etc/os-release", 'PRETTY_NAME="Simulated Linux 1"')
        self.write("proc/self/status", "Uid:\t0\t0\t0\t0")
        self.log("usb 1-1: new high-speed USB device number 2 using xhci_hcd", uptime_s=1.2)
        if npu:
            self.write("usr/lib/libxrt_coreutil.so.2.21.75", "")
            self._plug_in_npu()

    def write(self, path: Path | str, text: object) -> None:
        self.write_bytes(path, f"{text}\n".encode())

    def write_bytes(self, path: Path | str, content: bytes) -> None:
        """Whole or not at all, as sysfs is."""
        target = self.root / path
        with self._lock:
            target.parent.mkdir(parents=True, exist_ok=True)
            draft = self.root / "draft"
            draft.write_bytes(content)
            draft.replace(target)

    def log(self, *lines: str, uptime_s: float | None = None) -> None:
        """Lines of the boot give their `uptime_s`, so that two healthy boards have the very same log."""
        with self._lock, self.kernel_log.open("a") as file:
            for line in lines:
                stamp = uptime_s or time.monotonic() - self._booted
                file.write(f"[{stamp:12.6f}] {line}\n")

    def log_npu(self, *lines: str, uptime_s: float | None = None) -> None:
        self.log(*(f"amdxdna {ADDRESS}: {line}" for line in lines), uptime_s=uptime_s)

    def log_tdr(self) -> None:
        self.log_npu(
            "[drm] *ERROR* aie2_legacy_tdr_detect: TDR timeout detected",
            "[drm] aie2_tdr_work_func: Device isn't making progress",
        )

    def bind(self, driver: str | None) -> None:
        (self.device / "driver").unlink(missing_ok=True)
        if driver:
            (self.device / "driver").symlink_to(f"../../drivers/{driver}")
        if driver != "amdxdna":
            self.node.unlink()

    def unplug_npu(self) -> None:
        self._has_npu = False
        shutil.rmtree(self.device)
        self.node.unlink()

    def start_process(self, name: str, *, on_npu: bool, port: int | None = None) -> "Process":
        self._last_pid += 1
        process = Process(self, self._last_pid, name, on_npu=on_npu)
        self._processes = [process, *(other for other in self._processes if other.alive)]
        if port:
            process.open_file(f"socket:[{_SOCKET_INODE}]")
            row = f"0: 0100007F:{port:04X} 00000000:0000 0A 0:0 0:0 0 0 0 {_SOCKET_INODE}"
            self.write("proc/net/tcp", f"sl local_address rem_address st\n{row}")
        return process

    def use_mainline_driver(self) -> None:
        """As in Linux 7.3, whose fdinfo has no busy time."""
        self.has_busy_time = False
        for process in self._processes:
            process.worked(0)

    def npu_worked(self, tokens: int) -> None:
        self._npu_tokens += tokens
        if tokens:
            self._wake_npu()

    def monitor_asked(self, times: int) -> None:
        """Each query wakes the NPU and raises an interrupt, and is no job."""
        self._queries += times
        self._wake_npu()

    def set_context(self, pid: int, jobs: int | None) -> None:
        """With None the context goes. The node is a file that holds what the real one's ioctl would answer."""
        self._jobs[pid] = jobs or 0
        if jobs is None:
            del self._jobs[pid]
        if self.node.exists():
            contexts = dict(self._jobs).items()
            entries = (struct.pack("=4Iq5Q", 1, 0, 8, 0, pid, done, done, 0, 0, 0) for pid, done in contexts)
            self.write_bytes(self.node, b"".join(entries))

    def _wake_npu(self) -> None:
        if self._has_npu:
            self._suspends_at = time.monotonic() + AUTOSUSPEND_S
            interrupts = f"{self._npu_tokens * _JOBS_PER_TOKEN},{17 + self._queries}"
            self.write(f"sys/kernel/irq/{_IRQ}/per_cpu_count", interrupts)
            self.write(self.device / "power/runtime_active_time", 5000 + 2 * self._npu_tokens + self._queries)
            self.write(self.device / "power/runtime_status", "active")

    def suspend_npu_if_idle(self) -> None:
        if self._suspends_at and time.monotonic() > self._suspends_at:
            self._suspends_at = None
            self.write(self.device / "power/runtime_status", "suspended")

    def _plug_in_npu(self) -> None:
        attributes = {"vendor": "0x1022", "device": "0x17f0", "revision": "0x11", "fw_version": "1.1.2.65"}
        attributes |= {f"msi_irqs/{_IRQ}": "msix", "accel/accel0/dev": "261:0"}
        attributes |= {"power/runtime_status": "suspended", "power/runtime_active_time": "5000"}
        attributes |= {"power/autosuspend_delay_ms": f"{AUTOSUSPEND_S * 1000:.0f}"}
        for name, value in attributes.items():
            self.write(self.device / name, value)
        self.write_bytes(self.node, b"")
        self.write("sys/module/amdxdna/version", "0.18.0")
        self.write("sys/module/amdxdna/parameters/tdr_timeout_ms", 2000)
        self.bind("amdxdna")
        self.write(f"sys/kernel/irq/{_IRQ}/per_cpu_count", "0,17")
        self.log(f"[drm] Initialized amdxdna_accel_driver 0.18.0 for {ADDRESS} on minor 0", uptime_s=3.4)


class Process:
    def __init__(self, machine: Machine, pid: int, name: str, *, on_npu: bool) -> None:
        self.pid, self.name, self.memory_kb, self.threads = pid, name, 900_000, 8
        self.npu_memory_kb = 1_200_128
        self.alive = True
        self._machine, self._on_npu = machine, on_npu
        self._folder = machine.root / "proc" / str(pid)
        self._files = self._npu_tokens = 0
        (self._folder / "fd").mkdir(parents=True)
        self.open_file("/dev/accel/accel0" if on_npu else "/dev/null")
        self.worked(0)

    def open_file(self, target: str) -> None:
        (self._folder / "fd" / str(self._files)).symlink_to(target)
        self._files += 1

    def worked(self, npu_tokens: int) -> None:
        if not self.alive:
            return
        self._npu_tokens += npu_tokens
        status = {"Name": self.name, "State": "S (sleeping)", "PPid": _SERVER_PID, "Threads": self.threads}
        status |= {"RssAnon": f"{self.memory_kb} kB", "VmSwap": "0 kB", "Uid": "0\t0\t0\t0"}
        self._write_pairs("status", status)
        if self._on_npu:
            info = {"drm-client-id": self.pid, "drm-total-memory": f"{self.npu_memory_kb} KiB"}
            if self._machine.has_busy_time:
                info["drm-engine-amdxdna_accel_driver"] = f"{self._npu_tokens * 1_400_000} ns"
            self._write_pairs("fdinfo/0", info)
            self._machine.set_context(self.pid, self._npu_tokens * _JOBS_PER_TOKEN)

    def end(self) -> None:
        self.alive = False
        self._machine.set_context(self.pid, None)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _write_pairs(self, name: str, pairs: dict[str, object]) -> None:
        self._machine.write(
            self._folder / name, "\n".join(f"{key}:\t{value}" for key, value in pairs.items())
        )
