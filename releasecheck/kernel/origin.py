"""Which device, driver and vendor a line of the kernel log is about."""

import re
from functools import cache
from typing import NamedTuple

from releasecheck.npus import BY_DRIVER, VENDORS
from releasecheck.npus.vendor import Vendor

regex = cache(re.compile)
"""Compiled on first use, to keep the import cheap."""

_PCI = r"(?:[0-9a-f]{4,5}:)?[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"
_ADDRESS = rf"(?P<address>{_PCI}|[0-9a-f]{{6,16}}\.[a-z]\w*|remoteproc\d+)\b"
# A port or an IOMMU reports another device's trouble under its own name.
_REPORTED = rf"(?:device=|device \[|received from |received: |client: ){_ADDRESS}"
_PREFIX = rf"(?<![\w,-])(?P<driver>[\w,-]{{1,32}}) {_ADDRESS}"


class Origin(NamedTuple):
    """Each part is empty if the line does not tell."""

    driver: str
    """The one that printed the line for that device."""
    address: str
    """A PCI address, or the name of a device from the device tree."""
    vendor: Vendor | None


def origin_of(text: str) -> Origin:
    driver, address = device_in(text)
    mentioned = (vendor for vendor in VENDORS if _mentions(text, vendor))
    return Origin(driver, address, BY_DRIVER.get(driver) or next(mentioned, None))


def device_in(text: str) -> tuple[str, str]:
    """The driver and the address that a line names. Either may be empty."""
    prefix = regex(_PREFIX).search(text)
    driver = prefix["driver"] if prefix else ""
    if driver not in BY_DRIVER and (reported := regex(_REPORTED).search(text)):
        return "", full_address(reported["address"])
    if prefix is None:
        return "", ""
    if driver == "for":  # "Initialized DRIVER VERSION for ADDRESS"
        driver = next((name for name in BY_DRIVER if name in text), "")
    return driver, full_address(prefix["address"])


def begins_with_vendor(text: str, vendor: Vendor) -> bool:
    """For a line that names no device. Others mention a driver too, such as an audit's or a list of modules."""
    head, colon, _ = text.partition(": ")
    return _mentions(head + colon, vendor)


def full_address(address: str) -> str:
    """Some lines leave out the domain of a PCI address."""
    return f"0000:{address.lower()}" if address.count(":") == 1 else address.lower()


def _mentions(text: str, vendor: Vendor) -> bool:
    return any(needle in text for needle in vendor.needles) and regex(vendor.mention).search(text) is not None
