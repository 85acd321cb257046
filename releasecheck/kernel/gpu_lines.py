"""What a GPU's driver prints when it hangs: amdgpu, xe and i915. An iGPU shares its memory and power with the NPU."""

from releasecheck.npus.signature import Event, Scope, Signature

_RESET = ("gpu-reset", "GPU hang or reset")
_MACHINE = Scope.MACHINE
# xe names the part of the GPU in each line, as in "GT0: ".
_XE = ("GT",)

# fmt: off
EVENTS: tuple[Event, ...] = (
    (
        Signature(*_RESET, r"ring \S+ timeout, (signaled|but soft)|GPU HANG: |gpu sched timeout"
                           r"|GT\d+: Engine reset: ", _MACHINE, (" timeout", "GPU ", *_XE)),
        Signature(*_RESET, r"Timedout job: |(Kernel-submitted|VM) job timed out"
                           r"|Schedule (en|dis)able failed to respond|GuC ([Cc]rash dump|[Ee]xception) notif"
                           r"|in an? unrecoverable state|in unrecoverable state|qcm fence wait loop timeout",
                  _MACHINE, ("Timedout", "amdgpu", *_XE), repeats=True),
        Signature(*_RESET, r"Starting \S+ ring reset|\[drm\] .{0,12}Resetting (chip|[a-z]+cs\d+) for "
                           r"|context reset due to GPU hang|amdgpu.{0,40} queue id \w+ at pasid \d+ is reset",
                  _MACHINE, (" reset", "Resetting"), bursts=True),
        Signature(*_RESET, r"Ring \S+ reset (succeeded|fail)|GT\d+: (trying reset|reset queued)"
                           r"|(GuC e|E)ngine reset (request )?failed", _MACHINE, (" reset",), repeats=True),
        Signature(*_RESET, r"GPU reset begin|GT\d+: reset started", _MACHINE, (" reset",)),
        Signature(*_RESET, r"GPU reset\(\d+\) (succeeded|failed)|ASIC reset failed|GPU Recovery Failed"
                           r"|GT\d+: reset failed|Failed to reset chip|amdgpu.{0,40}device lost from bus",
                  _MACHINE, (" reset", "GPU ", "amdgpu"), repeats=True),
        Signature(*_RESET, r"device wedged, |declared device \S+ as wedged", _MACHINE, (" wedged",),
                  repeats=True),
    ),
    (
        Signature("gpu-page-fault", "GPU page fault",
                  r"\[(gfx|mm)hub\d*\] ((no-)?retry )?page fault|Engine memory CAT error"
                  r"|Fault response: Unsuccessful", _MACHINE, ("page fault", "Fault resp", *_XE), bursts=True),
    ),
    (
        Signature("gpu-firmware", "unresponsive GPU firmware",
                  r"MES(\(\d+\))? failed to respond|TLB invalidation fence timeout",
                  _MACHINE, ("failed to respond", " timeout"), fatal=False, bursts=True),
    ),
)
# fmt: on
