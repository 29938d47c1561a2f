"""Running Numba loops over CPU tensors, on PyTorch's own threads.

PyTorch's threads spin between operations, so a second pool would compete with them for the cores. Numba's
`prange` may start such a pool, and it resets PyTorch's number of threads.
"""

import ctypes
import sys
from collections.abc import Callable, Iterable
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numba import njit, types
from numba.extending import overload
from torch import Tensor

loop: Any = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})
_Task = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


def loops_run_on(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in (torch.float32, torch.bfloat16) and _team() is not None


def shares(count: int, each: int = 1) -> list[slice]:
    """range(count), cut into `each` pieces for each thread."""
    pieces = max(1, min(each * torch.get_num_threads(), count))
    return [slice(*ends) for ends in pairwise(count * i // pieces for i in range(pieces + 1))]


def in_parallel(function: Callable[..., None], calls: Iterable[tuple]) -> None:
    """Call a `loop` once with each tuple of arguments."""
    waiting, errors = iter(list(calls)), []

    def work(_: object) -> None:
        try:
            for arguments in waiting:
                function(*arguments)
        except BaseException as error:  # It cannot pass through C.
            errors.append(error)

    if (team := _team()) is not None and torch.get_num_threads() > 1:
        team(_Task(work), None, torch.get_num_threads(), 0)
    else:
        work(None)
    if errors:
        raise errors[0]


@cache
def _team() -> Callable[..., None] | None:
    """OpenMP's call that runs a function on every thread, from the runtime that PyTorch has loaded."""
    team = getattr(ctypes.CDLL(None), "GOMP_parallel", None) if sys.platform == "linux" else None
    if team is not None:
        team.argtypes, team.restype = [_Task, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint], None
    return team


def array(x: Tensor) -> np.ndarray:
    """A view for a loop. NumPy has no bf16, so that comes as its 16 bits, for `widen` and `narrow`."""
    return (x.detach().view(torch.uint16) if x.dtype == torch.bfloat16 else x.detach()).numpy()


def widen(element: Any) -> np.float32:
    """In a loop: an element of an `array`, as fp32."""
    raise NotImplementedError


def narrow(number: np.float32, like: Any) -> Any:
    """In a loop: `number` in the type of the element `like`, rounded to the nearest even as PyTorch does."""
    raise NotImplementedError


@overload(widen)
def _widen(element):  # type: ignore[no-untyped-def]
    if element == types.uint16:
        return lambda element: np.uint32(element << 16).view(np.float32)
    return lambda element: element


@overload(narrow)
def _narrow(number, like):  # type: ignore[no-untyped-def]
    def rounded(number, like):  # type: ignore[no-untyped-def]
        bits = np.float32(number).view(np.uint32)
        return np.uint16(np.uint32(bits + np.uint32(0x7FFF) + (bits >> np.uint32(16) & np.uint32(1))) >> 16)

    return rounded if like == types.uint16 else lambda number, like: number
