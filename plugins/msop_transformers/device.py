"""Choose the device and the precision for this machine."""

import torch


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def best_dtype(device: str) -> str:
    if device.startswith("cuda"):
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float16"
    if device == "mps":
        return "bfloat16" if torch.backends.mps.is_macos_or_newer(14, 0) else "float16"
    features = torch.cpu.get_capabilities()  # Without these instructions, bfloat16 is far slower than float32.
    return "bfloat16" if features.get("avx512_bf16") or features.get("amx_bf16") else "float32"
