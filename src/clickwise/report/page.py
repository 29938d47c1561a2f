"""What a report is made of, and how it becomes one HTML file with side files for a paper."""

import json
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import jinja2

from clickwise.files import atomic_file
from clickwise.report.latex import latex_table
from clickwise.study.sheets import csv_text
from clickwise.study.wording import Finding

_MANIFEST = ".written.json"


@dataclass(frozen=True)
class Column:
    title: str
    format: str | Callable[[Any], str] = ""
    """How a number is shown. Empty for a column of text."""

    def show(self, value: Any) -> str:
        if _absent(value):
            return "\N{EN DASH}"
        return self.format(value) if callable(self.format) else format(value, self.format)


@dataclass(frozen=True)
class Table:
    name: str
    """The stem of its side files."""
    title: str
    caption: str
    columns: Sequence[Column]
    rows: Sequence[Sequence[Any]]
    folded: bool = False
    """Whether the page shows it only on request."""

    @cached_property
    def shown(self) -> tuple[list[Column], list[list[str]]]:
        """The columns that hold anything, and their cells as text."""
        used = [i for i in range(len(self.columns)) if not all(_absent(row[i]) for row in self.rows)]
        cells = [[self.columns[i].show(row[i]) for i in used] for row in self.rows]
        return [self.columns[i] for i in used], cells

    def files(self) -> dict[str, str]:
        exact = [[None if _absent(value) else value for value in row] for row in self.rows]
        columns, cells = self.shown
        header, numeric = [column.title for column in columns], [bool(column.format) for column in columns]
        return {
            "csv": csv_text([column.title for column in self.columns], exact),
            "tex": latex_table(self.title, header, cells, numeric),
        }


@dataclass(frozen=True)
class Figure:
    name: str
    title: str
    caption: str
    svg: str
    half: bool = False
    """Whether it takes half of the page's width."""

    @property
    def inline(self) -> str:
        return self.svg[self.svg.index("<svg") :]

    def files(self) -> dict[str, str]:
        return {"svg": self.svg}


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    items: Sequence[Table | Figure] = ()


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    facts: dict[str, str]
    """Label -> figure, shown large at the top."""
    findings: Sequence[Finding]
    sections: Sequence[Section]
    data: dict[str, Any] = field(default_factory=dict)
    """The same results for programs."""

    def write(self, out: Path) -> Path:
        """Write the page to `out` and its figures and tables to a folder beside it, which is returned."""
        folder = out.with_name(f"{out.stem}_files")
        _replace_files(folder, dict(self._side_files()))
        with atomic_file(out) as draft:
            draft.write_text(self.html(), encoding="utf-8")
        return folder

    def html(self) -> str:
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("clickwise.report"),
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.tests["figure"] = lambda item: isinstance(item, Figure)
        return environment.get_template("page.html").render(page=self)

    def _side_files(self) -> Iterator[tuple[str, str]]:
        taken = set()
        for item in (item for section in self.sections for item in section.items):
            stem = re.sub("[^a-z0-9]+", "-", item.name.casefold()).strip("-")[:100]
            for suffix, text in item.files().items():
                name, copies = f"{stem}.{suffix}", 1
                while name in taken:
                    copies += 1
                    name = f"{stem}-{copies}.{suffix}"
                taken.add(name)
                yield name, text


def _replace_files(folder: Path, files: dict[str, str]) -> None:
    """Write `files`, and remove an earlier report's, so that a paper cannot pick up a stale figure."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / _MANIFEST
    earlier = json.loads(manifest.read_text()) if manifest.exists() else []
    for path in list(folder.iterdir()):
        if path.name in earlier:
            path.unlink()
    with atomic_file(manifest) as draft:
        draft.write_text(json.dumps(list(files)))
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8", newline="")


def _absent(value: Any) -> bool:
    return value is None or value == "" or (isinstance(value, float) and math.isnan(value))
