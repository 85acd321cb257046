"""What a vendor's file has to say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from releasecheck.npus.counters import ContextQuery
from releasecheck.npus.signature import Event

ACCEL_FOLDER = "/dev/accel"
"""Where the kernel puts the nodes of all accelerators whose drivers build on DRM."""


def drm_engine_ns(fdinfo: Mapping[str, str]) -> int | None:
    """A client's busy time, in the form that DRM drivers share."""
    times = [value.split() for key, value in fdinfo.items() if key.startswith("drm-engine-")]
    counts = [int(time[0]) for time in times if time[1:] == ["ns"] and time[0].isdecimal()]
    return sum(counts) if counts else None


@dataclass(frozen=True, kw_only=True, eq=False)
class Vendor:
    # How it is found.
    drivers: tuple[str, ...]
    """As sysfs and the kernel log name them."""
    any_chip: str
    """The name for a device that is not known by its id."""
    pci_vendor: int | None = None
    chips: Mapping[int, str] = field(default_factory=dict)
    """By PCI device id. These are found even with no driver bound."""
    revisions: Mapping[int, Mapping[int, str]] = field(default_factory=dict)
    """By PCI device id and revision, where several chips have one id."""
    compatible: str | None = None
    """A pattern for the `compatible` of a device in a device tree. It is found even with no driver bound."""
    remote_processor: str | None = None
    """A pattern for the name of a processor that the kernel's remoteproc starts."""
    shared_node_under: str | None = None
    """The device that holds the node, where one node serves several cores."""
    own_nodes: tuple[str, ...] = ()
    """How the paths of its nodes begin, where they are not DRM's. sysfs need not list them under the device."""
    passed_in_as: str = ACCEL_FOLDER
    """What a container must be given, for a message."""

    # Its library in user space, for bug reports.
    runtime: str | None = None
    runtime_files: tuple[str, ...] = ()
    """Globs from the root. The first file that tells a version counts."""
    runtime_version: str = ""
    """A pattern whose group is the version, in the name of such a file or in the text of a JSON one."""

    # When it gives up on a job.
    logs_timeouts: bool = True
    """False where only the runtime in user space notices that a job hangs."""
    timeout_parameters: Mapping[str, int] = field(default_factory=dict)
    """The module's parameters, each with the milliseconds in its unit. The first that exists counts."""
    default_timeout_ms: int = 2000
    zero_timeout_is_off: bool = False
    """Otherwise 0 means the default."""
    timeout_without_parameter_ms: int | None = None
    """A version of the driver that has none of those parameters takes this long, and may log nothing."""
    job_limit: tuple[str, int] | None = None
    """The parameter that ends a job which still shows signs of life, and its default in milliseconds."""

    # What it logs.
    needles: tuple[str, ...]
    """Each line of its driver holds one of these. Other lines are skipped unread, so keep them rare."""
    mention: str
    """A pattern for the lines that are surely about this NPU."""
    events: tuple[Event, ...] = ()
    harmless: tuple[str, ...] = ()
    """Patterns for error lines that working boards print, or that only add details to an event.

    They must not tell numbers apart, since a scan judges each wording once."""
    lookalikes: tuple[str, ...] = ()
    """Patterns for harmless lines that a signature would take for a fault."""

    # How it proves work.
    busy_ns: Callable[[Mapping[str, str]], int | None] = drm_engine_ns
    """From the fdinfo of a process's open node."""
    context_query: ContextQuery | None = None
    """For a driver whose fdinfo has no busy time."""

    # What can only disprove work, since it is the whole device's.
    busy_us_file: str | None = None
    """In the device's sysfs folder: for how long it has had a job."""
    interrupt_names: tuple[str, ...] = ()
    """In /proc/interrupts, unless they are named as the device is."""
    interrupts_each_job: bool = False
    polling_parameters: tuple[str, ...] = ()
    """A version of the driver that has one of these may poll, and then raises no interrupts."""
