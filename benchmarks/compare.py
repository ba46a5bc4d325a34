"""Time and peak memory of `wardflow compare` on a small table, a long one, and a long, wide one.

The tables are drawn from a seeded model with hidden factors, so no download is needed.
"""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import expit

from benchmarks.measure import measure_wardflow, parser, print_table
from pipeline.files import write_table

FACTORS = 8
HOLDOUT_SHARE = 0.2


def draw_table(rows: int, columns: int, seed: int) -> pa.Table:
    """Up to 14 numbers and categories, then rare 0/1 codes, and the target last."""
    model, random = np.random.default_rng(0), np.random.default_rng(seed)
    factors = random.normal(size=(rows, FACTORS))

    def signal() -> np.ndarray:
        return factors @ model.normal(size=FACTORS) / np.sqrt(FACTORS) + random.normal(size=rows)

    table = {}
    for place in range(columns - 1):
        if place >= 14:
            is_coded = random.random(rows) < expit(signal() - model.uniform(3, 7))
            table[f"code_{place}"] = is_coded.astype(np.int8)
        elif place % 2:
            table[f"category_{place}"] = np.array(list("abcde"))[
                np.digitize(signal(), range(-1, 3))
            ]
        else:
            table[f"number_{place}"] = np.exp(signal() / 2).round(2)
    table["target"] = (signal() > 1.5).astype(np.int8)
    return pa.table(table)


def run(rows: int, columns: int, suffix: str) -> list[Any]:
    with tempfile.TemporaryDirectory() as folder:
        real, synthetic, holdout = (Path(folder, name + suffix) for name in ("real", "new", "held"))
        sizes = {real: rows, synthetic: rows, holdout: int(rows * HOLDOUT_SHARE)}
        for seed, (path, size) in enumerate(sizes.items(), start=1):
            write_table(draw_table(size, columns, seed), path)
        measured = measure_wardflow(
            *("compare", real, synthetic, "--holdout", holdout, "--target", "target"),
            *("--report", Path(folder, "compare.html"), "--json"),
        )
    (table,) = json.loads(measured.result)["tables"]
    figures = table["fidelity"]["detection_auc"], table["membership"]["auc"]["value"]
    return [rows, columns, suffix, measured.cpu_seconds, measured.peak_megabytes, *figures]


def main(argv: Sequence[str] | None = None) -> None:
    options = parser(__doc__)
    options.add_argument("--only", type=int, metavar="COLUMNS", help="just this width")
    arguments = options.parse_args(argv)
    cases = [(1_000, 10, ".csv"), (100_000, 15, ".csv"), (100_000, 1_071, ".csv")]

    def rows() -> Iterator[list[Any]]:
        for case in [(300, 20, ".parquet")] if arguments.quick else cases:
            if arguments.only in (None, case[1]):
                yield run(*case)

    header = ["Rows", "Columns", "File", "CPU s", "Peak MB", "Detection AUC", "Membership AUC"]
    print_table("compare, against an independent sample (both AUCs should be 0.5)", header, rows())


if __name__ == "__main__":
    main()
