"""Each vendor's NPU, and each kind of machine, in a sysfs that is made as the drivers' source lays it out."""

import pytest

from releasecheck.board.devices import find_npus, interrupt_count
from releasecheck.board.host import describe_host
from releasecheck.npus import timeout_comes_within_s
from releasecheck.rowkit import made
from releasecheck_rows import npu as npu_row
from releasecheck_rows.kernel_log import blind_spot

PCI, PLATFORM = "sys/bus/pci/devices/0000:01:00.0", "sys/bus/platform/devices/fdab0000.npu"


def lay_out(root, files):
    """A text that begins with an arrow makes a link."""
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if text.startswith("->"):
            (root / name).symlink_to(text[2:])
        else:
            (root / name).write_text(text)
    return root


def pci(vendor, device, driver=None):
    files = {f"{PCI}/vendor": f"0x{vendor}", f"{PCI}/device": f"0x{device}"}
    return files | ({f"{PCI}/driver": f"->../{driver}"} if driver else {})


def platform(compatible, driver=None):
    files = {f"{PLATFORM}/uevent": f"OF_NAME=npu\nOF_COMPATIBLE_0={compatible}"}
    return files | ({f"{PLATFORM}/driver": f"->../{driver}"} if driver else {})


def accel(device):
    return {f"{device}/accel/accel0/dev": "261:0", "dev/accel/accel0": ""}


def dsp(number, name, state="running", firmware=""):
    folder = f"sys/class/remoteproc/remoteproc{number}"
    files = {"name": name, "state": state, "firmware": firmware, "device": f"->../3{number}300000.remoteproc"}
    return {f"{folder}/{file}": text for file, text in files.items()}


def verdict(root, files):
    machine = describe_host(root, tuple(find_npus(lay_out(root, files)).values()))
    return npu_row.verdict(made.evidence(model=None, machine=machine))


FASTRPC = {"dev/fastrpc-adsp": "", "dev/fastrpc-cdsp": "", "dev/fastrpc-cdsp-secure": ""}
RENDER = {f"{PLATFORM}/drm/{name}/dev": "" for name in ("card1", "renderD129")}
RENDER |= {"dev/dri/card1": "", "dev/dri/renderD129": ""}
RKNN = {"sys/class/accel/accel0": "->../../devices/rknn/accel/accel0", "dev/accel/accel0": ""}


@pytest.mark.parametrize(
    ("files", "chip", "node"),
    [
        (pci("8086", "fd3e", "intel_vpu") | accel(PCI), "Intel Wildcat Lake", "/dev/accel/accel0"),
        (pci("17cb", "a100", "qaic") | accel(PCI), "Qualcomm Cloud AI 100", "/dev/accel/accel0"),
        (pci("1e60", "2864", "hailo") | {"dev/hailo0": ""}, "Hailo-8", "/dev/hailo0"),
        (pci("1e60", "45c4", "hailo1x") | {"dev/h1x-0": ""}, "Hailo-10H", "/dev/h1x-0"),
        (platform("arm,ethos-u65", "ethosu") | accel(PLATFORM), "Arm Ethos-U", "/dev/accel/accel0"),
        (platform("rockchip,rk3588-rknpu", "RKNPU") | RENDER, "Rockchip", "/dev/dri/renderD129"),
        (platform("rockchip,rv1106-rknpu", "RKNPU") | {"dev/rknpu": ""}, "Rockchip", "/dev/rknpu"),
        (platform("rockchip,rk3588-rknn-core", "rocket") | RKNN, "Rockchip", "/dev/accel/accel0"),
        (dsp(0, "adsp") | dsp(2, "cdsp") | FASTRPC, "Qualcomm Hexagon cDSP at 323", "/dev/fastrpc-cdsp"),
        (dsp(2, "32300000.remoteproc", firmware="qcom/cdsp.mbn") | FASTRPC, "Qualcomm", "/dev/fastrpc-cdsp"),
    ],
)
def test_a_working_npu_is_found(tmp_path, files, chip, node):
    found = verdict(tmp_path, files)
    assert (found.status, found.warnings) == ("PASS", ())
    assert found.in_full.startswith(chip)
    assert found.in_full.endswith(f"node {node}")


@pytest.mark.parametrize(
    ("files", "says"),
    [
        (pci("8086", "d71d"), "Nova Lake NPU at 0000:01:00.0 has no driver"),
        (pci("1e60", "2864") | {"dev/hailo0": ""}, "has no driver"),
        (platform("arm,ethos-u85"), "Ethos-U at fdab0000.npu has no driver"),
        (platform("rockchip,rk3576-rknpu"), "has no driver"),
        (pci("17cb", "a110", "qaic"), "pass /dev/accel in"),
        (pci("1e60", "2864", "hailo"), "pass /dev/hailo0"),
        (dsp(2, "cdsp") | {"dev/fastrpc-adsp": ""}, "pass /dev/fastrpc-cdsp in"),
        (dsp(2, "cdsp", "crashed") | FASTRPC, "it is crashed"),
        (dsp(0, "adsp") | FASTRPC | pci("17cb", "1103", "ath11k_pci"), "no NPU found"),
    ],
)
def test_a_broken_or_missing_one_fails_with_the_cause(tmp_path, files, says):
    found = verdict(tmp_path, files)
    assert found.status == "FAIL"
    assert says in found.in_full


def parameters(driver, **values):
    return {f"sys/module/{driver}/parameters/{name}": value for name, value in values.items()}


AMD, INTEL = pci("1022", "17f0", "amdxdna"), pci("8086", "643e", "intel_vpu")


@pytest.mark.parametrize(
    ("files", "within_s", "note"),
    [
        (AMD | parameters("amdxdna", tdr_timeout_ms="2000"), 6, ""),
        (AMD | parameters("amdxdna", timeout_in_sec="20"), 60, ""),
        (AMD | parameters("amdxdna", tdr_timeout_ms="0"), None, "is switched off"),
        # Root can read any file, but not a folder.
        (AMD | {"sys/module/amdxdna/parameters/tdr_timeout_ms/x": ""}, 6, "cannot read"),
        (AMD, 65, "logs no TDRs"),
        (INTEL | parameters("intel_vpu", tdr_timeout_ms="0"), 6, ""),
        (INTEL | parameters("intel_vpu", tdr_timeout_ms="0", inference_timeout_ms="0"), 66, ""),
        (platform("arm,ethos-u65", "ethosu"), 1.5, ""),
        (pci("1e60", "2864", "hailo"), None, "logs no TDRs"),
        (dsp(2, "cdsp"), None, "logs no TDRs"),
    ],
)
def test_how_late_a_timeout_may_come(tmp_path, files, within_s, note):
    [npu] = find_npus(lay_out(tmp_path, files)).values()
    said = blind_spot(describe_host(tmp_path, (npu,)))
    assert timeout_comes_within_s(npu) == within_s
    assert (note in said, bool(said)) == (True, bool(note))


def test_a_cores_interrupts_are_those_named_as_it_is(tmp_path):
    rows = " 40:  3  4  GICv3 142 Level  fdab9000.iommu, fdab0000.npu\n 41:  50  0  GICv3 143 Level  fdac0000.npu"
    lay_out(tmp_path, platform("rockchip,rk3588-rknn-core", "rocket") | {"proc/interrupts": rows})
    assert interrupt_count(tmp_path, tmp_path / PLATFORM) == 7


VIRTIO = "sys/bus/virtio/devices/virtio0/device"


@pytest.mark.parametrize(
    ("files", "virtual"),
    [
        ({VIRTIO: "0x0002"}, "a VM with virtio devices"),
        ({VIRTIO: "0x0001", "run/secrets/kubernetes.io/x": ""}, "a VM with virtio devices, a container"),
        ({"sys/firmware/devicetree/base/compatible": "linux,dummy-virt\0"}, "dummy-virt"),
        ({"sys/class/dmi/id/product_name": "Apple Virtualization Generic Platform"}, "apple virtualization"),
        ({VIRTIO: "0x0007", "sys/firmware/devicetree/base/compatible": "fsl,imx93\0"}, None),
    ],
)
def test_an_arm64_vm_is_told_without_a_cpu_flag(tmp_path, files, virtual):
    lay_out(tmp_path, files | {"proc/cpuinfo": "Features : fp asimd"})
    assert describe_host(tmp_path, ()).virtual == virtual
