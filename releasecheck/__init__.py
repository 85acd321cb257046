"""A release gate for boards that ship an NPU chat backend."""

__version__ = "1.0.0"
