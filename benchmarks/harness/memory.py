"""Resident memory of this process, from the kernel's own high-water mark."""

import re
from pathlib import Path


def peak_megabytes():
    """The highest resident size since the start, or since ``reset_peak``."""
    status = Path("/proc/self/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6


def reset_peak():
    """Lower the mark to the present resident size, and return that."""
    Path("/proc/self/clear_refs").write_text("5")
    return peak_megabytes()
