"""What a run notes of the machine for a bug report."""

import pytest

from releasecheck.board.host import describe_host


@pytest.mark.parametrize(
    ("files", "seen"),
    [
        ({}, ("", "", "", "")),
        (
            {
                "etc/os-release": 'NAME=Ubuntu\nPRETTY_NAME="Ubuntu 25.10"\n',
                "proc/cpuinfo": "model\t\t: 36\nmodel name\t: AMD Ryzen AI 9 365\n",
                "sys/class/dmi/id/sys_vendor": "Maker\n",
                "sys/class/dmi/id/bios_version": "1.15\n",
                "opt/xilinx/xrt/version.json": '{\n  "BUILD_VERSION" : "2.20.0",\n}',
            },
            ("Ubuntu 25.10", "AMD Ryzen AI 9 365", "Maker 1.15", "XRT 2.20.0"),
        ),
        (
            {
                "usr/lib/os-release": "NAME='Poky'\nVERSION_ID=5.0",
                "proc/cpuinfo": "CPU part\t: 0xd05\n\nCPU part\t: 0xd05\n\nCPU part\t: 0xd0b\n",
                "sys/firmware/devicetree/base/model": "A Board 5B\0",
                "usr/lib/aarch64-linux-gnu/libxrt_coreutil.so.2": "",
                "usr/lib/aarch64-linux-gnu/libxrt_coreutil.so.2.21.75": "",
            },
            ("Poky 5.0", "Arm, parts 0xd05, 0xd0b", "A Board 5B", "XRT 2.21.75"),
        ),
    ],
)
def test_distribution_cpu_product_and_runtime(tmp_path, files, seen):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    machine = describe_host(tmp_path, ())
    assert (machine.distribution, machine.cpu, machine.product, machine.runtimes) == seen
