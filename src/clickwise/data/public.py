"""The public benchmark sets of BARS (Zhu et al., 2022): download, verification and published recipes."""

import hashlib
import http.client
import os
import shutil
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from filelock import FileLock

from clickwise.data.bars_recipes import bars_settings
from clickwise.data.cache import cache_folder
from clickwise.errors import UserError, did_you_mean
from clickwise.files import flush

HUB = "https://huggingface.co"
_TIMEOUT_SECONDS = 60

Progress = Callable[[int, int | None], None]
"""Takes the bytes downloaded, and the total if it is known."""


@dataclass(frozen=True)
class DataSet:
    name: str
    rows: dict[str, int]
    md5: dict[str, str]
    credit: str
    terms: str

    @property
    def page(self) -> str:
        return f"{HUB}/datasets/reczoo/{self.name}"


def _described(name: str, credit: str, terms: str, **splits: tuple[int, str]) -> DataSet:
    rows, md5 = ({split: facts[index] for split, facts in splits.items()} for index in (0, 1))
    return DataSet(name, rows, md5, credit, terms)  # type: ignore[arg-type]


_RESEARCH = "Treat it as for non-commercial research only, and do not redistribute it."
DATA_SETS = {
    data_set.name: data_set
    for data_set in (
        _described(
            "Frappe_x1",
            "Baltrunas, Church, Karatzoglou and Oliver 2015; split by He and Chua 2017",
            f"Its authors set the terms. {_RESEARCH}",
            train=(202_027, "ba7306e6c4fc19dd2cd84f2f0596d158"),
            valid=(57_722, "88d51bf2173505436d3a8f78f2a59da8"),
            test=(28_860, "3470f6d32713dc5f7715f198ca7c612a"),
        ),
        _described(
            "MovielensLatest_x1",
            "Harper and Konstan 2015, GroupLens",
            f"GroupLens sets the terms. {_RESEARCH}",
            train=(1_404_801, "efc8bceeaa0e895d566470fc99f3f271"),
            valid=(401_372, "e1930223a5026e910ed5a48687de8af1"),
            test=(200_686, "54e8c6baff2e059fe067fb9b69e692d0"),
        ),
        _described(
            "Criteo_x1",
            "Criteo Labs",
            f"Criteo sets the terms. {_RESEARCH}",
            train=(33_003_326, "30b89c1c7213013b92df52ec44f52dc5"),
            valid=(8_250_124, "f73c71fb3c4f66b6ebdfa032646bea72"),
            test=(4_587_167, "2c48b26e84c04a69b948082edae46f8c"),
        ),
        _described(
            "Avazu_x1",
            "Avazu",
            f"Avazu sets the terms. {_RESEARCH}",
            train=(28_300_276, "f1114a07aea9e996842c71648e0f6395"),
            valid=(4_042_897, "d9568f246357d156c4b8030fadb8b623"),
            test=(8_085_794, "9e2fe9c48705c9315ae7a0953eb57acf"),
        ),
        _described(
            "iPinYou_x1",
            "iPinYou; Zhang et al. 2014",
            f"iPinYou sets the terms. {_RESEARCH}",
            train=(15_395_258, "9dd8979d265ab1ed7662ffd49fd73247"),
            test=(4_100_716, "a94374868687794ff8c0c4d0b124a400"),
        ),
    )
}


@dataclass(frozen=True)
class Benchmark:
    train: Path
    valid: Path | None
    test: Path
    settings: dict[str, Any]
    """The BARS recipe, to go below the user's own settings."""


def find_data_set(name: object) -> DataSet | None:
    """The data set of this name, in any letter case."""
    return next((known for key, known in DATA_SETS.items() if key.lower() == str(name).lower()), None)


def require_data_set(name: str) -> DataSet:
    data_set = find_data_set(name)
    if data_set is None:
        hint = did_you_mean(name, DATA_SETS) or f" The data sets are: {', '.join(DATA_SETS)}."
        raise UserError(f"There is no data set '{name}'.{hint}")
    return data_set


def benchmark(name: str, model: str, progress: Progress | None = None) -> Benchmark:
    """The files of a data set, downloaded if need be, and its recipe for `model`."""
    data_set = require_data_set(name)
    files = download(data_set, progress)
    with files["train"].open(encoding="utf-8") as file:
        columns = file.readline().strip().split(",")
    return Benchmark(
        files["train"], files.get("valid"), files["test"], bars_settings(data_set.name, model, columns)
    )


def files_of(data_set: DataSet) -> dict[str, Path]:
    return {split: cache_folder("datasets") / data_set.name / f"{split}.csv" for split in data_set.md5}


def download(data_set: DataSet, progress: Progress | None = None, *, verify: bool = False) -> dict[str, Path]:
    """A file gets its name only after its md5 sum has matched. `verify` checks earlier downloads again."""
    files = files_of(data_set)
    folder = files["train"].parent
    with FileLock(folder.with_suffix(".lock")):
        wanted = [
            split
            for split, path in files.items()
            if not path.exists() or (verify and _md5(path) != data_set.md5[split])
        ]
        if wanted:
            folder.mkdir(exist_ok=True)
            archive = folder / "download.zip"
            _fetch(data_set, archive, progress)
            try:
                for split in wanted:
                    _extract(archive, files[split], data_set.md5[split])
            finally:
                archive.unlink()
    return files


def _md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _fetch(data_set: DataSet, archive: Path, progress: Progress | None) -> None:
    """An interrupted download continues where it stopped."""
    hub = (os.environ.get("HF_ENDPOINT") or HUB).rstrip("/")
    url = f"{hub}/datasets/reczoo/{data_set.name}/resolve/main/{data_set.name}.zip"
    done = archive.stat().st_size if archive.exists() else 0
    try:
        request = urllib.request.Request(url, headers={"Range": f"bytes={done}-"} if done else {})
        with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            done = done if response.status == http.HTTPStatus.PARTIAL_CONTENT else 0
            total = done + int(size) if (size := response.headers.get("Content-Length")) else None
            with archive.open("ab" if done else "wb") as file:
                while block := response.read(1 << 20):
                    done += file.write(block)
                    if progress:
                        progress(done, total)
        if total is not None and done < total:
            raise ConnectionError("the connection closed early")
    except (OSError, ValueError, http.client.HTTPException) as error:
        if getattr(error, "code", None) == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return
        raise UserError(f"Cannot download {url}: {error}. Run again to continue.") from None


def _extract(archive: Path, destination: Path, md5: str) -> None:
    draft = destination.with_suffix(".draft")
    try:
        with zipfile.ZipFile(archive) as zipped:
            member = {PurePosixPath(name).name: name for name in zipped.namelist()}[destination.name]
            with zipped.open(member) as source, draft.open("wb") as target:
                shutil.copyfileobj(source, target, 1 << 20)
        if (found := _md5(draft)) != md5:
            raise UserError(
                f"The downloaded {destination.name} has the md5 sum {found}, not {md5}. It was deleted."
            )
        flush(draft)
        draft.replace(destination)
    except (zipfile.BadZipFile, zlib.error, KeyError):
        raise UserError(
            f"The download is not a zip file that holds {destination.name}. It was deleted."
        ) from None
    finally:
        draft.unlink(missing_ok=True)
