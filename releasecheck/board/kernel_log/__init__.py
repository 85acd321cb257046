"""Reading the kernel log: live while the gate runs, or from a saved file."""

from releasecheck.board.kernel_log.watch import KernelWatch

__all__ = ["KernelWatch"]
