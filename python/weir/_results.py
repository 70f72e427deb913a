"""The results of a run or a sweep. They are read from its folder when first asked for."""

from __future__ import annotations

import html
import json
import os
import re
import shutil
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._errors import InputError
from ._folder import Folder, StrPath

if TYPE_CHECKING:
    import pandas as pd


class Report:
    """A page of charts, in one file that needs no network. A notebook shows it in place."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self.height = 800
        """Of its frame in a notebook, in pixels."""

    @property
    def path(self) -> Path:
        """Its file."""
        return self._folder.path / "report.html"

    def __repr__(self) -> str:
        return f"Report({str(self.path)!r})"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles and scripts apart from the notebook's.
        page = self.path.read_text(encoding="utf-8")
        # Without a base, its links to its own sections would lead to the notebook's address.
        page = html.escape(page.replace("<head>", '<head><base href="about:srcdoc">', 1))
        return (
            f'<div><iframe title="Weir report" sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: {self.height}px; border: 0" '
            f'srcdoc="{page}"></iframe></div>'
        )


class Stored:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    @property
    def folder(self) -> Path:
        """Where its files are. Without `out`, they go when this object does."""
        return self._folder.path

    def save(self, folder: StrPath) -> None:
        """Copies its files into `folder`, which must be new or empty."""
        if os.path.lexists(folder) and not (os.path.isdir(folder) and not os.listdir(folder)):
            raise InputError(f"{os.fspath(folder)} is there already; name a new or empty folder")
        shutil.copytree(self.folder, folder, dirs_exist_ok=True)


class Result(Stored):
    """One run. It prints as the command's table. Look at `valid` before you use it.

    The columns of its DataFrames are those of the result files. Asking for one that the run lacks,
    such as `jobs` where there were none, is an `InputError`.
    """

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder)
        self._table = plain(_native.table_of(folder.path))
        self._stored = (folder.path / "summary.json").read_bytes()
        self.summary: dict[str, Any] = json.loads(self._stored)
        """The verdict and the statistics, as in `summary.json`."""

    def __repr__(self) -> str:
        return self._table

    @property
    def valid(self) -> bool:
        """Whether its figures can be trusted. If not, `summary["problems"]` says why."""
        return bool(self.summary["valid"])

    @cached_property
    def flows(self) -> pd.DataFrame:
        """A row for each flow."""
        return self._rows("flows.csv")

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """A row for each round of an incast."""
        return self._rows("rounds.csv")

    @cached_property
    def coflows(self) -> pd.DataFrame:
        """A row for each coflow."""
        return self._rows("coflows.csv", "stage")

    @cached_property
    def jobs(self) -> pd.DataFrame:
        """A row for each job or collective."""
        return self._rows("jobs.csv")

    @cached_property
    def tasks(self) -> pd.DataFrame:
        """A row for each attempt at a task."""
        return self._sheet("tasks.csv")

    @cached_property
    def ports(self) -> pd.DataFrame:
        """A row for each port, with its figures over the measured time."""
        from . import _frames

        return _frames.ports(self.summary["ports"])

    @cached_property
    def port_series(self) -> pd.DataFrame:
        """Each port over time."""
        return self._sheet("port-series.csv")

    @cached_property
    def flow_series(self) -> pd.DataFrame:
        """The recorded flows over time."""
        return self._sheet("flow-series.csv")

    @cached_property
    def signal_series(self) -> pd.DataFrame:
        """Trims and pauses over time."""
        return self._sheet("signal-series.csv")

    @cached_property
    def queue_lengths(self) -> pd.DataFrame:
        """For how long each port's queue had each length."""
        return self._sheet("queue-lengths.csv")

    @cached_property
    def queue_delays(self) -> pd.DataFrame:
        """How many packets waited how long at each port."""
        return self._sheet("queue-delays.csv")

    @cached_property
    def report(self) -> Report:
        """Its charts. A run of a sweep has none stored, so they are drawn now."""
        if (self.folder / "report.html").exists():
            return Report(self._folder)
        drawings = Folder(None)
        drawings.path.mkdir()
        _native.draw(self.folder, drawings.path)
        return Report(drawings)

    def _file(self, name: str) -> Path:
        if (self.folder / "summary.json").read_bytes() != self._stored:
            raise InputError(f"another run has replaced this one in {self.folder}; load it again")
        if not (self.folder / name).exists():
            sheets = ", ".join(sorted(one.name for one in self.folder.glob("*.csv"))) or "none"
            raise InputError(f"this run has no {name}; of such files it has {sheets}")
        return self.folder / name

    def _sheet(self, name: str) -> pd.DataFrame:
        from . import _frames

        return _frames.sheet(self._file(name))

    def _rows(self, name: str, *names: str) -> pd.DataFrame:
        from . import _frames

        return _frames.measured(self._file(name), names)


class Comparison(Stored):
    """A sweep, or a part of a lab. One combination of the values of its `keys` is a cell."""

    def __init__(self, folder: Folder, table: str | None = None) -> None:
        from . import _frames

        super().__init__(folder)
        self._table = table and plain(table)
        columns = _frames.header(self.folder / "cells.csv")
        self.keys: list[str] = columns[: columns.index("metric")]
        """What was varied."""
        self.cells: pd.DataFrame = _frames.with_keys(self.folder / "cells.csv", self.keys)
        """A row for each cell and figure: the keys, `metric`, `mean`, its interval, `seeds`."""
        self.runs: pd.DataFrame = _frames.with_keys(self.folder / "runs.csv", self.keys)
        """A row for each run: the keys, `run`, `seed`, `valid`, and every figure."""
        is_part = (folder.path.parent / "lab.toml").exists() and not Report(folder).path.exists()
        self.report = Report(Folder(folder.path.parent) if is_part else folder)
        """Its charts. Those of a lab's part are on the lab's page."""

    def __repr__(self) -> str:
        return self._table or f"Comparison({str(self.folder)!r}: {len(self.runs)} runs)"

    @property
    def valid(self) -> bool:
        """Whether every run can be trusted. Those that cannot enter no mean."""
        return bool(self.runs["valid"].all())

    @cached_property
    def largest(self) -> pd.DataFrame:
        """What a search found: a row for each combination, with the largest value under its key."""
        from . import _frames

        if not (self.folder / "search.csv").exists():
            raise InputError("this sweep is no search; give it `search` and `condition`")
        return _frames.with_keys(self.folder / "search.csv", [*self.keys, "next"])

    def result(self, run: str | int) -> Result:
        """The run that has this value in the column `run` of `runs`."""
        name = run if isinstance(run, str) else f"{run:04}"
        if name not in set(self.runs["run"]):
            raise InputError(f"there is no run {name}; take one from the column `run` of `runs`")
        return Result(Folder(self.folder / "runs" / name, within=self._folder))


def load(folder: StrPath) -> Result | Comparison:
    """Reads the `out` folder of a run, of a sweep, or of a part of a lab."""
    path = Path(folder)
    if (path / "summary.json").exists():
        return Result(Folder(path))
    if (path / "cells.csv").exists():
        return Comparison(Folder(path))
    if not path.is_dir():
        raise InputError(f"there is no folder {path}; name the `out` folder of a run or a sweep")
    if (path / "sweep.json").exists():
        raise InputError(
            f"the sweep in {path} is not whole; resume it, or merge it by `weir report`"
        )
    parts = sorted(str(sheet.parent) for sheet in path.glob("*/cells.csv"))
    remedy = f"name one of {', '.join(parts)}" if parts else "name the `out` folder of one"
    raise InputError(f"{path} holds neither a run nor a sweep; {remedy}")


def plain(table: str) -> str:
    """Without a terminal's styles."""
    return re.sub(r"\x1b\[[\d;]*m", "", table).rstrip()
