"""Whether each inference runtime can use an NVIDIA card, and if not, why."""

import ctypes
import logging
import sys
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from dataclasses import dataclass
from functools import cache
from typing import Literal

from firstword.core.errors import BusyError, ModelError

log = logging.getLogger(__name__)

Device = Literal["cpu", "cuda"]
DeviceSetting = Literal["auto", "cpu", "cuda"]
Runtime = Literal["torch", "onnxruntime", "ctranslate2"]

_DRIVER = "nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1"
_CUDA_ERROR_NO_DEVICE = 100
_RETRY_S = 1.0

card_lost = threading.Event()
"""Set after a fault that CUDA does not recover from. It spoils the card for every runtime in this process."""


@dataclass(frozen=True)
class Finding:
    subject: str
    """ "driver", or a runtime."""
    usable: bool
    detail: str
    """What was found, or why it cannot be used and what to do."""


def choose(name: DeviceSetting, runtime: Runtime) -> Device:
    """With no driver, no runtime is imported: torch alone takes seconds and hundreds of megabytes."""
    if name == "cpu":
        return "cpu"
    driver = _driver()
    finding = _runtime(runtime) if driver.usable else driver
    if finding.usable:
        return "cuda"
    if name == "cuda":
        raise ModelError(f"cannot use --device cuda: {finding.detail}")
    if driver.usable:
        log.warning("There is an NVIDIA card, but %s will use the processor: %s", runtime, finding.detail)
    return "cpu"


def report() -> list[Finding]:
    """The driver and then, if it has a card, each runtime."""
    driver = _driver()
    return [driver, *map(_runtime, _PROBES)] if driver.usable else [driver]


def check_card() -> None:
    """For after a failure in torch. Only a fault that lasts is reported a second time."""
    import torch

    if torch.cuda.is_initialized() and not card_lost.is_set():  # type: ignore[no-untyped-call]
        try:
            torch.cuda.synchronize()
        except RuntimeError as error:
            card_lost.set()
            log.critical("The card cannot be used until this process restarts: %s", str(error).partition("\n")[0])


def no_memory() -> BusyError:
    return BusyError("The GPU has no memory for more speech.", reason="memory", retry_after_s=_RETRY_S)


@cache
def _driver() -> Finding:
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        return Finding("driver", False, f"no NVIDIA driver is installed ({_DRIVER} does not load)")
    if status := driver.cuInit(0):
        cause = "finds no card (see CUDA_VISIBLE_DEVICES)" if status == _CUDA_ERROR_NO_DEVICE else "does not start"
        return Finding("driver", False, f"the NVIDIA driver {cause}: CUDA error {status}")
    name, version = ctypes.create_string_buffer(256), ctypes.c_int()
    driver.cuDeviceGetName(name, len(name), 0)
    driver.cuDriverGetVersion(ctypes.byref(version))
    return Finding("driver", True, f"{name.value.decode()}, CUDA {version.value // 1000}.{version.value % 1000 // 10}")


@cache
def _runtime(runtime: Runtime) -> Finding:
    try:
        return Finding(runtime, *_PROBES[runtime]())
    except ModuleNotFoundError as error:
        extra = "agent" if runtime == "ctranslate2" else "gpu"
        return Finding(runtime, False, f"{error.name} is not installed (from the clone, pip install '.[{extra}]')")
    except (ImportError, OSError, RuntimeError) as error:
        return Finding(runtime, False, f"{runtime} cannot use the card ({str(error).strip().splitlines()[0]})")


def _probe_torch() -> tuple[bool, str]:
    import torch

    if torch.version.cuda is None:
        return False, f"torch {torch.__version__} was built without CUDA"
    # Only running a kernel shows a driver that is too old, or a card that this build has no code for.
    torch.ones(1, device="cuda").add_(1).item()
    return True, f"torch {torch.__version__}"


def _probe_onnxruntime() -> tuple[bool, str]:
    import onnxruntime

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        return False, "this onnxruntime has no CUDA provider (install onnxruntime-gpu in its place)"
    # It prints, and standard output may be carrying audio or JSON.
    with redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()
    return True, f"onnxruntime {onnxruntime.__version__}"


def _probe_ctranslate2() -> tuple[bool, str]:
    import ctranslate2

    if not ctranslate2.get_cuda_device_count():
        return False, f"CTranslate2 {ctranslate2.__version__} finds no card that it can use"
    # It opens cuBLAS only at its first product, which would be in the middle of a call.
    try:
        ctypes.CDLL("cublas64_12.dll" if sys.platform == "win32" else "libcublas.so.12")
    except OSError:
        return False, "CTranslate2 needs cuBLAS 12 on the library path (LD_LIBRARY_PATH)"
    return True, f"CTranslate2 {ctranslate2.__version__}"


_PROBES: dict[Runtime, Callable[[], tuple[bool, str]]] = {
    "torch": _probe_torch,
    "onnxruntime": _probe_onnxruntime,
    "ctranslate2": _probe_ctranslate2,
}
