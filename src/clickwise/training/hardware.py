"""Choices that depend on the machine: device, precision, and whether a table fits."""

import ctypes
import math
import os
import platform
from contextlib import AbstractContextManager

import torch

from clickwise.errors import UserError


def choose_device(setting: str) -> torch.device:
    if setting == "cpu" or (setting == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise UserError("train.device is 'cuda', but PyTorch finds no GPU. Set it to 'cpu' or 'auto'.")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", torch.cuda.current_device())))


def choose_precision(setting: str, device: torch.device) -> str:
    """`auto` is bf16 only where the hardware has instructions for it: emulated, it is slower than fp32."""
    if setting != "auto":
        return setting
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return "bf16" if native else "fp32"


def autocast(precision: str, device: torch.device) -> AbstractContextManager[object]:
    """Under bf16, matrix products are reduced; weights, table, FM term and loss stay fp32."""
    return torch.autocast(device.type, dtype=torch.bfloat16, enabled=precision == "bf16")


def reuse_freed_memory() -> None:
    """Ask glibc to keep what one step frees for the next, in place of faulting it in page by page again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 256 << 20)
        mallopt(mmap_threshold, 32 << 20)


def check_table_fits(rows: int, width: int, copies: int, device: torch.device) -> None:
    """Refuse, before allocating, a table that cannot be trained in this machine's memory."""
    needed = rows * width * 4 * copies
    total = torch.cuda.mem_get_info(device)[1] if device.type == "cuda" else _memory()
    if needed > total:
        raise UserError(
            f"Training a table of {rows:,} ids x {width:,} numbers needs about {needed / 2**30:,.1f} GiB "
            f"of memory, and {total / 2**30:,.1f} GiB is all there is. Lower model.embedding_dim, or raise "
            "data.min_count to keep fewer ids."
        )


def _memory() -> float:
    """The machine's physical memory, where the system tells."""
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
