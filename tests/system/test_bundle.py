"""The one-file build, in a root that holds only static busybox."""

import json
import re
import shutil
import stat

import pytest

from releasecheck.sim import SimulatedBoard, find_fault
from scripts.devtools.steps import CHECKOUT, lock_file
from tests.system.bare_root import BareRoot
from tests.system.processes import TIMEOUT_S, run, start, succeed

pytestmark = pytest.mark.xdist_group("bundle")


def root_with(bundle, folder):
    root = BareRoot(folder)
    shutil.copy(bundle, root.folder / "gate")
    return root


@pytest.fixture
def root(bundle, tmp_path):
    yield root_with(bundle, tmp_path / "root")
    shutil.rmtree(tmp_path / "root")  # 100 MB a test


def output_of(root, script):
    done = root.sh(script)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    return done.stdout


def refusal_of(root, script):
    done = root.sh(script)
    assert (done.returncode, done.stdout) == (3, ""), done.stderr
    return done.stderr


def test_it_is_at_most_25_mb(bundle):
    assert bundle.stat().st_size <= 25_000_000


def test_self_test_and_demo_need_only_busybox(root):
    assert "chat-followup" in output_of(root, "/gate --self-test")
    assert "RESULT: PASS" in output_of(root, "/gate demo --profile quick")
    faulty = root.sh("/gate demo --profile quick --fault followup-tdr")
    assert faulty.returncode == 1
    assert "FAIL  chat-npu-followup" in faulty.stdout


@pytest.mark.parametrize(("fault", "code", "status"), [(None, 0, "PASS"), ("followup-tdr", 1, "FAIL")])
def test_a_full_gate_of_a_board_that_has_only_busybox(bundle, fault, code, status):
    """The simulated board's own files are the root, so the gate finds the NPU there without libudev."""
    with SimulatedBoard(fault=fault and find_fault(fault)) as board:
        root = root_with(bundle, board.root)
        log = board.kernel_log.relative_to(board.root)
        options = f"--url {board.url} --kernel-log /{log} --settle 0 --json /result.json"
        done = root.sh(f"/gate {options} --profile {'quick' if fault else 'standard'} --model sim-1b-FLM")
        assert done.returncode == code, done.stdout + done.stderr
        assert json.loads((board.root / "result.json").read_text())
    assert "PASS  npu : " in done.stdout
    assert f"{status}  chat-npu-followup : " in done.stdout


def test_a_host_name_is_looked_up_in_the_boards_own_files(root):
    (root.folder / "etc").mkdir()
    (root.folder / "etc/hosts").write_text("127.0.0.1 the-server\n")
    (root.folder / "etc/nsswitch.conf").write_text("hosts: files\n")
    with SimulatedBoard() as board:
        url = board.url.replace("127.0.0.1", "the-server")
        assert "PASS  lemonade" in output_of(root, f"/gate --url {url} --row lemonade --ready-wait 5")


def test_arguments_input_and_working_folder_reach_the_gate(root):
    line = "[ 1.0] amdxdna 0000:c6:00.1: [drm] *ERROR* aie2_tdr_detect: TDR timeout detected\n"
    (root.folder / "a földer").mkdir()
    (root.folder / "a földer/my log").write_text(line)
    for script in ("cd a\\ f* && ../gate log --json 'my log'", "PATH=/bin:/ gate log --json -"):
        done = root.sh(script, input=line)
        assert done.returncode == 1, done.stderr
        assert '"tdr_count": 1' in done.stdout


def test_it_unpacks_once_into_a_private_folder(root):
    output_of(root, "mkdir -m 1777 /tmp; umask 0; /gate --help")
    (private,) = (root.folder / "tmp").iterdir()
    assert stat.S_IMODE(private.stat().st_mode) == 0o700
    output_of(root, "mount -o bind /tmp /tmp; mount -o remount,bind,ro /tmp /tmp; /gate --help")
    assert sorted(path.name for path in root.folder.iterdir()) == ["bin", "gate", "tmp"]


def test_first_runs_at_once_share_one_tree(bundle, tmp_path):
    runs = [start(bundle, "--help", env={"PATH": "/usr/bin:/bin", "TMPDIR": str(tmp_path)}) for _ in range(3)]
    assert [(each.communicate(timeout=TIMEOUT_S)[1], each.returncode) for each in runs] == [("", 0)] * 3
    (tree,) = tmp_path.glob("*/*")
    assert sorted(path.name for path in tree.iterdir()) == ["LICENSES.txt", "bin", "lib"]


def test_a_killed_unpacking_leaves_nothing_that_is_taken_for_whole(root):
    dying_tar = '#!/bin/sh\nhead -c 9000000 | busybox tar "$@"\nkill -KILL 0\n'
    (root.folder / "bin/tar").unlink()
    (root.folder / "bin/tar").write_text(dying_tar)
    (root.folder / "bin/tar").chmod(0o755)
    assert root.sh("mkdir /tmp; /gate --help", process_group=0).returncode < 0
    assert [path.name.partition(".")[0] for path in root.folder.glob("tmp/*/*")] == ["unpacking"]
    output_of(root, "ln -sf busybox /bin/tar; /gate --help")


def test_a_tree_that_a_cleaner_has_thinned_is_unpacked_again(root):
    output_of(root, "mkdir /tmp; /gate --help; rm /tmp/*/*/lib/libz.so.1 && /gate --help")
    assert list(root.folder.glob("tmp/*/*/lib/libz.so.1"))


@pytest.mark.parametrize(
    ("prepare", "reason"),
    [
        ("mount -t tmpfs -o noexec none /place", "noexec"),
        ("mount -t tmpfs -o size=8m none /place", "No space left on device"),
        (
            "mount -t tmpfs -o size=8m none /place; head -c 8388608 /gate >/place/file",
            "No space left on device",
        ),
        ("mount -t tmpfs -o nr_inodes=50 none /place", "No space left on device"),
        ("mount -t tmpfs -o ro none /place", "Read-only file system"),
        ("rmdir /place", "no such folder"),
        ("mkdir /other; ln -s /other /place/releasecheck-0", "not a folder of this user"),
    ],
)
def test_a_place_that_will_not_do_is_explained(root, prepare, reason):
    message = refusal_of(root, f"mkdir /place; {prepare}; TMPDIR=/place /gate --self-test")
    assert reason in message
    assert re.search(r"Set TMPDIR .* \d+ MB free", message)


def test_where_df_works_a_full_place_is_measured_first(root):
    script = "mkdir place; mount -t tmpfs -o size=8m none place; TMPDIR=place ./gate --self-test"
    done = run(*root.unshare, "sh", "-c", script, cwd=root.folder)
    assert done.returncode == 3
    assert "place: it is too full: 8 MB are free" in done.stderr


def test_without_tmpdir_the_next_place_is_taken(root):
    output_of(root, "mkdir -p /tmp /var/tmp; mount -t tmpfs -o noexec none /tmp; /gate --help")
    assert list(root.folder.glob("var/tmp/*/*/bin/python"))


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (lambda whole: whole[:-100_000], "damaged or cut short"),
        (lambda whole: whole[:9_000_000] + bytes(64) + whole[9_000_064:], "damaged or cut short"),
        (lambda whole: re.sub(rb"\nmachine=\w+", b"\nmachine=sparc", whole, count=1), "built for sparc"),
    ],
    ids=["cut", "garbled", "other-processor"],
)
def test_a_file_that_cannot_run_says_so(root, harm, reason):
    file = root.folder / "gate"
    file.write_bytes(harm(file.read_bytes()))
    assert reason in refusal_of(root, "/gate --self-test")


def test_it_carries_the_licence_of_all_that_it_carries(root):
    text = output_of(root, "/gate --licenses")
    titles = {
        name.lower().replace("_", "-") for name in re.findall(r"^==== (\S+) .* ====$", text, re.MULTILINE)
    }
    packages = set(re.findall(r"^(\S+)==\S+ \\", lock_file("core").read_text(), re.MULTILINE))
    assert titles > packages | {"python", "openssl", "libffi", "libzlib", "libgcc"}
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in text.partition("==== sysroot")[2].partition("\n==== ")[0]
    assert "holds no licence text" not in text


@pytest.mark.slow
@pytest.mark.usefixtures("bundle")
def test_a_third_party_row_can_be_built_in(offline_pip, tmp_path):
    package = tmp_path / "rows"
    package.mkdir()
    (package / "pyproject.toml").write_text(
        '[project]\nname = "lab-rows"\nversion = "1"\ndependencies = ["releasecheck", "packaging"]\n'
        'entry-points = { "releasecheck.rows" = { lab-check = "lab_rows:ROW" } }\n'
    )
    (package / "lab_rows.py").write_text(
        "import dataclasses, packaging\nfrom releasecheck_rows import npu\n"
        'ROW = dataclasses.replace(npu.ROW, name="lab-check")\n'
    )
    succeed(CHECKOUT / "scripts/bundle", "built", "--with", "./rows", cwd=tmp_path, env=offline_pip)
    root = root_with(tmp_path / "built", tmp_path / "root")
    assert re.search(r"^PASS +lab-check", output_of(root, "/gate --self-test"), re.MULTILINE)
    assert "==== packaging" in output_of(root, "/gate --licenses")


@pytest.mark.parametrize(("out", "reason"), [(".", "not a regular file"), ("absent/file", "not a folder")])
def test_a_bad_output_path_is_refused(out, reason, tmp_path):
    done = run(CHECKOUT / "scripts/bundle", out, cwd=tmp_path)
    assert done.returncode == 2
    assert reason in done.stderr
