"""A saved model's folder: its files, their checksums, and replacing them all at once.

`model.json` names the other files, and each of those has a checksum of its contents in its name. So new
files can stand beside old ones, and renaming one `model.json` over another replaces the model at once.
"""

import hashlib
import json
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from clickwise import __version__
from clickwise.errors import UserError
from clickwise.files import beside, flush, strict_json

T = TypeVar("T")
Writers = Mapping[str, Callable[[Path], None]]
"""For each kind of part, the function that writes its file."""

FORMAT, FORMAT_VERSION = "clickwise-model", 1
MANIFEST = "model.json"
CHECKPOINTS = ".checkpoints"
_SUFFIXES = {"weights": "safetensors", "vocabularies": "parquet", "counts": "parquet"}
_PART = re.compile(r"(weights|vocabularies|counts)-([0-9a-f]{16})\.(safetensors|parquet)")
_DRAFT = re.compile(r"\.[0-9a-f]{12}\.draft")


def check_destination(path: Path, *, overwrite: bool) -> None:
    """Refuse a destination where saving would destroy something, or cannot succeed."""
    if not path.exists():
        if not (parent := next(p for p in path.absolute().parents if p.exists())).is_dir():
            raise UserError(f"Cannot save a model in {path}, because {parent} is a file.")
        return
    if not path.is_dir():
        raise UserError(f"{path} is a file. A model is a folder: choose another name.")
    names = [entry.name for entry in path.iterdir()]
    others = [n for n in names if not (_PART.fullmatch(n) or _DRAFT.fullmatch(n) or n == CHECKPOINTS)]
    if not others:
        return
    if MANIFEST not in names or not (any(map(_PART.fullmatch, names)) or _is_manifest(path / MANIFEST)):
        raise UserError(f"{path} holds other files and is not a model. Choose a new or empty folder.")
    if not overwrite:
        raise UserError(
            f"{path} already holds a model. Replace it with --overwrite, or choose another folder."
        )


def write(path: Path, writers: Writers, description: Mapping[str, Any], *, overwrite: bool) -> None:
    """Save atomically. Files in the folder that are not the model's stay as they are."""
    check_destination(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    exists = path.exists()
    draft = beside(path / "draft" if exists else path)
    try:
        draft.mkdir()
        parts = _write_draft(draft, writers, description)
        if not exists:
            draft.rename(path)
            return
        for name in (*parts, MANIFEST):
            (draft / name).replace(path / name)
        for entry in path.iterdir():
            if _PART.fullmatch(entry.name) and entry.name not in parts:
                entry.unlink()
            elif _DRAFT.fullmatch(entry.name):
                shutil.rmtree(entry, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def read(path: Path, restore: Callable[[dict[str, Any], dict[str, Path]], T]) -> T:
    """What `restore` makes of the manifest and of each kind of part's file, once they are verified."""
    manifest = read_manifest(path)
    try:
        return restore(manifest, {kind: _verified(path, name) for kind, name in manifest["files"].items()})
    except UserError:
        if read_manifest(path) == manifest:
            raise
        return read(path, restore)  # The model was replaced while it was being read.
    except (OSError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"The model in {path} is damaged: {type(error).__name__}: {error}") from None


def read_manifest(path: Path) -> dict[str, Any]:
    if not (path / MANIFEST).is_file():
        problem = f"it has no {MANIFEST}" if path.is_dir() else "there is no such folder"
        raise UserError(f"{path} is not a saved model: {problem}.")
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
    except ValueError as error:
        raise UserError(f"The model in {path} is damaged: {MANIFEST} is not valid JSON ({error}).") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise UserError(f"{path} is not a saved model: its {MANIFEST} is not from clickwise.")
    if manifest.get("format_version") != FORMAT_VERSION:
        raise UserError(
            f"The model in {path} has format version {manifest.get('format_version')}, and this clickwise "
            f"reads version {FORMAT_VERSION}. It needs a newer clickwise: upgrade to open it."
        )
    return manifest


def files_of(path: Path) -> list[Path]:
    return [entry for entry in path.iterdir() if entry.name == MANIFEST or _PART.fullmatch(entry.name)]


def _is_manifest(file: Path) -> bool:
    with file.open("rb") as opened:
        return FORMAT.encode() in opened.read(100)


def _write_draft(draft: Path, writers: Writers, description: Mapping[str, Any]) -> list[str]:
    (draft / MANIFEST).touch()
    files = {}
    for kind, write_to in writers.items():
        file = draft / kind
        write_to(file)
        shutil.copymode(draft / MANIFEST, file)  # safetensors would keep its file from a service's user.
        flush(file)
        files[kind] = file.rename(draft / f"{kind}-{_checksum(file)}.{_SUFFIXES[kind]}").name
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "written_by": f"clickwise {__version__}"}
    (draft / MANIFEST).write_text(strict_json({**header, "files": files, **description}), encoding="utf-8")
    flush(draft / MANIFEST)
    return list(files.values())


def _verified(path: Path, name: str) -> Path:
    named = _PART.fullmatch(name)
    if not named or not (path / name).is_file():
        raise UserError(f"The model in {path} is damaged: {name} is missing.")
    if _checksum(path / name) != named[2]:
        raise UserError(f"The model in {path} is damaged: {name} is truncated or has been changed.")
    return path / name


def _checksum(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()[:16]
