"""Kernel log text -> records -> faults. Nothing here does I/O."""

from releasecheck.kernel.scanner import Fault, Rules, Scanner, find_faults

__all__ = ["Fault", "Rules", "Scanner", "find_faults"]
