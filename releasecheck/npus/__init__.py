"""What is known of each vendor's NPU: how it is found, what it logs, and how it proves work. No I/O."""

from releasecheck.evidence.machine import Npu
from releasecheck.npus import amd, ethos, hailo, hexagon, intel, qaic, rockchip, rocket
from releasecheck.npus.vendor import ACCEL_FOLDER

VENDORS = (
    amd.VENDOR,
    intel.VENDOR,
    rockchip.VENDOR,
    rocket.VENDOR,
    hexagon.VENDOR,
    ethos.VENDOR,
    qaic.VENDOR,
    hailo.VENDOR,
)
"""Those that are part of a processor come before cards. Of two working NPUs, reports name the earlier."""
BY_DRIVER = {driver: vendor for vendor in VENDORS for driver in vendor.drivers}
NODE_PREFIXES = (f"{ACCEL_FOLDER}/", *(prefix for vendor in VENDORS for prefix in vendor.own_nodes))

# A timer that looks once in each period needs two to be sure, and its work may be queued behind other work.
_PERIODS = 3
# The driver may put a question to silent firmware before it logs.
_QUESTION_MS = 5000


def timeout_comes_within_s(npu: Npu) -> float | None:
    """How long after a job hangs its driver may log that. None if it is not known to log it at all."""
    vendor = BY_DRIVER.get(npu.driver or "")
    if vendor is None or not vendor.logs_timeouts or npu.tdr_timeout_ms == 0:
        return None
    if vendor.timeout_without_parameter_ms and not npu.has_tdr_parameter:
        return (vendor.timeout_without_parameter_ms + _QUESTION_MS) / 1000
    period_ms = npu.tdr_timeout_ms or vendor.default_timeout_ms
    return ((npu.job_limit_ms or 0) + _PERIODS * period_ms) / 1000
