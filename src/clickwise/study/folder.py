"""A study's folder: `study.json`, one record under `runs/` for each finished run, and `results.csv`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock

from clickwise.errors import UserError
from clickwise.files import atomic_file
from clickwise.study.worker import Record

FORMAT = 1
MANIFEST, RESULTS = "study.json", "results.csv"


class StudyFolder:
    """Every file is renamed into place, so a kill at any moment leaves the folder whole."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def manifest(self) -> dict[str, Any]:
        try:
            manifest = json.loads((self.path / MANIFEST).read_bytes())
            version = int(manifest["clickwise_study"])
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{self.path / MANIFEST} is damaged, or is not from a clickwise study.") from None
        if version > FORMAT:
            raise UserError(
                f"{self.path} was written by a newer clickwise (study format {version}). Upgrade."
            )
        return manifest

    def check_usable(self) -> None:
        if (self.path / MANIFEST).exists():
            self.manifest()
        elif self.path.exists() and any(not entry.name.startswith(".") for entry in self.path.iterdir()):
            raise UserError(
                f"{self.path} holds other files and is not a study. Name a new folder with --out."
            )

    @contextmanager
    def writing(self, manifest: dict[str, Any]) -> Iterator[None]:
        """Claim the folder for this process. The claim ends with the process, however that ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            claim = filelock.FileLock(self.path / ".lock").acquire(timeout=0)
        except filelock.Timeout:
            raise UserError(f"Another study is running in {self.path}.") from None
        with claim:
            self.write(MANIFEST, json.dumps({"clickwise_study": FORMAT, **manifest}, indent=2))
            yield

    def record(self, run: str) -> Record | None:
        """A finished run's record. A damaged one counts as missing, and its run is done again."""
        try:
            return json.loads((self.path / "runs" / f"{run}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def save_record(self, run: str, record: Record) -> None:
        self.write(f"runs/{run}.json", json.dumps(record))

    def write(self, name: str, text: str) -> None:
        with atomic_file(self.path / name) as draft:
            draft.write_text(text, encoding="utf-8", newline="")
