"""Loading `file.py:name`."""

import re
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from dwindle.errors import DwindleError, unknown_name

_REFERENCE = re.compile(r"(?P<path>.+\.py)(:(?P<name>[^:/\\]*))?")


def is_file_reference(text: str) -> bool:
    """Say whether `text` is meant as `file.py:name`."""
    return _REFERENCE.fullmatch(text) is not None


def load_object(reference: str) -> Any:
    """Run the file of `file.py:name`, without its main block, and return what it calls `name`.

    The file is not kept as a module, so cloudpickle carries its code to other processes by value.
    """
    match = _REFERENCE.fullmatch(reference)
    if match is None or not match["name"]:
        raise DwindleError(f"say what to take from {reference}: write it as file.py:name")
    path = Path(match["path"]).expanduser().resolve()
    if not path.is_file():
        raise DwindleError(f"there is no file {match['path']}; check the path")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the files beside it that it imports
    try:
        names = runpy.run_path(str(path), run_name=f"_dwindle_file_{path.stem.replace('.', '_')}")
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        kind = "" if isinstance(error, DwindleError) else f"{type(error).__name__}: "
        message = f"{match['path']}{lines[-1] if lines else ''}: {kind}{error}"
        raise DwindleError(" ".join(message.split())) from error
    if match["name"] not in names:
        public = [name for name in names if not name.startswith("_")]
        if not public:
            raise DwindleError(f"{match['path']} defines nothing; define {match['name']} in it")
        raise unknown_name(f"name in {match['path']}:", match["name"], public)
    return names[match["name"]]
