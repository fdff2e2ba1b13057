"""How long `fit` takes beside just reading its file, and how that grows with the rows."""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

import dwindle as dw

FORMATS = {
    "csv": (pyarrow.csv.write_csv, pyarrow.csv.read_csv, pd.read_csv),
    "parquet": (pyarrow.parquet.write_table, pyarrow.parquet.read_table, pd.read_parquet),
}


def transitions(rows: int) -> tuple[pa.Table, dict]:
    """Random steps among 500 states, with 6 actions, noisy rewards and endings."""
    rng = np.random.default_rng(0)
    state, action = rng.integers(500, size=rows), rng.integers(6, size=rows)
    after = (state * 7 + action * 31 + rng.integers(5, size=rows)) % 500
    reward = (np.sin(after) + rng.normal(size=rows)).round(2)
    table = {"s": state, "a": action, "r": reward, "sp": after, "done": after < 5}
    return pa.table(table), {}


def production(rows: int) -> tuple[pa.Table, dict]:
    """Shuffled hourly rows of 1000 sites, with two state columns, a cost and no next state."""
    rng = np.random.default_rng(0)
    hour, site = np.divmod(rng.permutation(rows), 1000)
    table = {
        "time": np.datetime64("2024-01-01", "s") + hour * 3600,
        "site": pa.array([f"site {number}" for number in range(1000)]).take(site),
        "stock": rng.integers(30, size=rows),
        "shift": pa.array(["early", "late", "night"]).take(hour // 8 % 3),
        "action": rng.integers(6, size=rows),
        "cost": rng.gamma(2, 10, rows).round(2),
    }
    return pa.table(table), {"state": ["stock", "shift"], "episode": "site"}


def seconds(job: Callable[[], object]) -> float:
    """The best of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def main() -> None:
    """Print the table."""
    print("| log | format | fit, 10⁶ rows | fit, 10⁷ rows | ÷ Arrow's read | ÷ pandas' read |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        for make in (transitions, production):
            for suffix, (write, *readers) in FORMATS.items():
                path, fits = Path(folder, f"log.{suffix}"), []
                for rows in (10**6, 10**7):
                    table, columns = make(rows)
                    write(table, path)
                    fits.append(seconds(partial(dw.fit, path, columns=columns)))
                ratios = [f"{fits[-1] / seconds(partial(read, path)):.1f}×" for read in readers]
                cells = [make.__name__, suffix, *(f"{fit:.2f} s" for fit in fits), *ratios]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
