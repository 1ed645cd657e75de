"""Choose the device and the precision for this machine, and get the most from a CPU."""

from functools import partial

import torch

_FEW_ROWS = 32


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


def tune_for_cpu(model: torch.nn.Module) -> None:
    """MKL multiplies a few rows by a large matrix about twice as fast with the operands exchanged."""
    if torch.backends.mkl.is_available():
        for layer in model.modules():
            if type(layer) is torch.nn.Linear and layer.weight.dtype == torch.float32:
                layer.forward = partial(_linear, layer.weight, layer.bias)  # type: ignore[method-assign, unused-ignore]


def _linear(weight: torch.Tensor, bias: torch.Tensor | None, rows: torch.Tensor) -> torch.Tensor:
    if not 1 < rows.numel() // rows.shape[-1] <= _FEW_ROWS:
        return torch.nn.functional.linear(rows, weight, bias)
    product = (weight @ rows.reshape(-1, rows.shape[-1]).T).T.contiguous().view(*rows.shape[:-1], -1)
    return product if bias is None else product + bias
