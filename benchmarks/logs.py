"""How long `fit` takes beside just reading its file, and how that grows with the rows."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from common import best_times, print_table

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


def measure(folder: str) -> Iterator[list[str]]:
    """One row of the table for each kind of log and each format."""
    for make in (transitions, production):
        (small, columns), (large, _) = make(10**6), make(10**7)
        for suffix, (write, with_arrow, with_pandas) in FORMATS.items():
            short, long = Path(folder, f"short.{suffix}"), Path(folder, f"long.{suffix}")
            write(small, short)
            write(large, long)
            jobs = {
                "short": partial(dw.fit, short, columns=columns),
                "long": partial(dw.fit, long, columns=columns),
                "arrow": partial(with_arrow, long),
                "pandas": partial(with_pandas, long),
            }
            times = best_times(jobs, repeats=3)
            ratios = [
                f"{times['long'] / times[name]:.1f}×" for name in ("arrow", "pandas", "short")
            ]
            yield [make.__name__, suffix, f"{times['long']:.2f} s", *ratios]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        header = [
            "log",
            "format",
            "fit, 10⁷ rows",
            "÷ Arrow's read",
            "÷ pandas' read",
            "÷ 10⁶ rows",
        ]
        print_table(header, measure(scratch))
