"""Where a run keeps its checkpoints, and whether it may continue from them."""

import shutil
from pathlib import Path

from clickwise.errors import UserError
from clickwise.pipeline.folder import CHECKPOINTS, MANIFEST, read_manifest


def checkpoint_root(out: Path) -> Path:
    """Inside the destination if that exists, else beside it: a model's folder appears only when whole."""
    beside = out.absolute().with_name(f".{out.absolute().name}{CHECKPOINTS}")
    return out / CHECKPOINTS if out.is_dir() and not beside.exists() else beside


def is_finished(out: Path, run_id: str) -> bool:
    """Whether `out` holds the model of this very run."""
    return (out / MANIFEST).is_file() and read_manifest(out).get("summary", {}).get("run") == run_id


def claim_checkpoints(out: Path, run_id: str, *, resume: bool, overwrite: bool) -> Path:
    """The folder for this run's checkpoints. Another run's are dropped only with `overwrite`."""
    root = checkpoint_root(out)
    if overwrite and not resume:
        discard_checkpoints(out)
    if not overwrite and any(file.parent.name != run_id for file in root.glob("*/[!.]*")):
        raise UserError(
            f"{root} holds an unfinished run with other data or settings. Continue it with its own "
            "command and --resume, or drop it with --overwrite."
        )
    return root / run_id


def discard_checkpoints(out: Path) -> None:
    shutil.rmtree(checkpoint_root(out), ignore_errors=True)
