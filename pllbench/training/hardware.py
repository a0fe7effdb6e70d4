"""Where and how a process computes. None of it enters a run's key; all of it is recorded."""

import ctypes
import os
import platform
from dataclasses import dataclass
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from pllbench.errors import InputError

# The names that glibc's mallopt takes.
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


@dataclass(frozen=True)
class Hardware:
    device: str = "cpu"
    threads: int = 1
    accelerations: frozenset[str] = frozenset()  # Of `bf16`, `compile` and `cuda-graphs`.

    def claim(self) -> None:
        """Set this process up for training."""
        torch.set_num_threads(self.threads)
        threadpool_limits(self.threads)
        for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ[variable] = str(self.threads)  # For libraries that a method imports later.
        if self.device != "cpu":
            torch.cuda.set_device(self.device)
        ask_for_determinism(self.device)
        _keep_freed_memory()

    @property
    def device_memory(self) -> int | None:
        return None if self.device == "cpu" else torch.cuda.get_device_properties(self.device).total_memory

    def describe(self) -> dict[str, Any]:
        on_gpu = self.device != "cpu"
        return {
            "device": self.device,
            "processor": torch.cuda.get_device_name(self.device) if on_gpu else platform.machine(),
            "threads": self.threads,
            "precision": "bf16" if "bf16" in self.accelerations else "float32",
            "accelerations": sorted(self.accelerations),
            "deterministic_algorithms": torch.are_deterministic_algorithms_enabled(),
            "tf32_convolutions": on_gpu and torch.backends.cudnn.conv.fp32_precision == "tf32",  # type: ignore[attr-defined]
        }


def ask_for_determinism(device: str) -> None:
    """Make a GPU repeat its numbers, as a CPU does, so that a resumed run ends where an unbroken one would."""
    if device != "cpu":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
        # An operation that has no such kernel, in a user's code, gives a warning and still runs.
        torch.use_deterministic_algorithms(True, warn_only=True)


def has_bfloat16_units() -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))


def resolve_devices(names: tuple[str, ...]) -> list[str]:
    """Return the devices that `names` asks for. The default is CUDA where there is one, and else the CPU."""
    if not names:
        return ["cuda:0" if torch.cuda.is_available() else "cpu"]
    if [name.lower() for name in names] == ["all"]:
        count = torch.cuda.device_count() if torch.cuda.is_available() else 0
        return [f"cuda:{index}" for index in range(count)] or [_resolve_device("cuda")]
    devices = list(dict.fromkeys(_resolve_device(name.lower()) for name in names))
    if "cpu" in devices and len(devices) > 1:
        raise InputError("--device takes the CPU or GPUs, not both. Leave one kind out.")
    return devices


def _resolve_device(name: str) -> str:
    if name == "cpu":
        return name
    kind, _, index = name.partition(":")
    if kind != "cuda" or not (index or "0").isdecimal():
        raise InputError(f"Unknown device '{name}'. Use cpu, cuda, cuda:N, or all by itself.")
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if count == 0:
        raise InputError(f"--device {name}: torch finds no usable CUDA GPU here. Use --device cpu, or leave it out.")
    if int(index or 0) >= count:
        raise InputError(f"--device {name}: this machine's GPUs are cuda:0 to cuda:{count - 1}. Name one of those.")
    return f"cuda:{int(index or 0)}"


def _keep_freed_memory() -> None:
    """Make the allocator keep freed memory.

    glibc hands large freed blocks back to the system, so each step would fault its activations in again.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 1 << 25)  # The most that it allows.
        mallopt(M_TRIM_THRESHOLD, 1 << 30)
