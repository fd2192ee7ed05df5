"""Choosing where networks run."""

import torch

from stairwise.errors import InputError, listing


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else the best there is: CUDA, then MPS, then the CPU."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    kinds = [kind for kind, available in present.items() if available]
    kinds += [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    if name and name not in kinds:
        raise InputError(f"This machine has no device {name!r}. It has: {listing(kinds)}.")
    return torch.device(name or kinds[0])


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware has instructions for it. Emulating them is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def has_onednn(device: torch.device) -> bool:
    """Whether it is an x86 processor that oneDNN has fast kernels for."""
    fast = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return device.type == "cpu" and fast


def mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", torch.bfloat16, enabled=has_bfloat16(device))
