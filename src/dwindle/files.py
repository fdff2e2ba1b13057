"""Writing a file so that a crash leaves the earlier one whole."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from dwindle.errors import DwindleError

PathLike = str | os.PathLike[str]


def check_writable(path: PathLike) -> Path:
    """Refuse a destination now, before the work whose result it would lose."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise DwindleError(f"cannot write {path}: it is a folder; give a file name")
    if target.exists() and not target.is_file():
        raise DwindleError(f"cannot write {path}: it is not a regular file")
    if not target.parent.is_dir():
        raise DwindleError(f"cannot write {path}: the folder {target.parent} does not exist")
    if not os.access(target.parent, os.W_OK):
        raise DwindleError(f"cannot write {path}: the folder {target.parent} is read-only")
    return target


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    target = check_writable(path)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            if target.exists():
                partial.chmod(target.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
