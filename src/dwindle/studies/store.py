"""A folder of finished runs: one file of JSON lines for each setting, named by its digest."""

import contextlib
import json
from pathlib import Path

import numpy as np

from dwindle.errors import DwindleError
from dwindle.files import PathLike, check_writable
from dwindle.studies.statistics import Floats


class Store:
    """Runs are only appended, so a crash can tear the last line and no other."""

    def __init__(self, folder: PathLike) -> None:
        self.folder = Path(folder).expanduser()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise DwindleError(
                f"cannot keep runs in {folder}: {error.strerror}; give another folder"
            ) from error
        check_writable(self._path("probe"))

    def read(self, key: str, shape: tuple[int, int]) -> dict[int, Floats]:
        """Return a setting's figures by run number. A damaged line is a run still to do."""
        path = self._path(key)
        runs = {}
        for line in path.read_bytes().splitlines() if path.exists() else []:
            with contextlib.suppress(
                ValueError, TypeError, KeyError, RecursionError, OverflowError
            ):
                record = json.loads(line)
                figures = np.array(record["figures"], dtype=float)
                if record["key"] == key and type(record["run"]) is int and figures.shape == shape:
                    runs[record["run"]] = figures
        return runs

    def add(self, key: str, name: str, run: int, figures: Floats) -> None:
        """Append one finished run. Its name is there for people; only the key is matched."""
        # As text, infinities and NaN are valid JSON, and every number reads back to the same bits.
        rows = [[repr(figure) for figure in row] for row in figures.tolist()]
        line = json.dumps({"key": key, "name": name, "run": run, "figures": rows})
        with self._path(key).open("ab") as file:
            file.write(b"\n" + line.encode())

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.jsonl"
