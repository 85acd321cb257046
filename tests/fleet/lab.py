"""Simulated boards behind real sshd on loopback, with keys, ports and Ansible settings of their own.

A login lands in the simulated board's folder as its root. That holds static busybox, the simulated sysfs and
/proc, /tmp and /dev/null: no Python, no C library, no SFTP server.
"""

import getpass
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from releasecheck.sim import Fault, SimulatedBoard
from tests import command
from tests.programs import find_program
from tests.system.bare_root import BareRoot
from tests.system.processes import succeed

QUICK = ["--profile", "quick", "--settle", "0", "--ready-wait", "0"]
KERNEL_LOG = "/kern.log"


def wait_until(condition, what, limit_s=120):
    give_up_at = time.monotonic() + limit_s
    while not condition():
        assert time.monotonic() < give_up_at, f"still waiting until {what}"
        time.sleep(0.05)


def pids():
    return [int(name) for name in os.listdir("/proc") if name.isdecimal()]  # noqa: PTH208


def read_proc(pid, name):
    try:
        return Path(f"/proc/{pid}/{name}").read_bytes()
    except OSError:
        return b""


def descendants(pid):
    found = []
    # A process may end while its threads are listed.
    with suppress(OSError):
        for thread in Path(f"/proc/{pid}/task").iterdir():
            found += map(int, read_proc(pid, f"task/{thread.name}/children").split())
    return [each for child in found for each in (child, *descendants(child))]


def new_key(path):
    succeed(find_program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", path)
    return path.with_suffix(".pub").read_text()


class QuickBundle:
    """Runs the real bundle from a tree that was unpacked once. Unpacking is most of what a board costs."""

    def __init__(self, bundle, folder):
        self.path, self._files = folder / "quick-bundle", folder / "files"
        self._files.mkdir()
        shutil.copy(bundle, self._files / "bundle")
        succeed("sh", bundle, "--version", env=command.environment(TMPDIR=self._files))
        # On a board we are root.
        (self._files / f"releasecheck-{os.getuid()}").rename(self._files / "releasecheck-0")
        self.path.write_text('#!/bin/sh\ncp -al /opt/releasecheck-0 "$TMPDIR" && exec sh /opt/bundle "$@"\n')

    def install(self, root):
        succeed("cp", "-al", self._files, root / "opt")


class Board:
    def __init__(self, lab, name, fault, key):
        self.name = name
        self.sim = lab.stack.enter_context(SimulatedBoard(fault=fault, key=key))
        self.root, self.machine = self.sim.root, self.sim.state.machine
        unshare = BareRoot(self.root).unshare
        (self.root / "tmp").mkdir()
        (self.root / "dev/null").touch()
        if lab.quick_bundle:
            lab.quick_bundle.install(self.root)
        inside = 'mount --bind /dev/null "$1/dev/null" && exec "$2" "$1" /bin/env -i PATH=/bin'
        inside += ' /bin/sh -c "$SSH_ORIGINAL_COMMAND"'
        login = shlex.join(map(str, [*unshare, "sh", "-c", inside, "sh", self.root, find_program("chroot")]))
        self.port = lab.reserve_port()
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": lab.folder / "host_key",
            "AuthorizedKeysFile": lab.folder / "user_key.pub",
            "ForceCommand": f"exec {login}",
            "SetEnv": f"HOME={lab.folder}",
            "PidFile": "none",
            **dict.fromkeys(("StrictModes", "UsePAM", "PasswordAuthentication", "PermitUserRC"), "no"),
            # The default costs a tenth of a second a connection, on both sides.
            "KexAlgorithms": "curve25519-sha256",
        }
        options = [f"-o{option}={value}" for option, value in settings.items()]
        self.log = lab.folder / f"sshd-{self.port}.log"
        self.log.touch()
        self.sshd = subprocess.Popen([find_program("sshd"), "-D", "-f", os.devnull, "-E", self.log, *options])
        lab.stack.callback(self._switch_off)
        wait_until(lambda: "Server listening" in self.log.read_text() or self.sshd.poll(), "sshd listens")
        assert self.sshd.poll() is None, self.log.read_text()

    @property
    def logins(self):
        return self.log.read_text().count("Accepted publickey")

    def processes(self):
        """All that run in this board's root, orphans too."""
        found = []
        for pid in pids():
            with suppress(OSError):
                if Path(f"/proc/{pid}/root").readlink() == self.root:
                    found.append(pid)
        return found

    def gate_processes(self):
        return [pid for pid in self.processes() if b"/bin/python" in read_proc(pid, "cmdline")]

    def leftovers(self):
        return [*self.processes(), *(self.root / "tmp").iterdir()]

    def signal_all(self, number):
        """The board's programs first, so that none sees the connection go."""
        for pid in (*self.processes(), *descendants(self.sshd.pid), self.sshd.pid):
            with suppress(ProcessLookupError):
                os.kill(pid, number)

    def lose_power(self):
        self.signal_all(signal.SIGSTOP)
        self.signal_all(signal.SIGKILL)

    def freeze(self):
        self.signal_all(signal.SIGSTOP)

    def _switch_off(self):
        self.signal_all(signal.SIGKILL)
        self.sshd.wait()


class Lab:
    def __init__(self, folder, quick_bundle=None):
        self.folder, self.quick_bundle, self.stack = folder, quick_bundle, ExitStack()
        self.boards, self.hosts = {}, {}
        if os.getuid() == 0:
            # sshd's service makes this at boot, and sshd will not run as root without it.
            Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
        new_key(folder / "user_key")
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.touch()
        self._host_key = new_key(folder / "host_key")
        self.ssh_settings = ""
        (folder / "ansible.cfg").write_text(f"[ssh_connection]\nssh_common_args = -F {folder}/ssh_config\n")
        (folder / "tmp").mkdir()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stack.close()

    def reserve_port(self):
        """Bound and not listening: no one else gets it, sshd can share it, and until then it refuses all."""
        holder = self.stack.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def add(self, name, *, fault=None, key=None, firmware=None, host_key=None, options="", **variables):
        board = self.boards[name] = Board(self, name, fault, key)
        if firmware:
            board.machine.write(board.machine.device / "fw_version", firmware)
        with self.known_hosts.open("a") as file:
            file.write("" if host_key == "" else f"[127.0.0.1]:{board.port} {host_key or self._host_key}")
        own = {"releasecheck_options": f"--url {board.sim.url} --kernel-log {KERNEL_LOG} {options}"}
        self.hosts[name] = {"ansible_host": "127.0.0.1", "ansible_port": board.port} | own | variables
        return board

    def add_with_mishap(self, name, mishap, **variables):
        """`mishap(board)` happens while the follow-up row has a request in flight, which is never answered."""

        def act(_, turn):
            if turn.number == 3:
                turn.mishap = ("hang", 0)
                # Time for the line about this request to cross the connection.
                time.sleep(1)
                mishap(self.boards[name])

        return self.add(name, fault=Fault("mishap", "", "", "", act), **variables)

    def add_unreachable(self, name):
        self.hosts[name] = {"ansible_host": "127.0.0.1", "ansible_port": self.reserve_port()}

    @property
    def environment(self):
        return {
            "ANSIBLE_CONFIG": str(self.folder / "ansible.cfg"),
            "ANSIBLE_HOME": str(self.folder / "ansible"),
            "TMPDIR": str(self.folder / "tmp"),
        }

    def write_inventory(self):
        """For Ansible, and as ssh's own aliases. Any other name leads nowhere."""
        (self.folder / "hosts.json").write_text(json.dumps({"all": {"hosts": self.hosts}}))
        aliases = "".join(
            f"Host {name}\nHostName 127.0.0.1\nPort {host['ansible_port']}\nProxyCommand none\n"
            for name, host in self.hosts.items()
            if name.isalnum()
        )
        (self.folder / "ssh_config").write_text(
            f"User {getpass.getuser()}\nIdentityFile {self.folder}/user_key\nIdentitiesOnly yes\n"
            f"IdentityAgent none\nUserKnownHostsFile {self.known_hosts}\nGlobalKnownHostsFile {os.devnull}\n"
            f"{self.ssh_settings}\n{aliases}Host * !127.0.0.1\nProxyCommand false\n"
        )

    def command_line(self, arguments):
        self.write_inventory()
        return ["fleet", *([] if "-i" in arguments else ["-i", "hosts.json"]), *arguments]

    def start(self, *arguments, env=None, **options):
        env = self.environment | (env or {})
        process = command.start(*self.command_line(arguments), env=env, cwd=self.folder, **options)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def fleet(self, *arguments, timeout_s=600, **options):
        return command.finish(self.start(*arguments, **options), timeout_s)

    def report(self, name="fleet.json"):
        """The boards of a JSON report, by name."""
        return {board["name"]: board for board in json.loads((self.folder / name).read_text())["boards"]}
