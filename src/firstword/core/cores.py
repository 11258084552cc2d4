"""How many cores this process may really use."""

import math
import os
from pathlib import Path


def usable_cores(cpu_max: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """The affinity mask's size, lowered to a container's CPU quota: threads beyond that only wait for each other."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if cpu_max.exists():
        quota_us, period_us = cpu_max.read_text().split()
        if quota_us != "max":
            cores = min(cores, math.ceil(int(quota_us) / int(period_us)))
    return cores
