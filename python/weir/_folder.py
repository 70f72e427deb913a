"""Where results are, and how long they stay there."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

StrPath = str | os.PathLike[str]


class Folder:
    """Without a `path` it is temporary, and lasts as long as this object and those `within` it."""

    def __init__(self, path: StrPath | None, within: Folder | None = None) -> None:
        self.within = within
        self.is_temporary: bool = path is None or (within is not None and within.is_temporary)
        if path is None:
            scratch = tempfile.mkdtemp(prefix="weir-")
            weakref.finalize(self, remove, scratch, os.getpid())
            path = Path(scratch, "results")
        self.path = Path(path).absolute()

    def __reduce__(self) -> tuple[Any, ...]:
        """The pickle of a temporary folder holds its files, which may be gone when it is read."""
        if not self.is_temporary:
            return Folder, (self.path,)
        files = filter(Path.is_file, self.path.rglob("*"))
        return restored, ({file.relative_to(self.path): file.read_bytes() for file in files},)


def remove(scratch: str, owner: int) -> None:
    # A forked process inherits the object, but the files stay its parent's.
    if os.getpid() == owner:
        shutil.rmtree(scratch, ignore_errors=True)


def restored(files: dict[Path, bytes]) -> Folder:
    folder = Folder(None)
    for name, contents in files.items():
        (folder.path / name).parent.mkdir(parents=True, exist_ok=True)
        (folder.path / name).write_bytes(contents)
    return folder
