"""The only I/O towards a board: HTTP, the kernel log, udev, sysfs and /proc."""
