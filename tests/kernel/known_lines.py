"""Lines made from the format strings of each driver and of the kernel. A warning's kind ends in a question mark."""

from tests.kernel.samples import ERROR, NPU

GPU = "amdgpu 0000:c4:00.0: amdgpu: "
XE = "xe 0000:00:02.0: [drm] Tile0: GT0: "
INTEL = "intel_vpu 0000:00:0b.0: [drm] *ERROR* "
RKNPU = "RKNPU fdab0000.npu: RKNPU: "
ROCKET = "rocket fdac0000.npu: "
ETHOS = "ethosu 4a900000.npu: "
QAIC = "qaic 0000:05:00.0: "
HAILO = "hailo 0000:03:00.0: "
DSP = "remoteproc remoteproc1: "
MCE = "mce: [Hardware Error]: "


def of(prefix, *messages):
    return [prefix + message for message in messages]


INTEL_HANG = of(
    INTEL,
    "Job timeout detected, heartbeat limit (30) exceeded",
    "Recovery triggered by Job timeout",
    "Engine reset performed, impacted contexts: 2",
)

# fmt: off
_AMD = [
    ("npu-start", of(ERROR, "fw return error 0x5", "failed to start fw, ret -5", "failed to start psp, ret -5")),
    ("npu-start", of(ERROR, "smu cmd 7 timed out", "Set soft dpm level 3 failed, ret -110", "Power off failed")),
    ("npu-start", of(NPU, "SMU cmd 3 failed, 0xfe", "resume NPU firmware failed")),
    ("npu-start", [ERROR + "async notification POWER_ERROR: unrecoverable power sequencing error"]),
    ("probe", of(ERROR, "failed to request_firmware amdnpu/1502_00/npu.sbin, ret -2", "DRM register failed")),
    ("npu-suspend", [ERROR + "Failed to suspend fw, ret -22", NPU + "PM: failed to suspend async: error -22"]),
    ("firmware-command", of(ERROR, "Create hwctx failed, ret -22", "Config cu failed, ret -22")),
    ("npu-open", [ERROR + "amdxdna_drm_open: PASID unavailable and carveout not configured"]),
    ("array-error", of(ERROR, "async notification CONTEXT_ERROR, ctx_id=4", "Reset hw_ctx_id=4 ctx failed")),
    ("job-failed", [ERROR + "Failed to wait for bo, ret -62"]),
    ("npu-memory", of(ERROR, "Alloc iova failed, ret -12", "Dev heap pin failed, ret -12")),
    ("npu-query?", of(ERROR, "command opcode 0x4 failed, status 0x4000001", "Query telemetry failed ret -22")),
]
_INTEL = [
    ("tdr", INTEL_HANG),
    ("firmware-silent", of(INTEL, "IPC send failed: -12", "Failed to get heartbeat from engine 0: -110")),
    ("firmware-command", [INTEL + "Failed to reset engine 0: -110"]),
    ("context-refused", of(INTEL, "Failed to register doorbell 3: -74", "Failed to register command queue: -74")),
    ("npu-suspend", of(INTEL, "Failed to prepare for d0i3: -110", "Forcing cold boot due to previous errors")),
    ("npu-start", of(INTEL, "Timed out waiting for PLL lock", "Failed to power up HW: -110",
                     "Failed to set RESUME state: -110")),
    ("probe", [INTEL + "Failed to request firmware: -2"]),
    ("iommu", [INTEL + "MMU CMDQ write aborted"]),
    ("npu-hardware", of(INTEL, "ATS_ERR irq 0x0000000000000001", "Survivability IRQ")),
    ("npu-memory", [INTEL + "Failed to map BO in MMU: -12"]),
    ("npu-query?", [INTEL + "Failed to start metric streamer: ret -74"]),
]
_OTHER_NPUS = [
    ("job-failed", of("RKNPU: ", "invalid irq status: 0x0, raw status: 0xc0000000", "job commit failed",
                      "job abort, flags: 0x0, ret: -22, elapsed time: 9us")),
    ("iommu", of("rk_iommu fde4b000.iommu: ", "Page fault at 0x0000000000001000 of type write",
                 "Enable stall request timed out, status: 0x00004b")),
    ("npu-start", [RKNPU + "failed to enable vdd reg for rknpu, ret: -110"]),
    ("npu-suspend", [RKNPU + "iommu still enabled"]),
    ("npu-memory", [RKNPU + "failed to allocate IOVA: -12"]),
    ("npu-trace", [" rknpu_job_wait+0x1c/0x200 [rknpu]"]),
    ("job-failed", ["WARNING: CPU: 0 PID: 0 at rocket_job.c:439 rocket_job_irq_handler+0x80/0x90"]),
    ("npu-start", [ROCKET + "failed to enable (-110) clocks for core 1"]),
    ("npu-memory", [ROCKET + "[drm] *ERROR* failed to map buffer: size=-12 request_size=4096"]),
    ("job-timeout", [ETHOS + "NPU sched timed out: NPU running, cmdstream offset 0x40: 0x2"]),
    ("job-failed", [ETHOS + "Error IRQ - 4"]),
    ("npu-start", [ETHOS + "failed to allocate from SRAM pool"]),
    ("npu-hardware", [QAIC + r"RAS event.\x0aClass:Fatal\x0aDescription:Uncorrectable error from NSP"]),
    ("npu-corrected?", [QAIC + r"RAS event.\x0aClass:Warning\x0aDescription:Correctable error from PCIE"]),
    ("npu-start", [QAIC + "mhi_async_power_up failed -110"]),
    ("probe", [QAIC + "qaic_mhi_probe: Control protocol version (4.0) not supported. Ret: 0"]),
    ("npu-recovery", of(DSP, "crash detected in cdsp: type watchdog", "handling crash #2 in cdsp",
                        "recovering cdsp")),
    ("npu-start", [DSP + "can't start rproc cdsp: -110"]),
    ("npu-lost", of(HAILO, "Device disconnected while handling irq", "Remove: Freed board, /dev/hailo0")),
    ("firmware-silent", ["hailo1x 0001:01:00.0: Timeout waiting for soc control (timeout_ms=1000)"]),
    ("firmware-command", [HAILO + "Failed reading fw control from pcie"]),
    ("probe", [HAILO + "Mismatch Driver version pcie driver 5:3:0 pci_ep driver 5:1:0"]),
    ("npu-start", of(HAILO, "Timeout waiting for NNC firmware file, boot status 3", "Firmware load failed",
                     "Failed activating board -110")),
    ("npu-memory", [HAILO + "Failed to allocate noncontinuous memory"]),
    ("driver-load?", [HAILO + "Probing: Added board 1e60-2864, /dev/hailo0"]),
    *(("driver-load?", [f"[drm] Initialized {name} 1.0.0 for {device} on minor 1"])
      for name, device in [("rknpu", "fdab0000.npu"), ("rocket", "rknn"), ("ethosu", "4a900000.npu"),
                           ("qaic", "0000:05:00.0")]),
]
_ANY_DEVICE = [
    ("npu-lost", of(NPU, "PCIe Bus Error: severity=Uncorrected (Non-Fatal), type=Transaction Layer",
                    "Unable to change power state from D3hot to D0, device inaccessible",
                    "not ready 65535ms after resume; giving up")),
    ("npu-corrected?", [HAILO + "PCIe Bus Error: severity=Corrected, type=Physical Layer, (Receiver ID)"]),
]
_MACHINE = [
    ("machine-check", [MCE + "CPU 0: Machine Check: 0 Bank 1: b200000000070005",
                       "[Hardware Error]: Uncorrected, software containable error.",
                       "Memory failure: 0x4000: recovery action for clean LRU page: Recovered"]),
    ("machine-check", ["{1}[Hardware Error]: event severity: fatal"]),
    ("machine-check", ["EDAC MC0: 1 UE on mc#0csrow#1channel#0 (csrow:1 page:0x0)"]),
    ("machine-check", ["SError Interrupt on CPU4, code 0x00000000be000011 -- SError"]),
    ("corrected-error?", [MCE + "Machine check events logged",
                          MCE + "CPU 0: Machine Check: 0 Bank 17: 9c2040000000011b",
                          "EDAC MC0: 1 CE on mc#0csrow#1channel#0 (csrow:1 page:0x0)"]),
    ("corrected-error?", [MCE + "CPU 0: Machine Check: 0 Bank 6: ee0000000040110a"]),
    ("rcu-stall", ["rcu: INFO: rcu_sched detected stalls on CPUs/tasks:",
                   "rcu: rcu_sched kthread starved for 5000 jiffies!"]),
    ("lockup", ["BUG: workqueue lockup - pool cpus=2 node=0 flags=0x0 nice=0 stuck for 40s!"]),
    ("iommu-stopped", ["AMD-Vi: IOMMU 0000:00:00.2: Completion-Wait loop timed out"] * 2),
    ("iommu-stopped", ["DMAR: VT-d detected Invalidation Time-out Error: SID 0"]),
    ("iommu-stopped", ["arm-smmu-v3 fc900000.iommu: CMD_SYNC timeout at 0x00000002"]),
    ("overheating", ["thermal thermal_zone1: soc-thermal: critical temperature reached",
                     "reboot: HARDWARE PROTECTION shutdown (Temperature too high)"]),
    ("hung-task", ["INFO: task flm:4321 blocked in I/O wait for more than 245 seconds."]),
    ("gpu-reset", of(XE, "Engine reset: engine_class=rcs, logical_mask: 0x1, guc_id=9, state=0x3",
                     "Timedout job: seqno=7, lrc_seqno=7, guc_id=9, flags=0x0 in llama-server [7]",
                     "reset queued from guc_exec_queue_timedout_job", "reset started",
                     "reset failed (-ETIMEDOUT)", "CRITICAL: Xe has declared device 0000:00:02.0 as wedged.")),
    ("gpu-reset", of("i915 0000:00:02.0: [drm] ", "GPU HANG: ecode 12:1:85dffffb",
                     "Resetting rcs0 for preemption time out", "app[7] context reset due to GPU hang")),
    ("gpu-reset", of(GPU, "MES might be in unrecoverable state, issue a GPU reset", "GPU Recovery Failed: -110")),
    ("gpu-page-fault", [XE + "Engine memory CAT error [18]: class=ccs, logical_mask: 0x1, guc_id=2"]),
]
# fmt: on
EVENTS = [*_AMD, *_INTEL, *_OTHER_NPUS, *_ANY_DEVICE, *_MACHINE]

KNOWN_CDSP = "32300000.remoteproc"
# These are the NPU's only to a gate that has found the device.
BY_ADDRESS = [
    ("npu-start", f"qcom_q6v5_pas {KNOWN_CDSP}: start timed out"),
    ("npu-open", f"qcom,fastrpc {KNOWN_CDSP}:glink-edge.fastrpcglink-apps-dsp.-1.-1: No session available"),
    ("npu-error", f"qcom,fastrpc-cb {KNOWN_CDSP}:glink-edge:fastrpc:compute-cb@1: Failed to attach dmabuf"),
    (
        "npu-lost",
        "pcieport 0000:00:08.2: AER: Uncorrectable (Fatal) error message received from 0000:c5:00.1",
    ),
    ("npu-lost", "pci 0000:c5:00.1: Unable to change power state from D3cold to D0, device inaccessible"),
    ("iommu", "arm-smmu-v3 fc900000.iommu: event: F_TRANSLATION client: 0000:c5:00.1 sid: 0x100 ssid: 0x0"),
]

HARMLESS = [
    # A monitor, the gate's own query, or the end of a backend.
    ERROR + "aie2_get_hwctx_status: Invalid buffer size. Given: 64 Need: 128.",
    ERROR + "aie2_pm_set_mode: Can not set turbo when there is active hwctx",
    ERROR + "aie2_cmd_submit: Grab job sem failed, ret -4",
    ERROR + "amdxdna_drm_create_hwctx_ioctl: Init hwctx failed, ret -512",
    HAILO + "soc control failed with err=-512 (process was interrupted or killed)",
    HAILO + "hailo_nnc_driver_down, timeout waiting for shutdown response (timeout_ms=5)",
    "RKNPU: job abort, flags: 0x1, ret: 0, elapsed time: 9us",
    # Only like a fault.
    ERROR + "amdxdna_gem_heap_alloc: Failed to alloc dev bo memory, ret -28",
    ERROR + "amdxdna_sva_init: SVA bind device failed, ret -19",
    NPU + "[drm] amdxdna_pm_resume: DPT re-arm on resume failed: -5",
    NPU + "  device [1022:17f0] error status/mask=00000001/00006000",
    "calling  amdxdna_pci_driver_init+0x0/0xff0 [amdxdna] @ 412",
    # A healthy boot.
    NPU + "firmware: failed to load amdnpu/17f0_10/npu_7.sbin (-2)",
    "RKNPU fde40000.npu: can't request region for resource [mem 0xfde40000-0xfde4ffff]",
    RKNPU + "failed to get dynamic-coefficient",
    QAIC + "Allocating 32 MSIs failed, operating in 1 MSI mode. Performance may be impacted.",
    "mce: CPU0: Thermal monitoring enabled (TM1)",
    "rcu: \tRCU CPU stall warnings timeout set to 100 (rcu_cpu_stall_timeout).",
    XE + "Using GuC firmware from xe/lnl_guc_70.bin version 70.44.1",
    GPU + "MODE2 reset",
    # Not the NPU.
    DSP + "crash detected in adsp: type fatal error",
    "qcom_q6v5_pas 30000000.remoteproc: start timed out",
    "rk_iommu fdb50800.iommu: Page fault at 0x0000000000001000 of type read",
    "nvme 0000:02:00.0: PCIe Bus Error: severity=Uncorrectable (Fatal)",
    "pcieport 0000:00:08.2: AER: Correctable error message received from 0000:c5:00.1",
    'audit: type=1400 apparmor="DENIED" info="Failed name lookup" error=-13 name="amdxdna"',
    "e1000e 0000:00:1f.6 eth0: Reset adapter unexpectedly",
]
