"""The processor, and the kernel path that Kokoro takes on it."""

import platform
import re
from pathlib import Path

from firstword.core.errors import InvalidRequestError, quoted
from firstword.core.settings import Settings
from firstword.models.kokoro import kernels


def processor_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"^model name\s*: (.+)", cpuinfo.read_text(), re.MULTILINE) if cpuinfo.exists() else None
    return named[1] if named else platform.processor() or platform.machine()


def kernel_for(settings: Settings) -> str:
    """The path that the settings lead to, found without loading the model."""
    available = kernels.available()
    if settings.kernel == "auto":
        return available[0]
    if settings.kernel not in available:
        raise InvalidRequestError(
            f"The kernel path {quoted(settings.kernel)} is not available here. Use auto, {', '.join(available)}."
        )
    return settings.kernel


def describe_kernel(kernel: str) -> str:
    if reason := kernels.missing_reason():
        return f"{kernel}, which is slow. The native extension is missing: {reason.rstrip('.')}"
    return kernel
