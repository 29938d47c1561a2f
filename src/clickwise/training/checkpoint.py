"""A trainer's whole state in one file."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from clickwise.errors import UserError
from clickwise.files import atomic_file


def save_checkpoint(path: Path, tensors: Sequence[Tensor], progress: dict[str, Any]) -> None:
    with atomic_file(path) as draft:
        save_tensors(draft, {str(i): t for i, t in enumerate(tensors)}, {"progress": json.dumps(progress)})


@torch.no_grad()
def load_checkpoint(path: Path, tensors: Sequence[Tensor]) -> dict[str, Any]:
    """Fill `tensors` with those that were saved, and return the progress."""
    try:
        with safe_open(path, "pt") as file:
            for i, tensor in enumerate(tensors):
                tensor.copy_(file.get_tensor(str(i)))
            return json.loads(file.metadata()["progress"])
    except SafetensorError as error:
        raise UserError(
            f"The checkpoint {path} is damaged ({error}). Train again without --resume."
        ) from None


def save_tensors(path: Path, tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> None:
    """Write a safetensors file. A full disk is an `OSError`, as for any other file."""
    try:
        save_file({name: tensor.contiguous() for name, tensor in tensors.items()}, path, metadata)
    except SafetensorError as error:
        raise OSError(f"Could not write {path.parent}: {error}") from None
